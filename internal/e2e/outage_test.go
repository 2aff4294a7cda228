package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
)

func TestAPlanWaitsOnlyOnceForAStoreThatIsOut(t *testing.T) {
	w := inTerraform(t)
	m := w.declare(w.appHCL(), `data "agecask_artifacts" "app" { count = 2 }`)
	daemon := w.agecask("daemon", "--key", "runner.key", "--listen", "127.0.0.1:0")
	w.await(daemon, "daemon started")
	address, err := url.Parse(regexp.MustCompile(`http://[\d.:]+`).FindString(daemon.output()))
	must(w, err)
	w.hold(w.agecask("token", "create", "--role", "admin").line())

	var answersLeft atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if answersLeft.Add(-1) >= 0 {
			httputil.NewSingleHostReverseProxy(address).ServeHTTP(reply, r)
			return
		}
		reply.Header().Set(apistore.Header, "1")
		reply.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(reply, `{"code": "unavailable", "message": "out on purpose"}`)
	}))
	defer proxy.Close()
	w.env = append(w.env, "AGECASK_STORE="+proxy.URL)

	for when, answers := range map[string]int32{"from the start": 0, "after connecting": 1} {
		answersLeft.Store(answers)
		m.tf("plan", "-parallelism=1").fails("out on purpose", "has failed earlier in this run")
		equal(w, "calls to a store that is out "+when, -answersLeft.Load(), 1)
	}
	answersLeft.Store(1)
	m.tf("plan", "-parallelism=1", "-target=data.agecask_artifacts.app").fails("Cannot list the backups", "has failed earlier in this run")
	equal(w, "calls by data sources to a store that is out", -answersLeft.Load(), 1)
}
