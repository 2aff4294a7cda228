package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

type restore struct{ resourceClient }

func newRestore() resource.Resource { return &restore{} }

type restoreConfig struct {
	RequestID string `json:"request_id"`
	Token     string `json:"review"`
}

func (*restore) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_restore"
}

// ModifyPlan runs again at apply, which is when an expired review or a changed target is refused.
func (r *restore) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || r.client == nil {
		return
	}
	const summary = "The restore is refused"
	config, configErr := decode[restoreConfig](req.Config.Raw)
	state, stateErr := decode[*shownState](req.State.Raw)
	if r.failed(&resp.Diagnostics, summary, errors.Join(configErr, stateErr)) {
		return
	}
	var err error
	if state != nil && state.RequestID == config.RequestID {
		resp.Plan.Raw, err = overlay(req.Plan.Raw, state.shownReceipt)
		r.warnIfAnother(ctx, config, &resp.Diagnostics)
	} else if state == nil {
		resp.Plan.Raw, err = r.planNew(ctx, config, req.Plan.Raw, &resp.Diagnostics)
	} else if wanted, tokenErr := review.ParseToken(config.Token); tokenErr == nil && wanted.Refusal == "" {
		// Terraform plans the replacement in a call of its own, and then hides what the two restores have in common.
		resp.Diagnostics.AddWarning(fmt.Sprintf("The whole review for %q", config.RequestID), wanted.Text())
	}
	r.failed(&resp.Diagnostics, summary, err)
}

type shownState struct {
	RequestID string `json:"request_id"`
	shownReceipt
}

// warnIfAnother never fails: a restore that is done must not stand in the way of a plan or a destroy.
func (r *restore) warnIfAnother(ctx context.Context, config restoreConfig, diags *diag.Diagnostics) {
	wanted, tokenErr := review.ParseToken(config.Token)
	w, err := r.workspace(ctx)
	if tokenErr != nil || err != nil || wanted.Artifact.ID == "" {
		return
	}
	if first, found, _ := review.Find(ctx, w, config.RequestID); found && !first.Review.SameRestore(wanted) {
		warnUsed(diags, first)
	}
}

func warnUsed(diags *diag.Diagnostics, first review.Receipt) {
	diags.AddWarning("Nothing new will be restored", fmt.Sprintf(
		"The request_id %q belongs to the restore of %s into %s (%s), whatever the review says now. A restore runs at most once: for another, use a new request_id.",
		first.ID, first.Review.Artifact.ID, first.Review.RestoredTo(), first.Status))
}

func (r *restore) planNew(ctx context.Context, config restoreConfig, plan tftypes.Value, diags *diag.Diagnostics) (tftypes.Value, error) {
	if config.RequestID == spec.Unknown {
		return plan, errors.New("request_id must be known when planning: write it out, as a ticket number or the like")
	}
	if err := spec.CheckRequestID(config.RequestID); err != nil {
		return plan, err
	}
	w, err := r.workspace(ctx)
	if err != nil {
		return plan, err
	}
	first, used, err := review.Find(ctx, w, config.RequestID)
	if err != nil {
		return plan, err
	}
	wanted, tokenErr := review.ParseToken(config.Token)
	switch {
	case used && first.Overtook(wanted):
		return plan, errOvertaken(first)
	case used:
		warnUsed(diags, first)
		return overlay(plan, show(first.Review))
	case config.Token == spec.Unknown:
		return plan, errors.New("the review is not known when planning, so no one would see it. Its data source depends on a resource that is changing: give it literal names, or apply those changes first")
	case tokenErr != nil:
		return plan, tokenErr
	}
	if _, err := review.Check(ctx, w, wanted, r.actor); err != nil {
		return plan, review.Failure(err, false, "")
	}
	return overlay(plan, show(wanted))
}

func errOvertaken(first review.Receipt) error {
	return fmt.Errorf("%s used the request_id %q for another review after this one was made, so this one starts nothing. Plan again to see that restore", first.Actor.Name, first.ID)
}

func (r *restore) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var limits timeouts.Value
	resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("timeouts"), &limits)...)
	limit, diags := limits.Create(ctx, 24*time.Hour)
	if resp.Diagnostics.Append(diags...); resp.Diagnostics.HasError() {
		return
	}
	receipt, err := r.run(ctx, req, limit)
	if err == nil {
		resp.State.Raw, err = overlay(req.Plan.Raw, showReceipt(receipt))
	}
	r.failed(&resp.Diagnostics, "The restore did not succeed", err)
}

func (r *restore) run(ctx context.Context, req resource.CreateRequest, limit time.Duration) (receipt review.Receipt, err error) {
	config, configErr := decode[restoreConfig](req.Config.Raw)
	planned, planErr := decode[shownReview](req.Plan.Raw)
	w, storeErr := r.workspace(ctx)
	if err := errors.Join(configErr, planErr, storeErr); err != nil {
		return receipt, err
	}
	wanted, _ := review.ParseToken(config.Token) // a used request id needs none, and Submit refuses an empty one
	if receipt, err = review.Submit(ctx, w, config.RequestID, wanted, r.actor); err != nil {
		return receipt, review.Failure(err, false, "")
	}
	// Two reviews of the same second look alike in a plan.
	if !sameJSON(show(receipt.Review), planned) || receipt.Overtook(wanted) {
		return receipt, errOvertaken(receipt)
	}
	if receipt, err = await(ctx, w, receipt, limit); err == nil && receipt.Err() != nil {
		err = fmt.Errorf("%w. To try again, use a new request_id", receipt.Err())
	}
	return receipt, err
}

func await(ctx context.Context, w store.Workspace, last review.Receipt, limit time.Duration) (review.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	receipt, err := review.Await(ctx, w, last.ID, func(r review.Receipt) {
		last = r
		tflog.Info(ctx, "restore "+string(r.Status), map[string]any{"request_id": r.ID, "phase": r.Progress.Phase, "done": r.Progress.Done, "total": r.Progress.Total})
	})
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the apply stopped waiting (%w), and the request stands: it was %s. Apply again to rejoin it, or end it with agecask cancel", ctx.Err(), last.Status)
	}
	return receipt, err
}

// Read never drops a restore: that would plan another. It only fills in one that is being imported.
func (r *restore) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	const summary = "Cannot import the restore"
	state, err := decode[shownState](req.State.Raw)
	if r.failed(&resp.Diagnostics, summary, err) || state.Status != "" {
		return
	}
	w, err := r.workspace(ctx)
	if r.failed(&resp.Diagnostics, summary, err) {
		return
	}
	receipt, found, err := review.Find(ctx, w, state.RequestID)
	if err == nil && (!found || receipt.Status != review.Succeeded) {
		err = fmt.Errorf("no restore with the request id %q has succeeded", state.RequestID)
	}
	if err == nil {
		resp.State.Raw, err = overlay(req.State.Raw, showReceipt(receipt))
	}
	r.failed(&resp.Diagnostics, summary, err)
}

// Update can only be a change of timeouts.
func (*restore) Update(_ context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	resp.State.Raw = req.Plan.Raw
}

// Delete leaves the restored data and the receipt.
func (*restore) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

func (*restore) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("request_id"), req, resp)
}
