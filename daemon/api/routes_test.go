package api

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	gotoken "go/token"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/kinds"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/stores"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// attempt is a request that succeeds for a token of "default" with the role.
type attempt struct {
	role token.Role
	line string
	body any
	// foreign is the status for an admin of "zoo".
	foreign int
}

// own marks a route that another workspace's token may use too, on its own records.
const own = 0

func (s *site) attempts(operator client) []attempt {
	suspect, backup := s.admin.backUp("orders").ID, s.admin.backUp("orders").ID
	must(s, catalog.Update(ctx, s.home, suspect, func(e *catalog.Entry) error { e.Suspect = "it shrank"; return nil }))
	run := decode[queue.Run](s.admin.do("POST /v1/backups", backupWish{"orders"})).ID
	declare(s, s.home, spec.Drill{Name: "orders", Schedule: "orders", Target: "orders", Every: "1w"})
	r := operator.review(backup, "copy")
	request := queue.Request{ID: store.NewID(time.Now()), Kind: queue.Backup, Schedule: "orders"}
	record, err := store.Encode(queue.Waiting{Request: request})
	must(s, err)

	reader, op, admin := token.Reader, token.Operator, token.Admin
	list := []attempt{
		{reader, "GET /v1/openapi.json", nil, own},
		{reader, "GET /v1/whoami", nil, own},
		{reader, "GET /v1/status", nil, own},
		{reader, "GET /v1/audit", nil, own},
		{reader, "GET /v1/backups", nil, own},
		{reader, "GET /v1/backups/" + backup, nil, 404},
		{op, "POST /v1/backups", backupWish{"orders"}, 404},
		{op, "GET /v1/backups/" + backup + "/download", nil, 404},
		{op, "POST /v1/backups/" + backup + "/verify", nil, 404},
		{op, "PUT /v1/backups/" + backup + "/hold", holdWish{"audit"}, 404},
		{admin, "DELETE /v1/backups/" + backup + "/hold", nil, 404},
		{admin, "POST /v1/backups/" + suspect + "/accept", nil, 404},
		{admin, "DELETE /v1/backups/" + suspect, nil, 404},
		{admin, "POST /v1/schedules/orders/prune", nil, 404},
		{op, "POST /v1/destinations/vault/test", nil, 404},
		{op, "POST /v1/drills/orders/run", nil, 404},
		{reader, "GET /v1/runs", nil, own},
		{reader, "GET /v1/runs/" + run, nil, 404},
		{op, "POST /v1/runs/" + run + "/cancel", nil, 404},
		{op, "POST /v1/reviews", object{"artifact": backup, "target": "orders"}, 422},
		{op, "POST /v1/restores", acceptance{"INC/1 orders", r.Token, r.Confirm}, 422},
		{reader, "GET /v1/restores", nil, own},
		{reader, "GET /v1/restores/INC%2F1%20orders", nil, 404},
		{op, "POST /v1/restores/INC%2F1%20orders/cancel", nil, 404},
		{admin, "GET /v1/tokens", nil, own},
		{admin, "POST /v1/tokens", token.Wish{Role: reader}, own},
		{admin, "POST /v1/tokens/" + s.client(s.home, reader).ID + "/revoke", nil, 404},
		{reader, "GET /v1/store/record?key=default/client/schedule/orders", nil, 403},
		{reader, "GET /v1/store/records?parent=default/client/schedule", nil, 403},
		{reader, "GET /v1/store/names?parent=default/client/schedule", nil, 403},
		{op, "PUT /v1/store/record?key=default/client/request/" + request.ID, string(record), 403},
	}
	_, runnerKey, err := keys.NewRunnerKey()
	must(s, err)
	for _, d := range []spec.Declaration{
		spec.Runner{Name: "new", PublicKey: string(runnerKey)},
		spec.Recipient{Name: "new", PublicKey: s.recipient},
		spec.Destination{Name: "new", Directory: &spec.Directory{Path: "/srv/new"}},
		spec.Source{Name: "new", Runner: "one", Files: &spec.Files{Path: "/srv/new"}},
		s.schedule("new", "new", "new"),
		spec.Hold{Name: "new", Artifact: backup},
		spec.Drill{Name: "new", Schedule: "gone", Target: "gone", Every: "1w"},
		spec.Notification{Name: "new", Runner: "one", Slack: &spec.Receiver{URL: &spec.Secret{Env: "SLACK_URL"}}},
	} {
		all, read, write, create := fmt.Sprintf("/v1/%ss", d.Kind()), 404, 404, own
		switch d.Kind() {
		case spec.KindRunner:
			read, write, create = own, 403, 403
		case spec.KindHold:
			create = 404
		}
		list = append(list, attempt{admin, "POST " + all, d, create}, attempt{reader, "GET " + all, nil, own}, attempt{reader, "GET " + all + "/new", nil, read},
			attempt{admin, "PUT " + all + "/new?revision=1", d, write}, attempt{admin, "DELETE " + all + "/new?revision=2", nil, write})
	}
	return list
}

func TestEveryRouteWithNoTokenARevokedOneALowerRoleAndAnotherWorkspaces(t *testing.T) {
	s := newSite(t)
	holders := map[token.Role]client{token.Reader: s.client(s.home, token.Reader), token.Operator: s.client(s.home, token.Operator), token.Admin: s.admin}
	revoked, foreigner := s.client(s.home, token.Admin), s.client(s.zoo, token.Admin)
	_, err := token.Revoke(ctx, s.home, revoked.ID, "setup")
	must(t, err)
	guessed := client{site: s, secret: s.admin.secret[:len(s.admin.secret)-4] + "0000"}

	untried := map[string]*openapi3.Operation{}
	for _, item := range s.description().Paths.Map() {
		for _, operation := range item.Operations() {
			untried[operation.OperationID] = operation
		}
	}
	s.expect(len(untried) == len(allRoutes()), "%d of %d routes are described", len(untried), len(allRoutes()))

	for _, a := range s.attempts(holders[token.Operator]) {
		before := s.files("default") + s.files("_installation/client")
		client{site: s}.do(a.line, a.body).is(http.StatusUnauthorized, "Authorization: Bearer")
		guessed.do(a.line, a.body).is(http.StatusUnauthorized, "not known")
		revoked.do(a.line, a.body).is(http.StatusUnauthorized, "was revoked")
		for _, lower := range token.Roles[:slices.Index(token.Roles, a.role)] {
			holders[lower].do(a.line, a.body).is(http.StatusForbidden, "that takes "+string(a.role))
		}
		if got := foreigner.do(a.line, a.body); a.foreign != own {
			got.is(a.foreign)
		} else {
			shared := slices.Contains([]string{"listRunners", "getRunner"}, got.operation)
			leaks := slices.ContainsFunc([]string{"orders", "vault", s.admin.ID}, func(word string) bool { return strings.Contains(got.text, word) })
			s.expect(got.status < 300 && (!leaks || shared), "%s gives another workspace %d: %s", a.line, got.status, got.text)
			if got.status == http.StatusCreated && got.operation != "createToken" { // so that the name is unknown there again
				foreigner.do(strings.Replace(a.line, "POST", "DELETE", 1)+"/new?revision=1", nil).is(http.StatusOK)
			}
		}
		s.expect(before == s.files("default")+s.files("_installation/client"), "%s changed the workspace without the right token", a.line)

		got := holders[a.role].do(a.line, a.body)
		s.expect(got.status < 300, "%s as %s: got %d: %s", a.line, a.role, got.status, got.text)
		s.expect(untried[got.operation].Extensions["x-role"] == string(a.role), "%s is described with another role", a.line)
		delete(untried, got.operation)
	}
	s.expect(len(untried) == 0, "not tried: %v", slices.Sorted(maps.Keys(untried)))
}

func TestDescriptionIsValidOpenAPI(t *testing.T) {
	must(t, newSite(t).description().Validate(ctx))
}

func TestEveryKindOfDeclarationIsServed(t *testing.T) {
	file, err := parser.ParseFile(gotoken.NewFileSet(), filepath.Join(testenv.Root(), "internal/spec/spec.go"), nil, 0)
	must(t, err)
	var known, served []string
	for node := range ast.Preorder(file) {
		if constant, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(constant.Type) == "Kind" {
			known = append(known, constant.Values[0].(*ast.BasicLit).Value)
		}
	}
	for _, kind := range kinds.All {
		served = append(served, strconv.Quote(string(kind.Zero().Kind())))
	}
	if !slices.Equal(slices.Sorted(slices.Values(known)), slices.Sorted(slices.Values(served))) {
		t.Errorf("spec has %v, and kinds.All has %v", known, served)
	}
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct {
		line, body string
		status     int
		phrase     string
	}{
		{"POST /v1/backups", "", 400, "is empty"},
		{"POST /v1/backups", "[]", 400, "the body cannot be a JSON array"},
		{"POST /v1/backups", `{"schedul": "orders"}`, 400, "unknown field"},
		{"POST /v1/backups", `{"schedule": 5}`, 400, "schedule cannot be a JSON number"},
		{"POST /v1/backups", `{"schedule": "orders"} {}`, 400, "goes on"},
		{"POST /v1/backups", "null", 400, "is not a name"},
		{"POST /v1/backups", strings.Repeat(" ", access.MaxWish+1), 413, "limit of 1 MiB"},
		{"POST /v1/schedules", `{"name": "x", "retention": {"dayly": 1}}`, 400, "dayly"},
		{"POST /v1/schedules", `{"name": "x", "every": "soon"}`, 400, "every: "},
		{"POST /v1/tokens", `{"role": "root"}`, 400, "role must be"},
		{"POST /v1/reviews", `{"source": "orders"}`, 400, "target"},
		{"POST /v1/reviews", `{"source": "orders", "target": "orders"}`, 422, "no backup matches"},
		{"POST /v1/restores", `{"request_id": "a", "review": "b"}`, 400, "not the token"},
		{"GET /v1/backups?limit=1001", "", 400, "from 1 to 1000"},
		{"GET /v1/backups?limit=1&limit=2", "", 400, "more than once"},
		{"GET /v1/backups?shedule=orders", "", 400, "no parameter"},
		{"GET /v1/backups?schedule=../../../zoo/runner/catalog", "", 400, "is not a name"},
		{"GET /v1/backups?cursor=x", "", 400, "not a cursor"},
		{"GET /v1/backups/latest", "", 400, "is not an id"},
		{"GET /v1/sources/..%2F..%2F..%2Fzoo%2Fclient%2Fsource%2Fanimals", "", 400, "is not a name"},
		{"GET /v1/audit?since=yesterday", "", 400, "RFC 3339"},
		{"GET /v1/runs/20270102T023000Z-9f2c41d07be3a856?wait=2m", "", 400, "at most 60s"},
		{"DELETE /v1/schedules/orders", "", 400, "revision is required"},
	} {
		s.admin.do(c.line, c.body).is(c.status, c.phrase)
	}
	s.admin.do("POST /v1/backups", "\r\n{\"schedule\": \"orders\"}\r\n").is(http.StatusAccepted)

	endless := s.admin.request("POST /v1/backups", nil)
	endless.Body, endless.ContentLength = io.NopCloser(io.LimitReader(rand.Reader, access.MaxWish+1)), -1
	response, _, err := s.admin.exchange(endless)
	s.expect(err == nil && response.StatusCode == http.StatusRequestEntityTooLarge, "a body of unknown length got %d, %v", response.StatusCode, err)
	response, text, err := s.admin.exchange(s.admin.request("PATCH /v1/backups", nil))
	s.expect(err == nil && response.StatusCode == http.StatusNotFound && strings.Contains(string(text), "no_route"), "an unknown route got %s, %v", text, err)
}

func TestStoreThatIsGoneIsNeitherEmptyNorDescribed(t *testing.T) {
	s := newSite(t)
	remote := s.admin.remote()
	s.description()
	must(t, os.Rename(s.path("store"), s.path("unmounted")))
	got := s.admin.do("GET /v1/schedules", nil).is(http.StatusServiceUnavailable)
	s.expect(!strings.Contains(got.text, s.dir), "the answer names the host's path: %s", got.text)
	_, _, err := remote.Get(ctx, remote.Client("schedule").Child("orders"))
	s.expectError(err, "cannot use its store")
	s.expect(stores.IsOut(err), "%v is not taken for an outage", err)
}

func TestDamagedRecordIsNoOutage(t *testing.T) {
	s := newSite(t)
	must(t, s.home.Put(ctx, s.home.Client("schedule").Child("orders"), []byte("{"), store.Any))
	got := s.admin.do("GET /v1/schedules/orders", nil).is(http.StatusServiceUnavailable)
	var failure apistore.Failure
	must(t, json.Unmarshal([]byte(got.text), &failure))
	s.expect(!stores.IsOut(failure), "%s is taken for an outage", got.text)
}

func TestTokenThatIsRevokedWhileItsBodyIsOnTheWayIsRefused(t *testing.T) {
	s := newSite(t)
	request := s.admin.request("POST /v1/tokens", nil)
	body, sender := io.Pipe()
	request.Body, request.ContentLength = body, -1
	request.Header.Set("Expect", "100-continue") // the answer to this shows that the token has been accepted once
	request = request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got100Continue: func() {
		go func() {
			_, err := token.Revoke(ctx, s.home, s.admin.ID, "ann")
			_, _ = io.WriteString(sender, `{"role": "admin"}`)
			sender.CloseWithError(err)
		}()
	}}))
	response, text, err := s.admin.exchange(request)
	s.expect(err == nil && response.StatusCode == http.StatusUnauthorized, "got %d, %s, %v", response.StatusCode, text, err)
}
