package web

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

var screenshots = flag.String("screenshots", "", "a `directory` for a picture of each page, in each theme and width")

func (b *browser) signIn(s *site, path string) token.Token {
	t, secret := s.newToken(s.w.Name, token.Operator)
	b.open(s.server.URL + path)
	b.await(`document.activeElement.name === "token"`)
	b.enter(secret)
	b.awaitText("Sign out")
	return t
}

func TestInChromium(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	run := func(name string, test func(*site)) {
		t.Run(name, func(t *testing.T) {
			b.T = t
			b.emulate(1200, 800, "light")
			test(newSite(t))
		})
	}

	run("every page fits in both themes and on a phone", func(s *site) {
		s.inventShop(b.T)
		b.signIn(s, "/")
		c := s.signIn(token.Reader)
		pages := map[string]string{
			"overview": "/", "schedule": "/schedules/shop-nightly", "failing": "/schedules/billing-hourly", "backups": "/backups", "audit": "/audit", "sign-in": "/sign-in",
			"backup": c.get("/backups?source=shop").find(`href="(/backups/[^"]+)"`), "run": c.get("/schedules/billing-hourly").find(`<th scope="row"><a href="(/runs/[^"]+)"`),
		}
		for name, path := range pages {
			b.open(s.server.URL + path)
			for _, look := range []struct {
				width, height int
				scheme        string
			}{{1200, 800, "light"}, {1200, 800, "dark"}, {360, 1100, "light"}, {360, 1100, "dark"}} {
				b.emulate(look.width, look.height, look.scheme)
				b.await(fmt.Sprintf(`innerWidth === %d && getComputedStyle(document.body).color.match(/\d+/)[0] > 128 === %t`, look.width, look.scheme == "dark"))
				if !b.holds(`document.documentElement.scrollWidth <= innerWidth`) {
					b.Errorf("%s is wider than %d pixels", name, look.width)
				}
				if *screenshots != "" {
					b.screenshot(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, look.width, look.scheme)))
				}
			}
		}
	})

	run("back up, watch, cancel and copy, by keyboard alone", func(s *site) {
		s.backUpApp()
		s.folder("slow", 8<<20, func(d *spec.Schedule) { d.BandwidthLimit, d.RunOnCreate = "10KB", new(false) })
		b.signIn(s, "/schedules/slow")
		b.choose("Back up now")
		b.awaitText("queued")
		b.holds("window.same = true")
		s.runDaemon()
		b.await(`window.same && document.querySelector("progress")`)
		b.choose("Cancel")
		b.awaitText("cancelled by token on-call")

		b.choose("Backups")
		b.awaitText("Made before")
		b.choose(" UTC")
		b.choose("Copy")
		b.await(`(await navigator.clipboard.readText()).includes('data "agecask_restore_review"')`)
	})

	run("an open page shows that the daemon has stopped, and ends with its token", func(s *site) {
		s.folder("app", 1)
		t := b.signIn(s, "/schedules/app")
		b.choose("Back up now") // which has the page ask every second
		b.awaitText("queued")
		back := s.goAway()
		b.awaitText("This page is out of date")
		back()
		b.await(`document.getElementById("stale").hidden`)
		_, err := token.Revoke(ctx, s.w, t.ID, "admin")
		must(s, err)
		b.await(`location.pathname === "/sign-in"`)
	})

	run("markup in an error stays text", func(s *site) {
		const markup = `</td><script>window.ran = true</script><img src=x onerror="window.ran = true">`
		s.folder("app", 1)
		s.invent(history{schedule: "app", runs: 1, every: time.Hour, failures: map[int]string{0: markup}})
		b.signIn(s, "/")
		for _, path := range []string{"/", "/schedules/app"} {
			b.open(s.server.URL + path)
			b.awaitText(markup)
			b.await(`!window.ran && !document.querySelector("main img, main script")`)
		}
	})
}
