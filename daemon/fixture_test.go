package daemon

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	actor = "tester"
	day   = 24 * time.Hour
)

var ctx = context.Background()

// fixture is one installation on disk: a runner, a recipient, the files source
// "app" and the directory destination "main".
type fixture struct {
	t          *testing.T
	dir        string
	w          store.Workspace
	key        keys.Signer
	identities keys.Identities
	recipient  string
	config     host.Config
	// fault stands between each process that is started from now on, and the store and destinations.
	fault fault
	// latestFault is that of the latest process, for a proxy to apply.
	latestFault *atomic.Pointer[fault]
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: testenv.QuickDir(t), latestFault: new(atomic.Pointer[fault])}
	directory, err := store.OpenDirectory(f.path("store"))
	f.must(err)
	f.w, err = store.Establish(ctx, &queuedWrites{Store: directory}, "default")
	f.must(err)
	keyFile, public, err := keys.NewRunnerKey()
	f.must(err)
	f.key, err = keys.ParseSigner(keyFile)
	f.must(err)
	f.config, err = host.Load("")
	f.must(err)
	f.config.StagingDir = f.path("staging")
	declare(f, spec.Runner{Name: "one", PublicKey: string(public)})
	f.newRecipient("ops")
	f.source("app")
	f.destination("main", nil)
	return f
}

// simulate runs a test on a fake clock.
func simulate(t *testing.T, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newFixture(t)) })
}

// at runs a step on a fake clock of its own, which lets a test turn time back.
func (f *fixture) at(moment time.Time, step func()) {
	outer := f.t
	defer func() { f.t = outer }()
	synctest.Test(outer, func(t *testing.T) {
		f.t = t
		time.Sleep(time.Until(moment))
		step()
	})
}

func year(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }

// fixtureAt returns a fixture for use with at.
func fixtureAt(t *testing.T, moment time.Time, setUp func(*fixture)) *fixture {
	f := newFixture(t)
	f.at(moment, func() { setUp(f) })
	return f
}

// pass moves the fake clock, and lets every daemon do what it then can.
func pass(d time.Duration) { synctest.Sleep(d) }

func (f *fixture) path(names ...string) string {
	return filepath.Join(append([]string{f.dir}, names...)...)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	testenv.Must(f.t, err)
}

func (f *fixture) expect(holds bool, format string, args ...any) {
	f.t.Helper()
	if !holds {
		f.t.Fatalf(format, args...)
	}
}

func declare[T spec.Declaration](f *fixture, declaration T) {
	f.t.Helper()
	record, err := declared.Get[T](ctx, f.w, declaration.DeclaredName())
	f.must(err)
	if _, exists := record.Current(); exists {
		_, err = declared.Update(ctx, f.w, declaration, record.Revision(), actor)
	} else {
		_, err = declared.Create(ctx, f.w, declaration, actor)
	}
	f.must(err)
}

func undeclare[T spec.Declaration](f *fixture, name string) {
	f.t.Helper()
	record, err := declared.Get[T](ctx, f.w, name)
	f.must(err)
	f.must(declared.Delete[T](ctx, f.w, name, record.Revision(), actor))
}

func (f *fixture) newRecipient(name string) {
	file, recipient, err := keys.NewIdentity(false)
	f.must(err)
	f.identities, err = keys.ParseIdentities(file)
	f.must(err)
	f.recipient = recipient
	declare(f, spec.Recipient{Name: name, PublicKey: recipient})
}

func (f *fixture) source(name string) {
	f.fill(name, 4<<10)
	declare(f, spec.Source{Name: name, Runner: "one", Files: &spec.Files{Path: f.path(name)}})
}

// fill gives a source one file that does not compress.
func (f *fixture) fill(source string, size int) {
	data := make([]byte, size)
	rand.Read(data)
	f.must(os.MkdirAll(f.path(source), 0o700))
	f.must(os.WriteFile(f.path(source, "data"), data, 0o600))
}

func (f *fixture) destination(name string, change func(*spec.Destination)) {
	d := spec.Destination{Name: name, Directory: &spec.Directory{Path: f.path(name)}}
	if change != nil {
		change(&d)
	}
	declare(f, d)
}

type option func(*spec.Schedule)

func keepLast(n int) option {
	return func(s *spec.Schedule) { s.Retention = &spec.Retention{Last: &n} }
}
func every(d spec.Duration) option { return func(s *spec.Schedule) { s.Every = d } }
func to(names ...string) option    { return func(s *spec.Schedule) { s.Destinations = names } }
func from(source string) option    { return func(s *spec.Schedule) { s.Source = source } }
func paused(s *spec.Schedule)      { s.Paused = new(true) }

// schedule declares an hourly backup of "app" to "main", unless the options say otherwise.
func (f *fixture) schedule(name string, options ...option) {
	f.t.Helper()
	s := spec.Schedule{Name: name, Source: "app", Destinations: []string{"main"}, Recipients: []string{f.recipient}, Every: "1h"}
	for _, apply := range options {
		apply(&s)
	}
	declare(f, s)
}

func (f *fixture) process() *runner.Process {
	f.t.Helper()
	// Faults begin after the start.
	w, faulty := f.w, &faultyStore{Store: f.w.Store}
	w.Store = faulty
	log := hclog.New(&hclog.LoggerOptions{Output: f.t.Output(), Level: hclog.Warn, DisableTime: true})
	p, err := runner.Start(ctx, runner.Options{Workspace: w, Key: f.key, Identities: f.identities, Config: f.config, Log: log, Serving: true})
	f.must(err)
	f.latestFault.Store(new(f.fault))
	if inject := f.fault; inject != nil {
		faulty.fault.Store(&inject)
		p.OpenBucket = inject.openBucket
	}
	return p
}

func (f *fixture) tryOnce() error { return f.tryOnceUntil(ctx) }

func (f *fixture) tryOnceUntil(abort context.Context) error {
	p := f.process()
	defer func() { _ = p.Stop(ctx) }() // a fault may keep it from ending its lease
	return Once(ctx, abort, p)
}

func (f *fixture) once() {
	f.t.Helper()
	f.must(f.tryOnce())
}

func (f *fixture) onceFails() {
	f.t.Helper()
	err := f.tryOnce()
	f.expect(errors.Is(err, ErrSomeFailed), "the pass ended with %v, and should have failed", err)
}

// hourly makes n passes, with an hour after each, and returns the id of each one's newest backup.
func (f *fixture) hourly(n int) (ids []string) {
	f.t.Helper()
	for range n {
		f.once()
		ids = append(ids, f.artifacts("")[0].ID)
		pass(time.Hour)
	}
	return ids
}

// serve starts a daemon, and returns what stops it and waits for it.
func (f *fixture) serve() (stop func()) {
	p := f.process()
	stopping, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() { ended <- Run(stopping, ctx, p) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := errors.Join(<-ended, p.Stop(ctx)); err != nil {
			f.t.Errorf("the daemon ended with: %v", err)
		}
	})
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) ask(r queue.Request) string {
	f.t.Helper()
	r.Actor = actor
	r, err := ask.Submit(ctx, f.w, r)
	f.must(err)
	return r.ID
}

func (f *fixture) askBackup(schedule string) string {
	f.t.Helper()
	return f.ask(queue.Request{Kind: queue.Backup, Schedule: schedule})
}

func (f *fixture) askRestore(requestID, artifact string) error {
	return f.askRestoreThrough(ctx, f.w, requestID, artifact)
}

func (f *fixture) askRestoreThrough(ctx context.Context, w store.Workspace, requestID, artifact string) error {
	who := review.NewActor(actor)
	wish := spec.Restore{Artifact: artifact, Target: "app", Into: f.path(requestID)}
	r, err := review.Make(ctx, f.w, wish, who)
	if err == nil {
		_, err = review.Submit(ctx, w, requestID, r, who)
	}
	return err
}
