package daemon

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/restore"
	"github.com/agecask/terraform-provider-agecask/internal/review"
)

// serveRestore is a restore that this process can do, or one that is only to be refused.
type serveRestore struct{ request review.Request }

func (t serveRestore) label() label {
	return label{subject: subject{restoreSubject, t.request.ID}, attempt: "serve", pool: restorePool}
}

func (t serveRestore) perform(p *performer) error {
	receipt, err := restore.Serve(p.ctx, p.Process, p.set, t.request)
	if err != nil {
		return err
	}
	return p.reportRestore(receipt)
}

func (p *performer) reportRestore(r review.Receipt) error {
	fields := []any{"request_id", r.ID, "artifact", r.Review.Artifact.ID, "into", r.Review.RestoredTo()}
	for _, note := range r.Notes {
		p.Log.Info(note, "request_id", r.ID)
	}
	switch r.Status {
	case review.Succeeded:
		p.Log.Info("restore succeeded", fields...)
	case review.Withdrawn:
		p.Log.Info("restore withdrawn", append(fields, "reason", r.Error)...)
	default:
		p.Log.Error("restore "+string(r.Status), append(fields, "target_touched", r.Touched, "error", r.Error)...)
		return reported{r.Err()}
	}
	return nil
}

// leaveRestore is a restore that this process cannot do. Another may.
type leaveRestore struct{ request review.Request }

func (t leaveRestore) label() label {
	return label{subject: subject{restoreSubject, t.request.ID}, attempt: "leave", pool: chorePool}
}

func (t leaveRestore) perform(p *performer) error {
	daemons, err := queue.Daemons(p.ctx, p.Workspace, p.Name())
	if err != nil || slices.ContainsFunc(daemons, func(l queue.Lease) bool { return l.Opens(t.request.Review.Artifact.Recipients) }) {
		return cmp.Or(err, queue.ErrTaken)
	}
	err = fmt.Errorf("restore %q is waiting: this process has no --identity that can decrypt %s", t.request.ID, t.request.Review.Artifact.ID)
	if p.Grant != nil {
		err = fmt.Errorf("%w and that the workspace has been granted in identities", err)
	}
	return err
}

// closeRestore clears away a request whose restore has ended, or whose process has.
type closeRestore struct{ receipt review.Receipt }

func (t closeRestore) label() label {
	return label{subject: subject{restoreSubject, t.receipt.ID}, attempt: "close", pool: chorePool}
}

func (t closeRestore) perform(p *performer) error {
	receipt, _, err := review.Find(p.ctx, p.Workspace, t.receipt.ID)
	if err != nil {
		return err
	}
	if receipt.Ended() {
		return review.Dequeue(p.ctx, p.Workspace, receipt.ID)
	}
	if receipt, err = restore.ReportDead(p.ctx, p.Process, receipt); err == nil {
		_ = p.reportRestore(receipt) // the report has succeeded, though the restore has not
	}
	return err
}
