package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Errand is work that a source's server does on its own. It is on record from
// before any plaintext is staged until the deletion of that is confirmed.
type Errand struct {
	ID     string `json:"id"`
	Runner string `json:"runner"`
	// Process is empty once the job has ended.
	Process string    `json:"process,omitzero"`
	Since   time.Time `json:"since"`
	// Source is as it was declared, since it may be changed or gone by the time that someone clears up.
	Source spec.Source `json:"source"`
}

// Delegation is the errand of a backup, which another process can resume.
type Delegation struct {
	Errand         string `json:"errand"`
	SourceRevision int    `json:"source_revision"`
	// Collecting is set once the runner may have begun to write the intent's keys.
	Collecting bool `json:"collecting,omitzero"`
}

func errandsKey(w store.Workspace, runner string) store.Key { return w.Runner("errand").Child(runner) }

// Save puts an errand on record.
func (e Errand) Save(ctx context.Context, w store.Workspace) error {
	return store.Save(ctx, w, errandsKey(w, e.Runner).Child(e.ID), e, store.Any)
}

// Forget takes it off.
func (e Errand) Forget(ctx context.Context, w store.Workspace) error {
	return w.Delete(ctx, errandsKey(w, e.Runner).Child(e.ID), store.Any)
}

// LoadErrand returns one of a runner's errands, or store.ErrNotFound.
func LoadErrand(ctx context.Context, w store.Workspace, runner, id string) (Errand, error) {
	e, _, err := store.Load[Errand](ctx, w, errandsKey(w, runner).Child(id))
	return e, err
}

// AbandonedErrands returns those of a runner's errands that no job will clear: their process is gone, and no run may resume them.
func AbandonedErrands(ctx context.Context, w store.Workspace, runner string) ([]Errand, error) {
	errands, listErr := store.LoadAll[Errand](ctx, w, errandsKey(w, runner))
	var abandoned []Errand
	for _, e := range errands {
		if e.Process != "" {
			if gone, err := Gone(ctx, w, e.Process); err != nil {
				return nil, err
			} else if !gone {
				continue
			}
		}
		abandoned = append(abandoned, e)
	}
	if len(abandoned) == 0 {
		return nil, listErr
	}
	slots, err := Slots(ctx, w)
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return nil, err
	}
	for _, slot := range slots {
		if slot.Active != nil {
			abandoned = slices.DeleteFunc(abandoned, func(e Errand) bool { return e.ID == slot.Active.Intent.Delegation.Errand })
		}
	}
	return abandoned, listErr
}
