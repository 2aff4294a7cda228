package audit

import (
	"cmp"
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

// RecordChanges adds every revision that no runner has recorded yet, also those
// made while none ran. After a crash one may be recorded twice, and none is lost.
func (t *Trail) RecordChanges(ctx context.Context, set declared.Set) error {
	key := t.workspace.Runner("recorded-revisions")
	done, _, err := store.LoadOrZero[recorded](ctx, t.workspace, key)
	if err != nil {
		return err
	}
	events := slices.Concat(unrecorded(set.Runners, done), unrecorded(set.Recipients, done), unrecorded(set.Destinations, done),
		unrecorded(set.Sources, done), unrecorded(set.Schedules, done), unrecorded(set.Holds, done), unrecorded(set.Notifications, done),
		unrecorded(set.Drills, done))
	slices.SortStableFunc(events, func(a, b Event) int { return a.Declaration.At.Compare(b.Declaration.At) })
	appended := 0
	for ; appended < len(events); appended++ {
		if err = cmp.Or(context.Cause(ctx), t.Append(ctx, events[appended])); err != nil {
			break
		}
	}
	if appended == 0 {
		return err
	}
	_, saveErr := store.Update(ctx, t.workspace, key, func(done *recorded) error {
		for _, event := range events[:appended] {
			done.note(*event.Declaration)
		}
		return nil
	})
	return errors.Join(err, saveErr)
}
