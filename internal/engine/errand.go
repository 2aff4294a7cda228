package engine

import (
	"context"
	"errors"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// ErrForgotten is what Await finds of an errand that the server has lost, or was never given.
var ErrForgotten = errors.New("the server does not know of this work")

// Delegator is an Engine whose server does a job's work on its own, as an
// errand: that goes on when this process ends, and any other can take it up by
// Env.Errand.ID. The Dump that it prepares has no Write.
type Delegator interface {
	Engine
	// Order has the server begin a dump into staging or, if there is one, into direct.
	Order(ctx context.Context, direct *Direct) error
	// Rejoin waits for a server that is out of reach, for as long as Await would.
	Rejoin(ctx context.Context) error
	// Await waits until the dump is there, and checks that it is whole.
	Await(ctx context.Context, direct *Direct) (Delivery, error)
	// Clear stops the errand, and deletes what it has staged. It fails unless both are confirmed.
	Clear(ctx context.Context) error
}

// Direct is where a server's own files are kept as the backup.
type Direct struct {
	blob.Folder
	// Location is that of the folder's destination.
	Location spec.Location
}

// Delivery is a dump that a server has made.
type Delivery struct {
	// Sizes are those of its objects, by name.
	Sizes map[string]int64
	// Write adds the dump or, of a Direct one, all but the data.
	Write func(ctx context.Context, w *archive.Writer) error
}

// Errand is a job's name on a server and in staging.
type Errand struct {
	ID string
	// Begin must succeed before anything is staged. It puts the errand on record, so that a crash leaves nothing behind.
	Begin func(ctx context.Context) error
	// End takes it off the record or, if it is not cleared, leaves it to a later try.
	End func(ctx context.Context, cleared bool) error
}

// UnrecordedErrand is the errand of a job that has no store.
func UnrecordedErrand(id string) Errand {
	return Errand{id, func(context.Context) error { return nil }, func(context.Context, bool) error { return nil }}
}

// EndErrand clears up after an errand, also one that was cancelled, and notes it if that cannot be confirmed.
func (e Env) EndErrand(ctx context.Context, d Delegator) (cleared bool) {
	ctx = context.WithoutCancel(ctx)
	err := d.Clear(ctx)
	if err != nil {
		e.Note("%v", err)
	}
	if err := e.Errand.End(ctx, err == nil); err != nil {
		e.Note("the record of errand %s could not be closed: %v", e.Errand.ID, err)
	}
	return err == nil
}
