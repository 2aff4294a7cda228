package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// amend changes an entry, and records the event if that changed anything.
func amend(ctx context.Context, p *runner.Process, event audit.Event, change func(*catalog.Entry) error) error {
	changed := false
	err := catalog.Update(ctx, p.Workspace, event.Artifact, func(e *catalog.Entry) error {
		err := change(e)
		changed = err == nil
		return err
	})
	if err == nil && changed {
		p.Record(ctx, event)
	}
	return err
}

// Hold puts a hold in force, in the place of an earlier one of the same declaration or command.
func Hold(ctx context.Context, p *runner.Process, id string, hold catalog.Hold) error {
	return amend(ctx, p, audit.Event{Type: audit.HoldPlaced, Actor: hold.Actor, Artifact: id, Detail: hold.Reason}, func(e *catalog.Entry) error {
		if slices.Contains(e.Holds, hold) {
			return store.ErrUnchanged
		}
		if err := e.CheckKept(); err != nil {
			return err
		}
		e.Holds = append(slices.DeleteFunc(e.Holds, func(h catalog.Hold) bool { return h.Declaration == hold.Declaration }), hold)
		return nil
	})
}

// Release ends the hold of a declaration or, without one, the hold placed by command.
func Release(ctx context.Context, p *runner.Process, id, declaration, actor string) error {
	return amend(ctx, p, audit.Event{Type: audit.HoldReleased, Actor: actor, Artifact: id}, func(e *catalog.Entry) error {
		at := slices.IndexFunc(e.Holds, func(h catalog.Hold) bool { return h.Declaration == declaration })
		if at < 0 && declaration == "" && len(e.Holds) > 0 {
			return fmt.Errorf("artifact %s is held by agecask_hold %q; destroy that to release it", id, e.Holds[0].Declaration)
		}
		if at < 0 {
			return store.ErrUnchanged
		}
		e.Holds = slices.Delete(e.Holds, at, at+1)
		return nil
	})
}

// Accept takes a suspect backup for good, and as the size that later ones are compared with.
func Accept(ctx context.Context, p *runner.Process, id, actor string) error {
	return amend(ctx, p, audit.Event{Type: audit.BackupAccepted, Actor: actor, Artifact: id}, func(e *catalog.Entry) error {
		if e.Suspect == "" {
			return store.ErrUnchanged
		}
		e.Suspect = ""
		return nil
	})
}

// SyncHolds makes the catalogue's holds match the declared ones.
func SyncHolds(ctx context.Context, p *runner.Process, set declared.Set) error {
	held, err := catalog.HeldByDeclaration(ctx, p.Workspace)
	for hold := range set.Holds.Current() {
		record := set.Holds[hold.Name]
		placed := catalog.Hold{Declaration: hold.Name, Reason: cmp.Or(hold.Reason, hold.Name), Actor: record.History[record.Revision()-1].Actor}
		if holdErr := Hold(ctx, p, hold.Artifact, placed); holdErr != nil {
			err = errors.Join(err, fmt.Errorf("hold %q: %w", hold.Name, holdErr))
		}
	}
	for _, id := range held {
		err = errors.Join(err, releaseUndeclared(ctx, p, id), catalog.ForgetHeld(ctx, p.Workspace, id))
	}
	return err
}

// releaseUndeclared reads each declaration anew: one that is newer than this process knows, or unreadable, stays in force.
func releaseUndeclared(ctx context.Context, p *runner.Process, id string) error {
	entry, err := catalog.Load(ctx, p.Workspace, id)
	if errors.Is(err, catalog.ErrUnknown) {
		return nil
	}
	for _, hold := range entry.Holds {
		if hold.Declaration == "" {
			continue
		}
		record, getErr := declared.Get[spec.Hold](ctx, p.Workspace, hold.Declaration)
		if current, _ := record.Current(); getErr == nil && record.Revision() > 0 && current.Artifact != id {
			getErr = Release(ctx, p, id, hold.Declaration, record.History[record.Revision()-1].Actor)
		}
		err = errors.Join(err, getErr)
	}
	return err
}
