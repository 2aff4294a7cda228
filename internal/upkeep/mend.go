package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// cheapToHash is the size up to which a damaged copy is hashed again at every
// mending. A larger one waits for the daily inspection.
const cheapToHash = 256 << 20

// Responsible returns the runner that looks after an artifact, or is empty if any may.
func Responsible(set declared.Set, a catalog.Artifact) string {
	source, _ := set.Sources[a.Facts.Source].Current()
	for _, name := range []string{a.Facts.Runner, source.Runner} {
		if _, ok := set.Runners[name].Current(); ok {
			return name
		}
	}
	return ""
}

func (k *keeper) responsibleFor(a catalog.Artifact) bool {
	name := Responsible(k.set, a)
	return name == "" || name == k.Name()
}

// Waiting returns a value that stands for what there may be to mend, or is empty if there is nothing.
func Waiting(ctx context.Context, p *runner.Process) (digest.SHA256, error) {
	unsettled, err := catalog.Unsettled(ctx, p.Workspace)
	leftovers, leftoverErr := p.Workspace.List(ctx, leftoversKey(p))
	errands, errandErr := queue.AbandonedErrands(ctx, p.Workspace, p.Name())
	for _, e := range errands {
		leftovers = append(leftovers, e.ID)
	}
	if err = errors.Join(err, leftoverErr, errandErr); err != nil || len(unsettled)+len(leftovers) == 0 {
		return "", err
	}
	return digest.Of(fmt.Sprint(unsettled, leftovers)), nil
}

// Run finishes deletions, makes the copies that are lacking and removes
// leftovers. With inspect, it first looks at every copy, and hashes those that are due.
func Run(ctx context.Context, p *runner.Process, set declared.Set, inspect bool, notes *queue.Notes) error {
	k, err := newKeeper(ctx, p, set, notes)
	if err != nil {
		return err
	}
	if inspect {
		k.inspectionInterval = InspectionInterval(set)
		err = errors.Join(k.inspectAll(ctx), queue.ExpireRuns(ctx, p.Workspace))
	}
	unsettled, listErr := catalog.Unsettled(ctx, p.Workspace)
	// They are counted apart, as credentials that may not delete can still repair.
	deletions, repairs := setbacks{}, setbacks{}
	for _, id := range slices.Backward(unsettled) {
		if mendErr := k.mend(ctx, id, deletions, repairs); mendErr != nil && !errors.Is(mendErr, catalog.ErrUnknown) {
			err = errors.Join(err, fmt.Errorf("artifact %s: %w", id, mendErr))
		}
		err = errors.Join(err, catalog.Settle(ctx, p.Workspace, id))
	}
	return errors.Join(err, listErr, k.clearErrands(ctx), k.removeLeftovers(ctx))
}

// whilePinned writes to a copy, unless that has been marked for deletion.
func (k *keeper) whilePinned(ctx context.Context, a catalog.Artifact, at spec.Location, write func() error) error {
	release, pinErr := k.Pin(ctx, a.ID, "a repair")
	if pinErr == nil {
		defer release()
	}
	pruned, err := k.pruned(ctx, a.ID, at)
	if pruned {
		return nil
	}
	if err = cmp.Or(pinErr, err); err != nil {
		return err
	}
	return write()
}

// pruned reports whether a copy has been deleted, or marked for that, since its artifact was read.
func (k *keeper) pruned(ctx context.Context, id string, at spec.Location) (bool, error) {
	entry, err := catalog.Load(ctx, k.Workspace, id)
	if errors.Is(err, catalog.ErrUnknown) {
		return true, nil
	}
	return err == nil && !entry.Keeps(at), err
}

func (k *keeper) mend(ctx context.Context, id string, deletions, repairs setbacks) error {
	a, err := k.catalog.Get(ctx, id)
	if err != nil || !k.responsibleFor(a) {
		return err
	}
	for _, stored := range a.Copies {
		var copyErr error
		switch at := stored.Location; {
		case stored.DeletedBy != "":
			if !deletions.down(at) {
				copyErr = k.resumeDeletion(ctx, a, stored)
				deletions.note(at, copyErr)
			}
		case stored.Status != catalog.Good && stored.Status != catalog.Forgotten && !repairs.down(at):
			copyErr = k.whilePinned(ctx, a, at, func() error { return k.repair(ctx, a, stored) })
			repairs.note(at, copyErr)
		}
		if copyErr != nil {
			err = errors.Join(err, fmt.Errorf("destination %q: %w", stored.Destination, copyErr))
		}
	}
	return err
}

// repair makes a copy from the ciphertext of a good one. Without one there is nothing to try, and status says so.
func (k *keeper) repair(ctx context.Context, a catalog.Artifact, bad catalog.Copy) error {
	old, d, err := k.open(ctx, a, bad)
	if err != nil {
		return err
	}
	worthAnotherLook := bad.Status == catalog.Missing || bad.Status == catalog.Damaged && d.Readable() && a.Facts.Size <= cheapToHash
	if worthAnotherLook && old.Check(ctx, a.Facts.Contents, d.Readable()) == nil {
		return Report(ctx, k.Process, old, nil) // someone put it back
	}
	goodCopies := slices.DeleteFunc(slices.Clone(a.Copies), func(c catalog.Copy) bool { return c.Status != catalog.Good })
	for _, good := range goodCopies {
		from, source, openErr := k.open(ctx, a, good)
		if err = openErr; err != nil || !source.Readable() {
			continue
		}
		to := replica.New(old.Bucket, d, old.Stem)
		if err = k.copy(ctx, a, from, to, d); err == nil {
			k.notes.Add("copied %s from destination %q to %q", a.ID, source.Name, d.Name)
			k.Record(ctx, audit.Event{Type: audit.CopyMade, Actor: k.Actor(), Artifact: a.ID, Destination: d.Name, Detail: "from " + source.Name})
			return Report(ctx, k.Process, to, nil)
		}
	}
	return err
}

// copy commits the new object only after the source has hashed right.
func (k *keeper) copy(ctx context.Context, a catalog.Artifact, from, to *replica.Replica, d spec.Destination) error {
	if err := to.Abort(ctx); err != nil {
		return err
	}
	body, pipe := io.Pipe()
	read := make(chan error, 1)
	go func() {
		err := from.Read(ctx, a.Facts.Contents, pipe)
		pipe.CloseWithError(err)
		read <- err
	}()
	err := to.Upload(ctx, body, func() int64 { return a.Facts.Size })
	body.Close()
	if err = errors.Join(err, Report(ctx, k.Process, from, <-read)); err != nil {
		return err
	}
	if err = to.CheckUpload(ctx, a.Facts.Contents, io.Discard); err == nil {
		to.Relock(d)
		err = to.Publish(ctx, a.Entry)
	}
	if err != nil {
		_ = to.Discard(ctx) // what stays goes with the artifact
	}
	return err
}
