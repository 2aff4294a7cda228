package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// OpenSource is Site.OpenSource for a job whose errand, if it has one, is on record.
func (p *Process) OpenSource(source spec.Source, env engine.Env) (engine.Engine, error) {
	env.Errand = p.Errand(env.Errand.ID, source)
	return p.Site.OpenSource(source, env)
}

// Errand returns the means to keep an errand of this process on record.
func (p *Process) Errand(id string, source spec.Source) engine.Errand {
	return p.tracked(queue.Errand{ID: id, Runner: p.Name(), Process: p.Lease.Process, Since: time.Now().UTC(), Source: source})
}

func (p *Process) tracked(record queue.Errand) engine.Errand {
	ended := record
	ended.Process = ""
	return engine.Errand{
		ID:    record.ID,
		Begin: func(ctx context.Context) error { return record.Save(ctx, p.Workspace) },
		End: func(ctx context.Context, cleared bool) error {
			end := ended.Save
			if cleared {
				end = ended.Forget
			}
			return Persist(ctx, func(ctx context.Context) error { return end(ctx, p.Workspace) })
		},
	}
}

// ClearErrand stops an errand and deletes what it staged. If that is not confirmed, it notes why, and the errand stays on record.
func (p *Process) ClearErrand(ctx context.Context, record queue.Errand, notes *queue.Notes) (cleared bool) {
	err := p.Site.WithEnv(notes, func(env engine.Env) error {
		env.Errand = p.tracked(record)
		source, err := p.Site.OpenSource(record.Source, env)
		if server, delegates := source.(engine.Delegator); err == nil && delegates {
			cleared = env.EndErrand(ctx, server)
			return nil
		}
		return fmt.Errorf("it cannot be opened: %w", errors.Join(err, env.Errand.End(ctx, false)))
	})
	if err != nil {
		notes.Add("plaintext may remain in the staging of source %q, as %v", record.Source.Name, err)
	}
	return cleared
}
