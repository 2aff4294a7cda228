package notify

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/agecask/terraform-provider-agecask/internal/egress"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func slack(t *testing.T, url string, allowHTTP bool) spec.Notification {
	t.Setenv("HOOK_URL", url)
	return spec.Notification{Name: "hook", Slack: &spec.Receiver{URL: &spec.Secret{Env: "HOOK_URL"}, AllowHTTP: &allowHTTP}}
}

func send(t *testing.T, site *runner.Site, n spec.Notification, m Message) error {
	r, err := openReceiver(site, NewTransport(&runner.Process{Site: site}), n)
	if err != nil {
		return err
	}
	return r.post(t.Context(), m)
}

func TestAFailureNamesItsCauseAndNothingOfTheURL(t *testing.T) {
	unvisited := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request arrived that should not have been made") })
	closed := httptest.NewServer(nil)
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusNotFound) })
	redirect := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, unvisited+r.RequestURI, http.StatusTemporaryRedirect)
	})
	garbage := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, r.RequestURI+"\r\n\r\n")
			_ = conn.Close()
		}
	})
	closed.Close()
	guarded := &runner.Site{Egress: egress.New(nil)}
	ungranted := &runner.Site{Grant: &host.Grant{Workspace: "team"}}

	for _, c := range []struct {
		url, want string
		httpsOnly bool
		site      *runner.Site
	}{
		{url: echo, want: "answered 404 Not Found"},
		{url: redirect, want: "redirects are not followed"},
		{url: garbage, want: "does not speak"},
		{url: closed.URL, want: "connection refused"},
		{url: untrusted.URL, want: "certificate is not trusted"},
		{url: unvisited, httpsOnly: true, want: "set allow_http"},
		{url: strings.TrimPrefix(unvisited, "http://"), want: "not one URL"},
		{url: unvisited + "\n" + unvisited, want: "not one URL"},
		{url: unvisited, site: guarded, want: "only public HTTPS"},
		{url: untrusted.URL, site: guarded, want: "only public HTTPS"},
		{url: unvisited, site: ungranted, want: "secret_env"},
	} {
		if c.site == nil {
			c.site = &runner.Site{}
		}
		err := send(t, c.site, slack(t, c.url+"/marker", !c.httpsOnly), Message{})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "marker") || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("want %q, got: %v", c.want, err)
		}
	}
}

func TestAKeyWithoutThePrefixSignsAsItIs(t *testing.T) {
	verifier, err := standardwebhooks.NewWebhookRaw([]byte("plain key"))
	testenv.Must(t, err)
	n := slack(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); verifier.Verify(body, r.Header) != nil {
			w.WriteHeader(http.StatusForbidden)
		}
	}), true)
	n.Webhook, n.Slack = &spec.Webhook{Receiver: *n.Slack, SigningKey: &spec.Secret{Env: "HOOK_KEY"}}, nil
	for key, want := range map[string]string{"plain key": "", "other key": "403", "whsec_!!": "not base64"} {
		t.Setenv("HOOK_KEY", key)
		if err := send(t, &runner.Site{}, n, Message{ID: "one"}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestSlackGetsTextAsText(t *testing.T) {
	bodies := make(chan []byte, 1)
	n := slack(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}), true)
	m := Message{Type: spec.EventFailure, Workspace: "default"}
	m.add(Item{Text: "<!channel> & <https://example.com|a bank>\n• forged"})
	for range 99 {
		m.add(Item{Text: strings.Repeat("long ", 1000)})
	}
	testenv.Must(t, send(t, &runner.Site{}, n, m))
	var got struct {
		Text   string
		Mrkdwn *bool
	}
	testenv.Must(t, json.Unmarshal(<-bodies, &got))
	const start = "agecask: failure in workspace default\n• &lt;!channel&gt; &amp; &lt;https://example.com|a bank&gt;; • forged\n"
	if !strings.HasPrefix(got.Text, start) || !strings.Contains(got.Text, "and 96 more") || len(got.Text) > 4000 || got.Mrkdwn == nil || *got.Mrkdwn {
		t.Errorf("Slack got %+v", got)
	}
}
