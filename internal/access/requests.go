package access

import (
	"context"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// ActionOf returns what it takes to ask for a kind of run.
func ActionOf(kind queue.Kind) token.Action {
	switch kind {
	case queue.Backup, queue.Check, queue.Verify, queue.Drill:
		return token.Run
	case queue.Hold:
		return token.Hold
	}
	return token.Delete
}

// Submit queues a request about a schedule or an artifact.
func (s *Session) Submit(ctx context.Context, r queue.Request) (queue.Request, error) {
	if err := s.Token.Allow(ActionOf(r.Kind)); err != nil {
		return r, err
	}
	r.Actor = s.Token.Actor()
	r, err := ask.Submit(ctx, s.Workspace, r)
	if err == nil {
		s.record(ctx, audit.Event{Type: audit.RunRequested, Artifact: r.Artifact, Schedule: r.Schedule, Destination: r.Destination, Detail: fmt.Sprintf("%s, as run %s", r.Kind, r.ID)})
	}
	return r, err
}

// Cancel ends a run by its id or its schedule, or a restore by its request id.
func (s *Session) Cancel(ctx context.Context, name string) error {
	if err := s.Token.Allow(token.Run); err != nil {
		return err
	}
	err := ask.Cancel(ctx, s.Workspace, name, s.Token.Actor())
	if err == nil {
		s.record(ctx, audit.Event{Type: audit.RunCancelled, Detail: name})
	}
	return err
}

// Actor is bound: a review by one token serves no other.
func (s *Session) Actor() review.Actor { return review.NewActor(s.Token.Actor()) }

func (s *Session) allowRestore(o spec.RestoreOptions) error {
	if o.AllowUnverified || o.AllowUnaudited {
		return s.Token.Allow(token.OverrideProof)
	}
	return s.Token.Allow(token.Restore)
}

// Review only reads. What stands in the way of a valid wish is the review's Refusal.
func (s *Session) Review(ctx context.Context, wish spec.Restore) (review.Review, error) {
	if err := s.allowRestore(wish.RestoreOptions); err != nil {
		return review.Review{}, err
	}
	if err := wish.Validate().Err(); err != nil {
		return review.Review{}, err
	}
	return review.Make(ctx, s.Workspace, wish, s.Actor())
}

// Restore requests a reviewed restore, for a person who has typed its new name.
// Asking again for the same returns its receipt, and starts nothing.
func (s *Session) Restore(ctx context.Context, requestID string, r review.Review, typed string) (review.Receipt, error) {
	if err := s.allowRestore(r.Options); err != nil {
		return review.Receipt{}, err
	}
	if r.Refusal == "" && typed != r.Options.Into {
		return review.Receipt{}, review.Refusal("the restore is not confirmed: give the new name exactly as the review has it")
	}
	receipt, used, err := review.Find(ctx, s.Workspace, requestID)
	if err == nil && !used {
		receipt, err = review.Submit(ctx, s.Workspace, requestID, r, s.Actor())
	}
	if err != nil {
		return review.Receipt{}, err
	}
	if receipt.Actor != s.Actor() || !receipt.Review.SameRestore(r) {
		return review.Receipt{}, review.Refusal(fmt.Sprintf("the request id %q belongs to another restore, by %s; a new restore needs a new one", requestID, receipt.Actor.Name))
	}
	if !used {
		s.recordRestore(ctx, receipt.Request)
	}
	return receipt, nil
}

func (s *Session) recordRestore(ctx context.Context, r review.Request) {
	o := r.Review.Options
	s.record(ctx, audit.Event{
		Type: audit.RestoreRequested, Artifact: r.Review.Artifact.ID, Schedule: r.Review.Artifact.Schedule,
		Restore: &audit.Restore{RequestID: r.ID, Target: r.Review.Target.Name, Into: o.Into, Only: o.Only, Swap: o.Swap, Unverified: r.Review.Unverified},
	})
}
