package notify

import (
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// maxOutbox stops a ledger's growth while its receiver is down. What changes after that is told in sum.
const maxOutbox = 100

// ledger is what one notification has told and has yet to deliver. One write
// does both to a piece of news, which is why it is neither lost nor repeated.
type ledger struct {
	// Process alone sends, for as long as it holds its lease.
	Process string `json:"process"`
	// Created is the revision that made the notification.
	Created int    `json:"created"`
	Open    []told `json:"open,omitempty"`
	// Restore is the number of the last outcome that was dealt with.
	Restore int64     `json:"restore,omitzero"`
	Outbox  []Message `json:"outbox,omitempty"`
}

// told is a problem that the receiver knows of.
type told struct {
	status.Subject
	Count int `json:"count,omitzero"`
}

func ledgerKey(w store.Workspace, name string) store.Key { return w.Runner("notification").Child(name) }

// look is how things stood at one time.
type look struct {
	at        time.Time
	workspace string
	report    status.Report
	// unripe problems are too young to be told.
	unripe []status.Subject
	// restores ended after the ledger's last, up to the number lastRestore.
	restores    []review.Receipt
	lastRestore int64
}

// concerns leaves out a notification's own failure, which it could tell only once it is over.
func concerns(n spec.Notification, s status.Subject) bool {
	return n.Wants(s.Event, s.Concerns()) && (s.Kind != n.Kind() || s.Name != n.Name)
}

// note queues what is new in a look, and reports whether the ledger has changed. It does no I/O.
func (l *ledger) note(n spec.Notification, now look) (changed bool) {
	if len(l.Outbox) >= maxOutbox {
		return false
	}
	messages := map[spec.Event]*Message{}
	tell := func(event spec.Event, item Item) {
		if !n.Wants(event, item.Concerns()) {
			return
		}
		if messages[event] == nil {
			messages[event] = &Message{ID: store.NewID(now.at), Type: event, Timestamp: now.at.UTC().Truncate(time.Second), Workspace: now.workspace}
		}
		messages[event].add(item)
	}

	known := map[status.Subject]int{}
	for _, t := range l.Open {
		known[t.Subject] = t.Count
	}
	var open []told
	present := map[status.Subject]bool{}
	for _, p := range now.report.Problems {
		count, isKnown := known[p.Subject]
		if present[p.Subject] || !concerns(n, p.Subject) || !isKnown && slices.Contains(now.unripe, p.Subject) {
			continue
		}
		// A destination that is down lacks one more copy with each run, which is no news.
		if !isKnown || p.Count > count && p.Event != spec.EventFailure {
			tell(p.Event, Item{Subject: p.Subject, Text: p.String()})
		}
		present[p.Subject], open = true, append(open, told{p.Subject, p.Count})
	}
	for _, t := range l.Open {
		switch {
		case present[t.Subject] || !concerns(n, t.Subject):
		case now.report.Partial && t.Destination != "":
			open = append(open, t)
		default:
			tell(spec.EventRecovery, recoveryItem(t.Subject))
		}
	}
	for _, r := range now.restores {
		tell(spec.EventRestore, restoreItem(r))
	}

	for _, event := range spec.Events {
		if m := messages[event]; m != nil {
			l.Outbox = append(l.Outbox, *m)
		}
	}
	changed = !slices.Equal(open, l.Open) || l.Restore != now.lastRestore
	l.Open, l.Restore = open, now.lastRestore
	return changed
}
