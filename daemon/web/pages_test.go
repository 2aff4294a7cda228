package web

import (
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// follow collects a pattern from a page and all its next ones.
func (c *client) follow(path, pattern string) (found []string, pages int) {
	for next := []string{path}; len(next) > 0; pages++ {
		page := c.get(html.UnescapeString(next[0])).shows()
		found, next = append(found, page.findAll(pattern)...), page.findAll(`rel="next" href="([^"]+)"`)
	}
	return found, pages
}

func TestProblemsComeFirstAndSchedulesArePaged(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.backUpApp()
	c := s.signIn(token.Reader)
	c.get("/").shows("Nothing needs a person", "1 of the last 1 runs went well")

	for i := range pageSize {
		s.schedule(fmt.Sprint("more-", i), "app")
	}
	s.folder("zoo", 1)
	s.invent(history{schedule: "zoo", runs: 3, every: time.Hour, size: 1000, failures: map[int]string{0: "no space left on device"}})
	c.get("/").shows("1 problem needs a person", "no space left on device", "2 of the last 3 runs went well")
	names, pages := c.follow("/", `<th scope="row"><a href="/schedules/([^"]+)"`)
	if names[0] != "zoo" || len(names) != pageSize+2 || pages != 2 {
		t.Errorf("%d pages: %v", pages, names)
	}

	must(t, declared.Delete[spec.Source](ctx, s.w, "app", 1, "admin"))
	problem := `<li class="message"><a href="/schedules/([^"]+)"`
	if few, all := c.get("/").shows("Show them all").findAll(problem), c.get("/?all=1").findAll(problem); len(few) != fewLines || len(all) != pageSize+2 {
		t.Errorf("%d problems at first, and %d in all", len(few), len(all))
	}
	c.get("/schedules/app").shows("blocked", "is not declared", "proven")
}

func TestListsArePagedAndRetentionReadsAsPruningDoes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.folder("app", 1, func(d *spec.Schedule) { d.Retention = &spec.Retention{Last: new(2), Daily: new(100)} })
	s.invent(history{schedule: "app", runs: pageSize + 10, every: 12 * time.Hour, size: 1000})
	artifacts, err := catalog.Open(ctx, s.w)
	must(t, err)
	job := s.job("app")
	decisions, err := artifacts.Decide(ctx, job, job.Schedule.Policy())
	must(t, err)
	var ids, reasons []string
	for _, d := range decisions {
		if !d.Keep {
			d.Reasons = []string{"no rule keeps it, so the next pruning removes it"}
		}
		ids, reasons = append(ids, d.Artifact), append(reasons, strings.Join(d.Reasons, ", "))
	}

	c := s.signIn(token.Reader)
	if got, _ := c.follow("/schedules/app", `<td class="full dim"><div>([^<]+)`); !slices.Equal(got, reasons) {
		t.Errorf("got %q\nwant %q", got, reasons)
	}
	for _, path := range []string{"/schedules/app", "/backups?source=app", "/audit?type=backup"} {
		if got, pages := c.follow(path, `(?:"row"><a|message"><a class="quiet") href="/backups/([^"]+)"`); !slices.Equal(got, ids) || pages != 2 {
			t.Errorf("%s has %d pages with %v", path, pages, got)
		}
	}
	c.get("/backups?before=2001-01-01").shows("No backups here")
	c.get("/backups?page=9").shows("No backups here", "Previous")
	for _, path := range []string{"/?page=0", "/backups?page=x", "/backups?page=99999999999999999999", "/backups?before=soon", "/backups?source=A+B", "/audit?cursor=x"} {
		c.get(path).is(http.StatusBadRequest)
	}
}

func TestDownloads(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.backUpApp()
	c, page := s.signIn(token.Operator), "/backups/"+a.ID
	for part, key := range map[string]string{"archive": a.Facts.Key, "sidecar": a.Facts.Stem().Sidecar(), "signature": a.Facts.Stem().Signature()} {
		stored, err := os.ReadFile(s.path("disk", key))
		must(t, err)
		got := c.get(page + "/" + part).shows()
		if name := got.Header.Get("Content-Disposition"); digest.Of(got.text) != digest.Of(stored) || name != "attachment; filename="+strings.TrimPrefix(key, "default/app/") {
			t.Errorf("%s: %d bytes of %d, as %q", part, len(got.text), len(stored), name)
		}
	}

	must(t, os.WriteFile(s.path("disk", a.Facts.Key), make([]byte, a.Facts.Size), 0o600))
	response, err := c.http.Get(s.server.URL + page + "/archive")
	must(t, err)
	defer response.Body.Close()
	if _, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("the download of a damaged copy ended with %v", err)
	}
	c.get(page).shows("damaged in disk", "the review refuses")
	c.get(page+"/archive").is(http.StatusConflict, "No good copy")
}

func TestAnUnprovenBackupSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.backUpApp().ID
	c := s.signIn(token.Operator)
	must(t, catalog.Update(ctx, s.w, id, func(e *catalog.Entry) error { e.Signature = ""; return nil }))
	for _, path := range []string{"/backups", "/schedules/app", "/backups/" + id} {
		c.get(path).shows("unproven", "it has no signature")
	}
	must(t, catalog.Update(ctx, s.w, id, func(e *catalog.Entry) error { e.Sidecar = "{"; return nil }))
	c.get("/backups").shows("unproven", id)
	c.get("/backups/" + id).shows("unproven")
}

func TestTypedTextStaysText(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.backUpApp().ID
	c := s.signIn(token.Operator)
	const markup = `"><b id=x>`
	query := "?" + url.Values{"type": {markup}, "actor": {markup}, "next": {markup}, "source": {markup}, "request_id": {markup}, "into": {"/" + markup}}.Encode()
	for _, path := range []string{"/audit", "/sign-in", "/backups", "/backups/" + id, "/schedules/" + url.PathEscape(markup), "/runs/" + url.PathEscape(markup)} {
		c.get(path + query).without("<b id=x>").find("(&lt;b id=x&gt;)")
	}
	c.get("/backups/" + id + "?request_id=a%00b").shows(`role="alert"`).without("<pre")
}

func FuzzRestoreModule(f *testing.F) {
	for _, seed := range []string{"INC-1", `a"b\c`, "${file(\"/x\")}", "$${x}", "$$${x}", "%{ if true }", "%%{", "a\"\n}\nresource \"x\" \"y\" {", "naïve\u202e\U0001F4BE", "$", "\xa8", "#//"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		wish := spec.Restore{Source: "app", Target: "app", Into: text}
		module, err := restoreModule("default", text, wish)
		if err != nil {
			if spec.CheckRequestID(text) == nil && wish.Validate().Err() == nil && utf8.ValidString(text) {
				t.Errorf("%q is refused: %v", text, err)
			}
			return
		}
		file, problems := hclsyntax.ParseConfig([]byte(module), "main.tf", hcl.InitialPos)
		blocks := file.Body.(*hclsyntax.Body).Blocks
		if problems.HasErrors() || len(blocks) != 4 {
			t.Fatalf("%v\n%s", problems, module)
		}
		for _, attribute := range []*hclsyntax.Attribute{blocks[2].Body.Attributes["into"], blocks[3].Body.Attributes["request_id"]} {
			if value, problems := attribute.Expr.Value(nil); problems.HasErrors() || !value.RawEquals(cty.StringVal(text)) {
				t.Errorf("%q became %#v: %v\n%s", text, value, problems, module)
			}
		}
	})
}

func TestDrillsShowAndCanBeAskedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.backUpApp()
	declare(s, spec.Drill{Name: "weekly", Schedule: "app", Target: "app", Every: "1w"})
	reader, admin := s.signIn(token.Reader), s.signIn(token.Admin)
	for _, path := range []string{"/", "/schedules/app"} {
		reader.get(path).shows("1 restore drill", "weekly", "never").without("Drill now")
		admin.get(path).shows("Drill now")
	}
	reader.press("/drills/weekly/run").is(http.StatusForbidden)
	admin.press("/drills/weekly/run").shows("queued", "drill asked by token")
}
