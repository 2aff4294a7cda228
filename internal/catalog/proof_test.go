package catalog_test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var must = testenv.Must

// installation has the runners "db" and "web", and the schedule "shop", which is db's.
type installation struct {
	*testing.T
	store.Workspace
	keys map[string]keys.Signer
}

func declare[T spec.Declaration](in installation, declaration T) {
	_, err := declared.Create(in.Context(), in.Workspace, declaration, "test")
	must(in.T, err)
}

func newInstallation(t *testing.T) installation {
	s, err := store.OpenDirectory(t.TempDir())
	must(t, err)
	w, err := store.Establish(t.Context(), s, spec.DefaultWorkspace)
	must(t, err)
	in := installation{t, w, map[string]keys.Signer{}}
	for _, name := range []string{"db", "web", "stranger"} {
		file, public, err := keys.NewRunnerKey()
		must(t, err)
		in.keys[name], err = keys.ParseSigner(file)
		if must(t, err); name != "stranger" {
			declare(in, spec.Runner{Name: name, PublicKey: string(public)})
		}
	}
	_, recipient, err := keys.NewIdentity(false)
	must(t, err)
	declare(in, spec.Destination{Name: "disk", Directory: &spec.Directory{Path: "/backups"}})
	declare(in, spec.Source{Name: "shop", Runner: "db", Files: &spec.Files{Path: "/shop"}})
	declare(in, spec.Schedule{Name: "shop", Source: "shop", Destinations: []string{"disk"}, Recipients: []string{recipient}, Every: "1d"})
	return in
}

// claim is a backup as someone presents it: by default, the genuine one.
type claim struct {
	sidecar archive.Sidecar
	// signer signs the sidecar, and recorder writes the record in the trail of chain. Empty, no one does.
	signer, recorder, chain string
}

func (in installation) genuine(created time.Time) claim {
	origin := archive.Origin{
		Format: archive.Format, Installation: in.Installation, ID: store.NewID(created), Workspace: spec.DefaultWorkspace,
		Schedule: "shop", Source: "shop", Runner: "db", Engine: "files", CreatedAt: created.UTC(),
	}
	contents := archive.Contents{Size: 1, SHA256: digest.Of("object")}
	return claim{archive.Sidecar{Origin: origin, ScheduleRevision: 1, SourceRevision: 1, Key: origin.Stem().Object(), Contents: contents}, "db", "db", "db"}
}

func (in installation) record(c claim) (entry catalog.Entry) {
	text, err := c.sidecar.Encode()
	must(in.T, err)
	entry = catalog.Entry{ID: c.sidecar.ID, Sidecar: string(text), Copies: []catalog.Copy{{Destination: "disk", Location: spec.Location{URL: "/backups"}, Status: catalog.Good}}}
	if c.signer != "" {
		entry.Signature, err = in.keys[c.signer].Sign(keys.SidecarNamespace, text)
		must(in.T, err)
	}
	if c.recorder != "" {
		event := audit.Event{Type: audit.BackupCompleted, Artifact: entry.ID, Backup: audit.BackupOf(c.sidecar, entry.Sidecar, in.keys[cmp.Or(c.signer, "db")].Public())}
		must(in.T, audit.NewTrail(in.Workspace, c.chain, in.keys[c.recorder]).Append(in.Context(), event))
	}
	return entry
}

func (in installation) add(c claim) string {
	must(in.T, catalog.Add(in.Context(), in.Workspace, in.record(c)))
	return c.sidecar.ID
}

func (in installation) open() *catalog.Catalog {
	c, err := catalog.Open(in.Context(), in.Workspace)
	must(in.T, err)
	return c
}

func TestTheProofRule(t *testing.T) {
	for name, c := range map[string]struct {
		alter  func(installation, *claim)
		want   catalog.Standing
		reason string
	}{
		"genuine":      {func(installation, *claim) {}, catalog.Proven, ""},
		"no signature": {func(_ installation, c *claim) { c.signer = "" }, catalog.Unverified, "no signature"},
		"no record":    {func(_ installation, c *claim) { c.recorder = "" }, catalog.Unverified, "no record"},
		"a stranger signs both": {func(_ installation, c *claim) { c.signer, c.recorder = "stranger", "stranger" },
			catalog.Unverified, `a key that runner "db" never had`},
		"another runner signs in db's name": {func(_ installation, c *claim) { c.signer, c.recorder, c.chain = "web", "web", "web" },
			catalog.Unverified, `not signed by a key of runner "db"`},
		"another runner signs in its own name": {func(_ installation, c *claim) {
			c.sidecar.Runner, c.signer, c.recorder, c.chain = "web", "web", "web", "web"
		},
			catalog.Unverified, `was not assigned to runner "web"`},
		"another installation": {func(_ installation, c *claim) { c.sidecar.Installation = "elsewhere" }, catalog.Unverified, "another installation"},
		"another workspace": {func(_ installation, c *claim) {
			c.sidecar.Workspace = "team"
			c.sidecar.Key = c.sidecar.Stem().Object()
		},
			catalog.Contradicted, "copied or swapped"},
		"one of two records disagrees": {func(in installation, c *claim) {
			other := *c
			other.sidecar.Size++
			in.record(other)
		}, catalog.Contradicted, "disagrees with record 1"},
		"a stranger's record disagrees": {func(in installation, c *claim) {
			other := *c
			other.sidecar.Size, other.recorder = 2, "stranger"
			in.record(other)
		}, catalog.Proven, ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := newInstallation(t)
			presented := in.genuine(time.Now())
			c.alter(in, &presented)
			id := in.add(presented)
			a, err := in.open().Get(t.Context(), id)
			must(t, err)
			if a.Proof.Standing != c.want || !strings.Contains(a.Proof.Reason, c.reason) {
				t.Errorf("got %v (%s), want %v (%s)", a.Proof.Standing, a.Proof.Reason, c.want, c.reason)
			}
		})
	}
}

func TestLatestIsTheNewestThatCanBeBelieved(t *testing.T) {
	in := newInstallation(t)
	second := time.Now().Add(-time.Hour).Truncate(time.Second)
	var ids []string
	for i := range 8 { // ids of one second are in random order
		ids = append(ids, in.add(in.genuine(second.Add(time.Duration(i)*time.Millisecond))))
	}
	unproven := in.genuine(time.Now())
	unproven.recorder = ""
	in.add(unproven)
	in.add(in.genuine(time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC)))

	for want, selector := range map[string]spec.Selector{
		ids[7]: {Source: "shop"},
		ids[2]: {Schedule: "shop", Before: second.Add(3 * time.Millisecond).Format(time.RFC3339Nano)},
		"":     {Require: spec.RequireRestored},
	} {
		page, err := catalog.Paginate(in.open().All(t.Context(), selector), 1, false)
		must(t, err)
		if got := cmp.Or(page.Latest, &catalog.Summary{}).ID; got != want {
			t.Errorf("%+v: the latest is %q, want %q", selector, got, want)
		}
	}
}

type failingStore struct {
	store.Store
	fails string
}

var errOutage = errors.New("outage")

func (f failingStore) Get(ctx context.Context, key store.Key) ([]byte, store.Version, error) {
	if strings.Contains(string(key), f.fails) {
		return nil, store.Absent, errOutage
	}
	return f.Store.Get(ctx, key)
}

func TestAnOutageNeverMakesAnOlderBackupTheLatest(t *testing.T) {
	in := newInstallation(t)
	in.add(in.genuine(time.Now().Add(-time.Hour)))
	newest := in.add(in.genuine(time.Now()))
	for _, key := range []string{"catalog/" + newest[:8] + "/" + newest, "trail-index/" + newest[:8] + "/" + newest, "trail/db/000000000002"} {
		broken := in
		broken.Store = failingStore{in.Store, key}
		if latest, _, err := broken.open().Latest(t.Context(), spec.Selector{Source: "shop"}); !errors.Is(err, errOutage) {
			t.Errorf("without %s: got %v, %v", key, latest, err)
		}
	}
}
