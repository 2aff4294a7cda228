package status

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// maxTroubled is how many of the newest backups with a bad copy are read. An emptied bucket leaves all of them so.
const maxTroubled = 200

// readCopies gives one problem for all the copies that a schedule lacks in a destination for the same kind of reason.
func (f *Facts) readCopies(ctx context.Context, artifacts *catalog.Catalog, r *Report) error {
	unsettled, err := catalog.Unsettled(ctx, f.workspace)
	if err != nil {
		return err
	}
	var findings []finding
	note := func(found finding) {
		i := slices.IndexFunc(findings, func(earlier finding) bool { return earlier.Subject == found.Subject })
		if i < 0 {
			i, findings = len(findings), append(findings, found)
		}
		findings[i].Count++
	}
	deleting := map[string]int{}
	for i, id := range slices.Backward(unsettled) {
		if len(unsettled)-i > maxTroubled {
			r.Partial = true
			r.add(Problem{Event: spec.EventFailure, Message: fmt.Sprintf("%d backups have a copy that is not good, of which only the newest %d were looked at; see agecask list", len(unsettled), maxTroubled)})
			break
		}
		a, err := artifacts.Judged(ctx, id)
		switch {
		case errors.Is(err, store.ErrBadRecord):
			note(finding{Event: spec.EventDamage, Message: err.Error()})
		case err != nil && !errors.Is(err, catalog.ErrUnknown):
			return err
		}
		for _, c := range a.Copies {
			found := about(a.Facts.Schedule, Damaged, spec.EventDamage, fmt.Sprintf("the copy of %s in destination %q is %s: %s", id, c.Destination, c.Status, c.Reason))
			switch found.Destination = c.Destination; c.Status {
			case catalog.Pending:
				found.State, found.Event = Failing, spec.EventFailure
				note(found)
			case catalog.Damaged, catalog.Missing:
				note(found)
			case catalog.Deleting:
				deleting[c.Destination]++
			}
		}
	}
	for d := range f.set.Destinations.Current() {
		if count := deleting[d.Name]; count > 0 {
			r.Notices = append(r.Notices, fmt.Sprintf("copies still to be deleted in destination %q: %d", d.Name, count))
		}
	}

	f.copies = map[string][]finding{}
	for _, found := range findings {
		if found.Count > 1 {
			found.Message += fmt.Sprintf(" (and %d more)", found.Count-1)
		}
		if _, isDeclared := f.indexOf(found.Name); isDeclared {
			f.copies[found.Name] = append(f.copies[found.Name], found)
		} else {
			r.add(found.Problem)
		}
	}
	return nil
}
