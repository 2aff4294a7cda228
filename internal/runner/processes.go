package runner

import (
	"context"
	"errors"
	"slices"
)

// Processes are the members of one runner in one program, one for each workspace.
// Each has its own lease, staging and workers, so that none waits for another.
type Processes []*Process

// StartEach starts a process in each of the named workspaces of the options' store. The caller must Stop them.
func StartEach(ctx context.Context, o Options, workspaces []string) (Processes, error) {
	var all Processes
	for _, name := range workspaces {
		own := o
		if own.Workspace.Name = name; len(workspaces) > 1 {
			own.Log = o.Log.With("workspace", name)
		}
		p, err := Start(ctx, own)
		if err != nil {
			return nil, errors.Join(err, all.Stop(ctx))
		}
		all = append(all, p)
	}
	return all, nil
}

// Of returns the process of a workspace, or nil.
func (ps Processes) Of(workspace string) *Process {
	if i := slices.IndexFunc(ps, func(p *Process) bool { return p.Workspace.Name == workspace }); i >= 0 {
		return ps[i]
	}
	return nil
}

// Stop stops them all.
func (ps Processes) Stop(ctx context.Context) (err error) {
	for _, p := range ps {
		err = errors.Join(err, p.Stop(ctx))
	}
	return err
}
