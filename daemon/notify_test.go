package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/notify"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// inbox is the runner "teller", which does nothing but notify, and the network that it sends into.
type inbox struct {
	*fixture
	teller keys.Signer

	mu       sync.Mutex
	down     bool
	tries    []string
	received []notify.Message
	pings    int
}

func (f *fixture) inbox(change func(*spec.Notification)) *inbox {
	keyFile, public, err := keys.NewRunnerKey()
	f.must(err)
	in := &inbox{fixture: f}
	in.teller, err = keys.ParseSigner(keyFile)
	f.must(err)
	declare(f, spec.Runner{Name: "teller", PublicKey: string(public)})
	f.must(os.WriteFile(f.path("url"), []byte("https://receiver.invalid/secret\n"), 0o600))
	secret := &spec.Secret{File: f.path("url")}
	n := spec.Notification{Name: "hook", Runner: "teller", Webhook: &spec.Webhook{URL: secret, SigningKey: secret}}
	if change != nil {
		change(&n)
	}
	declare(f, n)
	return in
}

func (in *inbox) RoundTrip(r *http.Request) (*http.Response, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.tries = append(in.tries, r.Header.Get("webhook-id"))
	response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(""))}
	var m notify.Message
	switch {
	case in.down:
		response.StatusCode = http.StatusBadGateway
	case r.Method == http.MethodGet:
		in.pings++
	case json.NewDecoder(r.Body).Decode(&m) == nil:
		in.received = append(in.received, m)
	}
	return response, nil
}

func (in *inbox) setDown(down bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.down = down
}

// start runs a process of the teller.
func (in *inbox) start() (stop func()) {
	teller := *in.fixture
	teller.key = in.teller
	p := teller.process()
	running, cancel := context.WithCancel(ctx)
	var ended sync.WaitGroup
	ended.Go(func() { notify.New(p, in).Run(running) })
	stop = sync.OnceFunc(func() { cancel(); ended.Wait(); in.must(p.Stop(ctx)) })
	in.t.Cleanup(stop)
	return stop
}

// expectNews waits, and compares the types of the messages that have come since the last call.
func (in *inbox) expectNews(wait time.Duration, want ...spec.Event) []notify.Message {
	in.t.Helper()
	pass(wait)
	in.mu.Lock()
	defer in.mu.Unlock()
	news := in.received
	in.received = nil
	in.expect(slices.EqualFunc(news, want, func(m notify.Message, e spec.Event) bool { return m.Type == e }), "the news is %+v, and should be %v", news, want)
	return news
}

func (in *inbox) takePings() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	pings := in.pings
	in.pings = 0
	return pings
}

const aMoment = 2 * time.Second

func (f *fixture) failBackup() {
	f.t.Helper()
	f.fault = failing("main", "Upload", "app")
	f.askBackup("app")
	f.onceFails()
	f.fault = nil
}

func (f *fixture) backUpNow() {
	f.t.Helper()
	f.askBackup("app")
	f.once()
}

func TestEachEventIsToldOnce(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", paused, maxAge("5m"))
		f.backUpNow()
		f.must(f.askRestore("too-early", f.latest()))
		f.once()
		pass(time.Second)
		in := f.inbox(nil)
		in.start()
		in.expectNews(aMoment)

		f.failBackup()
		text := in.expectNews(aMoment, spec.EventFailure)[0].Items[0].Text
		f.expect(strings.Contains(text, `schedule "app"`) && strings.Contains(text, errInjected.Error()), "the text is %q", text)
		f.failBackup()
		in.expectNews(4 * time.Minute)
		in.expectNews(time.Minute, spec.EventOverdue)
		f.backUpNow()
		f.expect(len(in.expectNews(aMoment, spec.EventRecovery)[0].Items) == 2, "not both problems have ended")

		f.must(f.askRestore("INC-1", f.latest()))
		f.once()
		restore := in.expectNews(aMoment, spec.EventRestore)[0].Items[0].Restore
		f.expect(restore.RequestID == "INC-1" && restore.Status == "succeeded" && restore.Artifact == f.latest(), "the restore is %+v", restore)

		damaged := f.latest()
		f.backUpNow()
		f.must(flipByte(f.object("main", damaged)))
		f.must(f.askRestore("INC-2", damaged))
		f.onceFails()
		restore = in.expectNews(aMoment, spec.EventDamage, spec.EventRestore)[1].Items[0].Restore
		f.expect(restore.Status == "failed", "the restore is %+v", restore)

		f.fill("app", 10)
		f.askBackup("app")
		_ = f.tryOnce() // upkeep cannot mend the only copy
		in.expectNews(aMoment, spec.EventShrinkage)
	})
}

func TestAnEmptiedDirectoryIsToldAndCostsNoBackup(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", keepLast(1))
		in := f.inbox(nil)
		in.start()
		f.once()
		full := f.latest()
		in.expectNews(aMoment)
		f.must(os.Remove(f.path("app", "data")))
		f.schedule("app", keepLast(1), every("1m"))
		in.expectNews(time.Minute)
		f.once()
		item := in.expectNews(aMoment, spec.EventShrinkage)[0].Items[0]
		f.expect(item.Name == "app" && f.latest() == full, "the item is %+v, and the latest %s", item, f.latest())
		f.expectKept(full, f.lastBackup("app").Artifact)
	})
}

func TestARestartOfADaemonIsNoNewsAndItsEndIs(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app")
		in := f.inbox(nil)
		in.start()
		stop := f.serve()
		pass(time.Minute)
		stop()
		pass(5 * time.Second)
		stop = f.serve()
		in.expectNews(time.Minute)
		stop()
		in.expectNews(time.Minute, spec.EventStopped)
		f.serve()
		in.expectNews(aMoment, spec.EventRecovery)
	})
}

func TestNeitherARestartNorAReplicaRepeatsANotification(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", paused)
		in := f.inbox(nil)
		stopFirst := in.start()
		pass(aMoment)
		stopSecond := in.start()
		f.failBackup()
		in.expectNews(time.Minute, spec.EventFailure)
		stopFirst()
		in.expectNews(time.Minute)
		f.backUpNow()
		in.expectNews(aMoment, spec.EventRecovery)
		stopSecond()

		f.failBackup()
		stop := in.start()
		in.expectNews(aMoment, spec.EventFailure)
		stop()
		in.start()
		in.expectNews(time.Minute)
	})
}

func TestADeliveryIsRetriedAndItsFailureShows(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", paused)
		in := f.inbox(nil)
		in.setDown(true)
		stop := in.start()
		f.failBackup()
		pass(time.Minute)
		f.backUpNow()
		in.expectNews(10 * time.Minute)
		f.expectProblems(spec.EventDelivery)
		f.expect(strings.Contains(f.status().Problems[0].Message, "502"), "status says %v", f.status().Problems)
		stop()
		tries := slices.Clone(in.tries)
		f.expect(len(tries) > 3 && len(tries) < 20 && len(slices.Compact(tries)) == 1, "the tries were %v", in.tries)

		in.start()
		pass(10 * time.Second)
		in.setDown(false)
		news := in.expectNews(time.Minute, spec.EventFailure, spec.EventRecovery)
		f.expect(news[0].ID == tries[0], "the id has changed")
		f.expectProblems()
	})
}

func TestAMissingSecretShowsBeforeItIsNeeded(t *testing.T) {
	simulate(t, func(f *fixture) {
		in := f.inbox(nil)
		f.must(os.Rename(f.path("url"), f.path("away")))
		in.start()
		pass(aMoment)
		f.expectProblems(spec.EventDelivery)
		f.must(os.Rename(f.path("away"), f.path("url")))
		in.expectNews(time.Minute)
		f.expectProblems()
	})
}

func TestANotificationKeepsToItsEventsAndSchedules(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", paused, maxAge("1m"))
		f.schedule("other", paused, maxAge("1m"))
		in := f.inbox(func(n *spec.Notification) { n.Events, n.Schedules = []spec.Event{spec.EventOverdue}, []string{"app"} })
		in.start()
		f.failBackup()
		items := in.expectNews(2*time.Minute, spec.EventOverdue)[0].Items
		f.expect(len(items) == 1 && items[0].Name == "app", "the items are %v", items)
		f.backUpNow()
		in.expectNews(aMoment)
	})
}

func TestAHeartbeatBeatsOnlyWhileAllIsWell(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", paused)
		in := f.inbox(func(n *spec.Notification) {
			n.Heartbeat, n.Webhook = &spec.Heartbeat{Receiver: n.Webhook.Receiver, Every: "1m"}, nil
		})
		expectPings := func(wait time.Duration, want int) {
			t.Helper()
			pass(wait)
			got := in.takePings()
			f.expect(got == want, "%d pings, and not %d", got, want)
		}
		in.start()
		in.start()
		expectPings(150*time.Second, 3)
		f.failBackup()
		expectPings(3*time.Minute, 0)
		f.backUpNow()
		expectPings(aMoment, 1)

		in.setDown(true)
		pass(2 * time.Minute)
		f.expectProblems(spec.EventDelivery)
		in.setDown(false)
		expectPings(time.Minute, 1)
		f.expectProblems()
	})
}

func TestAnIdleNotifierAsksNoMoreOfTheStoreWithManySchedules(t *testing.T) {
	requests := map[int]int64{}
	for _, schedules := range []int{2, 60} {
		simulate(t, func(f *fixture) {
			for i := range schedules {
				f.schedule(fmt.Sprint("s", i), paused, maxAge("30s"))
			}
			w, count := f.counted()
			in := f.inbox(nil)
			f.w = w
			in.start()
			m := in.expectNews(time.Minute, spec.EventOverdue)[0]
			f.expect(len(m.Items)+m.More == schedules && len(m.Items) <= 50, "%d items and %d more", len(m.Items), m.More)
			count.Store(0)
			in.expectNews(10 * time.Minute)
			requests[schedules] = count.Load()
		})
	}
	if requests[60] > requests[2] || requests[2] == 0 {
		t.Errorf("requests by the number of schedules: %v", requests)
	}
}

func TestADrillThatIsOverdueOrFailsIsTold(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", paused)
		f.backUpNow()
		f.drill(func(d *spec.Drill) { d.Every = "1m" })
		in := f.inbox(nil)
		in.start()
		in.expectNews(time.Minute)
		text := in.expectNews(2*time.Minute, spec.EventDrill)[0].Items[0].Text
		f.expect(strings.Contains(text, "overdue"), "the text is %q", text)
		f.once()
		in.expectNews(time.Minute, spec.EventRecovery)
		f.fault = failing("main", "Get", "app")
		f.onceFails()
		item := in.expectNews(aMoment, spec.EventDrill)[0].Items[0]
		f.expect(strings.Contains(item.Text, errInjected.Error()) && item.Drilled == "app", "the item is %+v", item)
	})
}
