package web

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/agecask/terraform-provider-agecask/daemon"
	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/stores"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	ctx  = context.Background()
	must = testenv.Must
)

// site is a store with the runner "db-1" and the destination "disk", and its dashboard.
type site struct {
	testing.TB
	dir       string
	w         store.Workspace
	recipient string
	process   *runner.Process
	gate      *access.Gate
	server    *httptest.Server
}

func newSite(t testing.TB) *site {
	s := &site{TB: t, dir: t.TempDir()}
	directory, err := stores.Open(s.path("store"))
	must(t, err)
	s.w, err = store.Establish(ctx, directory, spec.DefaultWorkspace)
	must(t, err)
	keyFile, public, err := keys.NewRunnerKey()
	must(t, err)
	o := runner.Options{Workspace: s.w, Serving: true, Log: hclog.New(&hclog.LoggerOptions{Output: t.Output(), Level: hclog.Error})}
	o.Key, err = keys.ParseSigner(keyFile)
	must(t, err)
	_, s.recipient, err = keys.NewIdentity(false)
	must(t, err)
	o.Config, err = host.Load("")
	must(t, err)
	o.Config.StagingDir, o.Config.ShutdownGrace = s.path("staging"), "0s"
	declare(s, spec.Runner{Name: "db-1", PublicKey: string(public)})
	declare(s, spec.Recipient{Name: "ops", PublicKey: s.recipient})
	declare(s, spec.Destination{Name: "disk", Directory: &spec.Directory{Path: s.path("disk")}})
	s.process, err = runner.Start(ctx, o)
	must(t, err)
	t.Cleanup(func() { _ = s.process.Stop(ctx) }) // a test may have taken the store away
	s.gate = access.NewGate(runner.Processes{s.process}, o.Log)
	s.server = httptest.NewServer(Handler(s.gate))
	t.Cleanup(s.server.Close)
	return s
}

func (s *site) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

func declare[T spec.Declaration](s *site, declaration T) {
	s.Helper()
	_, err := declared.Create(ctx, s.w, declaration, "ci@deploy")
	must(s, err)
}

// folder declares a source and a schedule of that name, for random data.
func (s *site) folder(name string, size int, changes ...func(*spec.Schedule)) {
	data := make([]byte, size)
	rand.Read(data)
	must(s, errors.Join(os.Mkdir(s.path(name), 0o700), os.WriteFile(s.path(name, "data"), data, 0o600)))
	declare(s, spec.Source{Name: name, Runner: "db-1", Files: &spec.Files{Path: s.path(name)}})
	s.schedule(name, name, changes...)
}

func (s *site) schedule(name, source string, changes ...func(*spec.Schedule)) {
	schedule := spec.Schedule{Name: name, Source: source, Destinations: []string{"disk"}, Recipients: []string{s.recipient}, Every: "1d"}
	for _, change := range changes {
		change(&schedule)
	}
	declare(s, schedule)
}

// backUpApp makes a real backup of a new folder "app".
func (s *site) backUpApp() catalog.Artifact {
	s.folder("app", 100<<10)
	must(s, daemon.Once(ctx, ctx, s.process))
	artifacts, err := catalog.Open(ctx, s.w)
	must(s, err)
	latest, _, err := artifacts.Latest(ctx, spec.Selector{Schedule: "app"})
	must(s, err)
	return *latest
}

func (s *site) runDaemon() {
	stopping, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = daemon.Run(stopping, ctx, s.process) }) // it ends with the test
	s.Cleanup(func() { stop(); running.Wait() })
}

// goAway closes the port, and back opens it again.
func (s *site) goAway() (back func()) {
	old := s.server
	old.Close()
	return func() {
		listener, err := net.Listen("tcp", old.Listener.Addr().String())
		must(s, err)
		s.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: old.Config.Handler}}
		s.server.Start()
		s.Cleanup(s.server.Close)
	}
}

func (s *site) newToken(workspace string, role token.Role) (token.Token, string) {
	w := s.w
	w.Name = workspace
	t, secret, err := token.Create(ctx, w, token.Wish{Name: "on-call", Role: role}, "ci@deploy")
	must(s, err)
	return t, secret
}

// client is a browser without the browser.
type client struct {
	*site
	http    *http.Client
	token   token.Token
	formKey string
}

func (s *site) stranger() *client {
	jar, err := cookiejar.New(nil)
	must(s, err)
	return &client{site: s, http: &http.Client{Jar: jar}}
}

func (s *site) signIn(role token.Role) *client { return s.signInTo(s.w.Name, role) }

func (s *site) signInTo(workspace string, role token.Role) *client {
	s.Helper()
	c := s.stranger()
	t, secret := s.newToken(workspace, role)
	c.token, c.formKey = t, c.send("/sign-in", url.Values{"token": {secret + "\r\n"}}).at("/").find(`name="form_key" value="(\w+)"`)
	return c
}

// answer is what came back, after redirects.
type answer struct {
	testing.TB
	*http.Response
	text string
}

func (c *client) do(method, path string, form url.Values, headers ...string) answer {
	c.Helper()
	request, err := http.NewRequest(method, c.server.URL+path, strings.NewReader(form.Encode()))
	must(c, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(request)
	must(c, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(c, err)
	return answer{c.TB, response, string(body)}
}

func (c *client) get(path string) answer { return c.do(http.MethodGet, path, nil) }

func (c *client) send(path string, form url.Values, headers ...string) answer {
	return c.do(http.MethodPost, path, form, headers...)
}

func (c *client) press(path string) answer { return c.send(path, url.Values{"form_key": {c.formKey}}) }

func (a answer) is(code int, phrases ...string) answer {
	a.Helper()
	if a.StatusCode != code {
		a.Fatalf("%s: %s, want %d\n%s", a.Request.URL, a.Status, code, a.text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(a.text, phrase) {
			a.Fatalf("%s lacks %q\n%s", a.Request.URL, phrase, a.text)
		}
	}
	return a
}

func (a answer) shows(phrases ...string) answer {
	a.Helper()
	return a.is(http.StatusOK, phrases...)
}

func (a answer) without(phrases ...string) answer {
	a.Helper()
	for _, phrase := range phrases {
		if strings.Contains(a.text, phrase) {
			a.Fatalf("%s has %q\n%s", a.Request.URL, phrase, a.text)
		}
	}
	return a
}

func (a answer) at(path string) answer {
	a.Helper()
	if a.Request.URL.Path != path {
		a.Fatalf("ended at %s, want %s\n%s", a.Request.URL, path, a.text)
	}
	return a.shows()
}

// findAll returns the first group of each match.
func (a answer) findAll(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(a.text, -1) {
		found = append(found, match[1])
	}
	return found
}

func (a answer) find(pattern string) string {
	a.Helper()
	found := a.findAll(pattern)
	if len(found) == 0 {
		a.Fatalf("%s has no %s\n%s", a.Request.URL, pattern, a.text)
	}
	return found[0]
}
