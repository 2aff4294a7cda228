package audit

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// recorded is the last revision of each declaration that is in a trail.
type recorded map[spec.Kind]map[string]int

func (r *recorded) note(d Declaration) {
	if *r == nil {
		*r = recorded{}
	}
	if (*r)[d.Kind] == nil {
		(*r)[d.Kind] = map[string]int{}
	}
	(*r)[d.Kind][d.Name] = max((*r)[d.Kind][d.Name], d.Revision)
}

func unrecorded[T spec.Declaration](records declared.Records[T], done recorded) []Event {
	var zero T
	var events []Event
	for _, name := range slices.Sorted(maps.Keys(records)) {
		record := records[name]
		for _, revision := range record.History[min(done[zero.Kind()][name], record.Revision()):] {
			change := DeclarationUpdated
			if _, existed := record.At(revision.Revision - 1); !existed {
				change = DeclarationCreated
			} else if revision.Spec == nil {
				change = DeclarationDeleted
			}
			events = append(events, Event{Type: change, Actor: revision.Actor, Declaration: &Declaration{zero.Kind(), name, revision.Revision, revision.At}})
		}
	}
	return events
}

func (t *Trail) recordedKey() store.Key { return t.workspace.Runner("recorded-revisions") }

// Unrecorded returns, oldest first, the revisions that no runner has recorded yet, also those made while none ran.
func (t *Trail) Unrecorded(ctx context.Context, set declared.Set) ([]Event, error) {
	done, _, err := store.LoadOrZero[recorded](ctx, t.workspace, t.recordedKey())
	if err != nil {
		return nil, err
	}
	events := slices.Concat(unrecorded(set.Runners, done), unrecorded(set.Recipients, done), unrecorded(set.Destinations, done),
		unrecorded(set.Sources, done), unrecorded(set.Schedules, done), unrecorded(set.Holds, done), unrecorded(set.Notifications, done),
		unrecorded(set.Drills, done))
	slices.SortStableFunc(events, func(a, b Event) int { return a.Declaration.At.Compare(b.Declaration.At) })
	return events, nil
}

// RecordChanges adds the first of the Unrecorded revisions. After a crash one may be recorded twice, and none is lost.
func (t *Trail) RecordChanges(ctx context.Context, events []Event) (err error) {
	appended := 0
	for ; appended < len(events); appended++ {
		if err = t.Append(ctx, events[appended]); err != nil {
			break
		}
	}
	if appended == 0 {
		return err
	}
	_, saveErr := store.Update(context.WithoutCancel(ctx), t.workspace, t.recordedKey(), func(done *recorded) error {
		for _, event := range events[:appended] {
			done.note(*event.Declaration)
		}
		return nil
	})
	return errors.Join(err, saveErr)
}
