package tfstate

import (
	"context"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// State is what a runner knows of one state.
type State struct {
	Address string `json:"address"`
	// Listed is the last good set, and Known is set once there has been one.
	Listed []declared.Listed `json:"listed"`
	Known  bool              `json:"known"`
	// Trouble says why the state could not be used when it was last looked at.
	Trouble string `json:"trouble,omitzero"`
}

// Locked reports whether Terraform is at work on the state.
func (s State) Locked() bool { return s.Trouble == errLocked.Error() }

// Problem is empty for a state that is in use.
func (s State) Problem() string {
	switch {
	case s.Trouble == "":
		return ""
	case s.Known:
		return fmt.Sprintf("the last good reading of the Terraform state %s stays in force: %s", s.Address, s.Trouble)
	}
	return fmt.Sprintf("the Terraform state %s has never been read, so nothing in it is run: %s", s.Address, s.Trouble)
}

// Record is all the states of one runner. It is in the store, for status and so that a last good set outlasts its daemon.
type Record struct {
	Runner string  `json:"runner"`
	States []State `json:"states"`
}

// Listed returns what any of the states has.
func (r Record) Listed() (all []declared.Listed) {
	for _, s := range r.States {
		all = append(all, s.Listed...)
	}
	return all
}

func recordsKey(w store.Workspace) store.Key { return w.Runner("terraform-state") }

// Records returns those of the runners that follow states. It returns the usable ones also when it returns store.ErrBadRecord.
func Records(ctx context.Context, w store.Workspace) ([]Record, error) {
	return store.LoadAll[Record](ctx, w, recordsKey(w))
}

// Stamp returns a value that differs whenever Records does.
func Stamp(ctx context.Context, w store.Workspace) (stamp string, _ error) {
	records, err := store.GetAll(ctx, w, recordsKey(w))
	for _, record := range records {
		stamp += string(record.Version)
	}
	return stamp, err
}

// Forget records that a runner follows no state any more.
func Forget(ctx context.Context, w store.Workspace, runner string) error {
	return w.Delete(ctx, recordsKey(w).Child(runner), store.Any)
}
