package api

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/hashicorp/go-hclog"

	"github.com/agecask/terraform-provider-agecask/daemon"
	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	ctx  = context.Background()
	must = testenv.Must
)

// site is one daemon with the runner "one" and the workspaces "default" and
// "zoo". Its loop runs only in work, so that nothing changes behind a test's back.
type site struct {
	*testing.T
	dir       string
	home, zoo store.Workspace
	key       keys.Signer
	recipient string
	processes runner.Processes
	server    *httptest.Server
	// admin is a token of "default", in which "orders" is a folder, a source and a schedule, and "vault" a destination.
	admin client
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir()}
	directory, err := store.OpenDirectory(s.path("store"))
	must(t, err)
	s.home, err = store.Establish(ctx, directory, spec.DefaultWorkspace)
	must(t, err)
	s.zoo = store.Workspace{Store: directory, Name: "zoo", Installation: s.home.Installation}

	keyFile, public, err := keys.NewRunnerKey()
	must(t, err)
	identityFile, recipient, err := keys.NewIdentity(false)
	must(t, err)
	o := runner.Options{Workspace: s.home, Serving: true, Log: hclog.New(&hclog.LoggerOptions{Output: t.Output(), Level: hclog.Error})}
	var errs [3]error
	o.Key, errs[0] = keys.ParseSigner(keyFile)
	o.Identities, errs[1] = keys.ParseIdentities(identityFile)
	o.Config, errs[2] = host.Load("")
	must(t, errors.Join(errs[:]...))
	s.key, s.recipient, o.Config.StagingDir = o.Key, recipient, s.path("staging")
	o.Config.Grants = []host.Grant{{Workspace: "zoo", Paths: []string{s.path("animals"), s.path("cage")}, MaxQueuedRuns: new(2)}}
	declare(s, s.home, spec.Runner{Name: "one", PublicKey: string(public)})
	s.furnish(s.home, "orders", "vault")
	s.furnish(s.zoo, "animals", "cage")

	s.processes, err = runner.StartEach(ctx, o, o.Config.Workspaces())
	must(t, err)
	t.Cleanup(func() { _ = s.processes.Stop(ctx) }) // a test may have taken the store away
	s.server = httptest.NewServer(Handler(access.NewGate(s.processes, o.Log)))
	t.Cleanup(s.server.Close)
	s.admin = s.client(s.home, token.Admin)
	return s
}

func (s *site) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

func declare[T spec.Declaration](s *site, w store.Workspace, d T) {
	s.Helper()
	_, err := declared.Create(ctx, w, d, "setup")
	must(s, err)
}

func (s *site) furnish(w store.Workspace, name, destination string) {
	data := make([]byte, 600<<10)
	rand.Read(data)
	must(s, errors.Join(os.Mkdir(s.path(name), 0o700), os.WriteFile(s.path(name, "data"), data, 0o600)))
	declare(s, w, spec.Recipient{Name: name, PublicKey: s.recipient})
	declare(s, w, spec.Destination{Name: destination, Directory: &spec.Directory{Path: s.path(destination)}})
	declare(s, w, spec.Source{Name: name, Runner: "one", Files: &spec.Files{Path: s.path(name)}})
	declare(s, w, s.schedule(name, name, destination))
}

func (s *site) schedule(name, source string, destinations ...string) spec.Schedule {
	return spec.Schedule{Name: name, Source: source, Destinations: destinations, Recipients: []string{s.recipient}, Every: "1d", Paused: new(true)}
}

// work has the runner do all that is requested. Each run says how it went.
func (s *site) work() {
	s.Helper()
	for _, p := range s.processes {
		if err := daemon.Once(ctx, ctx, p); !errors.Is(err, daemon.ErrSomeFailed) {
			must(s, err)
		}
	}
}

func (s *site) expect(holds bool, format string, args ...any) {
	s.Helper()
	if !holds {
		s.Fatalf(format, args...)
	}
}

func (s *site) expectError(err error, phrase string) {
	s.Helper()
	s.expect(err != nil && strings.Contains(err.Error(), phrase), "got %v, want an error with %q", err, phrase)
}

// files returns all that the store holds below a key, leases aside.
func (s *site) files(below string) string {
	var all strings.Builder
	must(s, filepath.WalkDir(s.path("store", below), func(name string, entry fs.DirEntry, err error) error {
		if entry != nil && entry.Name() == "process" {
			return fs.SkipDir
		}
		data, _ := os.ReadFile(name) // a directory has none
		all.WriteString(name + string(data))
		return err
	}))
	return all.String()
}

func (s *site) events(w store.Workspace, q audit.Query) []audit.Record {
	s.Helper()
	q.Limit = 1000
	records, _, err := audit.Log(ctx, w, q)
	must(s, err)
	return records
}

// client is the holder of a token.
type client struct {
	*site
	token.Token
	secret string
}

func (s *site) client(w store.Workspace, role token.Role) client {
	t, secret, err := token.Create(ctx, w, token.Wish{Role: role}, "setup")
	must(s, err)
	return client{s, t, secret}
}

// remote is the token's workspace with the API as its store.
func (c client) remote() store.Workspace {
	c.Helper()
	s, err := apistore.Open(c.server.URL, c.secret)
	must(c, err)
	w, err := store.Connect(ctx, s, c.Workspace)
	must(c, err)
	return w
}

// description is the served one, as an independent library reads it.
var description struct {
	sync.Once
	*openapi3.T
	err error
}

func (s *site) description() *openapi3.T {
	s.Helper()
	description.Do(func() {
		response, text, err := s.admin.exchange(s.admin.request("GET /v1/openapi.json", ""))
		if description.err = err; err == nil && response.StatusCode == http.StatusOK {
			description.T, description.err = openapi3.NewLoader().LoadFromData(text)
		} else if err == nil {
			description.err = errors.New(string(text))
		}
	})
	must(s, description.err)
	return description.T
}

// request takes a method and a path. A body is JSON text, or a value to encode.
func (c client) request(line string, body any) *http.Request {
	text, isText := body.(string)
	if !isText && body != nil {
		data, err := json.Marshal(body)
		must(c, err)
		text = string(data)
	}
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, c.server.URL+path, strings.NewReader(text))
	must(c, err)
	if request.Header.Set("Content-Type", "application/json"); c.secret != "" {
		request.Header.Set("Authorization", "Bearer "+c.secret)
	}
	return request
}

func (c client) exchange(request *http.Request) (http.Response, []byte, error) {
	response, err := c.server.Client().Do(request)
	if err != nil {
		return http.Response{}, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return *response, text, err
}

type answer struct {
	*site
	line, operation string
	status          int
	text            string
}

// do holds every answer to the description, and also the request if it succeeded.
func (c client) do(line string, body any) answer {
	c.Helper()
	response, text, err := c.exchange(c.request(line, body))
	must(c, err)
	input := c.described(c.request(line, body))
	if response.StatusCode < 300 {
		err = openapi3filter.ValidateRequest(ctx, input)
	}
	err = errors.Join(err, openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(text)), Options: input.Options,
	}))
	c.expect(err == nil, "%s is not as described: %v\n%.2000s", line, err, text)
	return answer{c.site, line, input.Route.Operation.OperationID, response.StatusCode, string(text)}
}

func (c client) described(request *http.Request) (input *openapi3filter.RequestValidationInput) {
	c.Helper()
	mux := http.NewServeMux()
	for path, item := range c.description().Paths.Map() {
		if operation := item.GetOperation(request.Method); operation != nil {
			mux.HandleFunc(path, func(_ http.ResponseWriter, r *http.Request) {
				input = &openapi3filter.RequestValidationInput{
					Request: request, PathParams: map[string]string{},
					Route:   &routers.Route{Spec: c.description(), Path: path, PathItem: item, Method: r.Method, Operation: operation},
					Options: &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
				}
				for _, p := range operation.Parameters {
					input.PathParams[p.Value.Name] = r.PathValue(p.Value.Name)
				}
			})
		}
	}
	mux.ServeHTTP(httptest.NewRecorder(), request)
	c.expect(input != nil, "the description lacks %s %s", request.Method, request.URL.Path)
	return input
}

func (a answer) is(status int, phrases ...string) answer {
	a.Helper()
	a.expect(a.status == status, "%s: got %d, want %d: %.2000s", a.line, a.status, status, a.text)
	for _, phrase := range phrases {
		a.expect(strings.Contains(a.text, phrase), "%s: no %q in %.2000s", a.line, phrase, a.text)
	}
	return a
}

func decode[T any](a answer) (value T) {
	a.Helper()
	a.expect(a.status < 300, "%s: got %d: %s", a.line, a.status, a.text)
	must(a, json.Unmarshal([]byte(a.text), &value))
	return value
}

// served asks for a run, has it served, and returns it.
func (c client) served(line string, body any) queue.Run {
	c.Helper()
	id := decode[queue.Run](c.do(line, body).is(http.StatusAccepted)).ID
	c.work()
	return decode[queue.Run](c.do("GET /v1/runs/"+id, nil))
}

func (c client) backUp(schedule string) catalog.Summary {
	c.Helper()
	run := c.served("POST /v1/backups", backupWish{schedule})
	must(c, run.Err())
	return decode[catalog.Summary](c.do("GET /v1/backups/"+run.Artifact, nil))
}

func (c client) review(artifact, into string) reviewed {
	c.Helper()
	return decode[reviewed](c.do("POST /v1/reviews", object{"artifact": artifact, "target": "orders", "into": c.path(into)}))
}
