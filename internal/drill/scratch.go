package drill

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const removeLimit = time.Minute

// newScratch returns a name that nothing else has, and what the engine calls before it uses it.
func (r *run) newScratch(ctx context.Context, job declared.DrillJob, target engine.Engine, env engine.Env) (name string, setTouched func(bool) error, err error) {
	settings := job.Target.Settings()
	if sibling := settings.NewName(spec.RestoreOptions{}, time.Now()); filepath.IsAbs(sibling) {
		name, err = r.newScratchPath(sibling, env)
		return name, func(bool) error { return nil }, err
	}
	if _, ok := target.(engine.Remover); !ok {
		return "", nil, fmt.Errorf("the target %q has no way to remove what a drill would restore; a command needs remove and list in the host configuration", job.Target.Name)
	}
	name = spec.ScratchPrefix + strings.ToLower(rand.Text())
	return name, func(touched bool) error {
		if r.claim.Intent.Scratch = (queue.Scratch{}); touched {
			r.claim.Intent.Scratch = queue.Scratch{Name: name, Target: job.Target.Name, Revision: job.TargetRevision}
		}
		return runner.Persist(ctx, r.claim.Save)
	}, nil
}

// newScratchPath lies in a private directory that goes with the job's staging, also after a crash.
func (r *run) newScratchPath(sibling string, env engine.Env) (string, error) {
	if err := r.AdmitNewName(sibling); err != nil {
		return "", err
	}
	private, err := env.BuildBeside(sibling)
	if err == nil {
		err = os.Mkdir(private, 0o700)
	}
	return filepath.Join(private, "restored"), err
}

// removeScratch goes to the server that the drill used, with today's credentials if the target is still there.
func (r *run) removeScratch(ctx context.Context) error {
	scratch := r.claim.Intent.Scratch
	if scratch.Name == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeLimit)
	defer cancel()
	record, err := declared.Get[spec.Source](ctx, r.Workspace, scratch.Target)
	source, known := record.At(scratch.Revision)
	if err != nil || !known {
		return cmp.Or(err, error(declared.Undeclared{Kind: spec.KindSource, Name: scratch.Target}))
	}
	now, stillThere := record.Current()
	if stillThere = stillThere && now.Place() == source.Place(); stillThere {
		source = now
	}
	err = r.WithEnv(r.set, &r.notes, func(env engine.Env) error {
		target, err := r.OpenSource(source, env)
		if remover, ok := target.(engine.Remover); ok && err == nil {
			return remover.Remove(ctx, scratch.Name)
		}
		return cmp.Or(err, errors.New("the target has no way to remove it"))
	})
	if err != nil && !stillThere { // no change to the declarations could mend this
		r.claim.Run.Notes = append(r.claim.Run.Notes, fmt.Sprintf("remove %s by hand: it may be left where the target %q was: %v", scratch.Name, scratch.Target, err))
		return nil
	}
	return err
}
