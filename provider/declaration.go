package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// declaration is the one lifecycle of all declarations.
type declaration[T spec.Declaration] struct {
	resourceClient
	description string
	attributes  attributes
	blocks      blocks
	// advice, if set, gives warnings in every plan.
	advice func(T) spec.Problems
	// rule, if set, judges each change when it is planned and again when it is applied.
	rule change.Rule[T]
	// written, if set, runs when a revision is in the store and in the state.
	written func(ctx context.Context, c *client, w store.Workspace, value T, revision int, diags *diag.Diagnostics)
}

// identity is what every declaration has in its state.
type identity struct {
	Name     string `json:"name"`
	Revision int    `json:"revision"`
}

func (*declaration[T]) kind() spec.Kind {
	var zero T
	return zero.Kind()
}

func (d *declaration[T]) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_" + string(d.kind())
}

func (d *declaration[T]) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	all := attributes{
		"name": schema.StringAttribute{
			Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
			MarkdownDescription: "Up to 63 of `a-z`, `0-9`, `-` and `_`. It is also the id to import by.",
		},
		"revision": schema.Int64Attribute{Computed: true, MarkdownDescription: "Counts the changes to this name. A write against an older revision is refused."},
	}
	maps.Copy(all, d.attributes)
	resp.Schema = schema.Schema{MarkdownDescription: d.description, Attributes: all, Blocks: d.blocks}
}

func (d *declaration[T]) ValidateConfig(_ context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	validate[T](&resp.Diagnostics, req.Config.Raw)
}

func (d *declaration[T]) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	before, beforeErr := decode[*T](req.State.Raw)
	after, afterErr := decode[*T](req.Config.Raw)
	if errors.Is(afterErr, errShapeUnknown) || reported(&resp.Diagnostics, "Cannot plan", errors.Join(beforeErr, afterErr)) {
		return
	}
	if d.advice != nil && after != nil {
		for _, p := range d.advice(*after) {
			resp.Diagnostics.AddAttributeWarning(pathOf(p), "Check "+p.Path[0], sentence(p.Err))
		}
	}
	if d.client != nil && after != nil {
		if d.planned.note(*after); req.Plan.Raw.Equal(req.State.Raw) {
			d.planReseal(ctx, *after, resp)
			d.planResume(ctx, (*after).DeclaredName(), resp)
		}
	}
	if d.rule == nil || d.client == nil || !req.Config.Raw.IsFullyKnown() || req.Plan.Raw.Equal(req.State.Raw) {
		return
	}
	if before != nil && after != nil && (*before).DeclaredName() != (*after).DeclaredName() {
		after = nil // Terraform plans the new name in a call of its own
	}
	w, _ := d.workspace(ctx) // the rule meets any other error again if it needs the store
	if d.failed(&resp.Diagnostics, "Cannot open the store", d.outage.err()) {
		return
	}
	warnings, err := d.rule(ctx, w, before, after)
	if before == nil && errors.Is(err, store.ErrNoStore) {
		return
	}
	d.failed(&resp.Diagnostics, fmt.Sprintf("This change to a %s is refused", d.kind()), err)
	for _, warning := range warnings {
		resp.Diagnostics.AddWarning(fmt.Sprintf("What this change to a %s means", d.kind()), warning)
	}
}

func (d *declaration[T]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	w, err := d.establish(ctx)
	if d.failed(&resp.Diagnostics, "Cannot open the store", err) {
		return
	}
	d.write(ctx, w, req.Config, req.Plan, &resp.State, &resp.Diagnostics, func(value T) (int, error) {
		revision, err := declared.Create(ctx, w, value, d.actor.Name)
		if errors.Is(err, declared.ErrExists) {
			err = fmt.Errorf("%w in the store. To manage it here, import it: terraform import agecask_%s.<label> %s. If you only changed its address in this configuration, add a moved block", err, d.kind(), value.DeclaredName())
		}
		return revision, err
	})
}

func (d *declaration[T]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	w, was, ok := d.prior(ctx, req.State, &resp.Diagnostics)
	if ok {
		d.write(ctx, w, req.Config, req.Plan, &resp.State, &resp.Diagnostics, func(value T) (int, error) {
			revision, err := declared.Update(ctx, w, value, was.Revision, d.actor.Name)
			return revision, hintIfStale(err)
		})
	}
}

func hintIfStale(err error) error {
	if errors.Is(err, declared.ErrStale) {
		return fmt.Errorf("%w. Plan again to see what has changed", err)
	}
	return err
}

func (d *declaration[T]) write(ctx context.Context, w store.Workspace, config tfsdk.Config, plan tfsdk.Plan, state *tfsdk.State, diags *diag.Diagnostics, save func(T) (int, error)) {
	summary := fmt.Sprintf("Cannot write the %s", d.kind())
	value, err := decode[T](config.Raw) // the plan lacks the write-only values
	if d.failed(diags, summary, err) {
		return
	}
	revision, err := save(value)
	if d.failed(diags, summary, err) {
		return
	}
	state.Raw, err = overlay(plan.Raw, identity{value.DeclaredName(), revision})
	if !d.failed(diags, summary, err) && d.written != nil {
		d.written(ctx, d.client, w, value, revision, diags)
	}
}

// prior opens the store for a declaration that is in the state. A store that
// is not there is an error: it must not read as "nothing declared".
func (d *declaration[T]) prior(ctx context.Context, state tfsdk.State, diags *diag.Diagnostics) (store.Workspace, identity, bool) {
	w, err := d.workspace(ctx)
	if errors.Is(err, store.ErrNoStore) {
		err = fmt.Errorf("%w. Check the address, and that a directory's volume is mounted. If the store is lost, restore its backup; without one, remove the agecask resources from the state (terraform state rm), apply, and run agecask adopt", err)
	}
	was, decodeErr := decode[identity](state.Raw)
	return w, was, !d.failed(diags, "Cannot open the store", errors.Join(err, decodeErr))
}

func (d *declaration[T]) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	summary := fmt.Sprintf("Cannot read the %s", d.kind())
	w, was, ok := d.prior(ctx, req.State, &resp.Diagnostics)
	if !ok {
		return
	}
	record, err := declared.Get[T](ctx, w, was.Name)
	if d.failed(&resp.Diagnostics, summary, err) {
		return
	}
	stored, exists := record.Current()
	if !exists {
		resp.State.RemoveResource(ctx)
		return
	}
	if stored, err = declared.Unsealed(stored); d.failed(&resp.Diagnostics, summary, err) {
		return
	}
	// The state stays as typed while it says the same, as "" and null do.
	state := req.State.Raw
	if known, err := decode[T](state); err != nil || !sameJSON(known, stored) {
		if state, err = encode(stored, state.Type()); d.failed(&resp.Diagnostics, summary, err) {
			return
		}
	}
	resp.State.Raw, err = overlay(state, identity{was.Name, record.Revision()})
	d.failed(&resp.Diagnostics, summary, err)
}

func (d *declaration[T]) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	w, was, ok := d.prior(ctx, req.State, &resp.Diagnostics)
	if !ok {
		return
	}
	before, err := decode[*T](req.State.Raw)
	if err == nil && d.rule != nil { // Terraform does not plan a deletion again when it applies it
		_, err = d.rule(ctx, w, before, nil)
	}
	if err == nil {
		err = hintIfStale(declared.Delete[T](ctx, w, was.Name, was.Revision, d.actor.Name))
	}
	d.failed(&resp.Diagnostics, fmt.Sprintf("Cannot delete the %s", d.kind()), err)
}

func (d *declaration[T]) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	resource.ImportStatePassthroughID(ctx, path.Root("name"), req, resp)
}

// awaitProbe is the written step of sources and destinations.
func awaitProbe[T spec.Declaration](ctx context.Context, c *client, w store.Workspace, value T, revision int, diags *diag.Diagnostics) {
	if c.WaitForProbe {
		ctx, cancel := context.WithTimeout(ctx, c.patience())
		defer cancel()
		c.failed(diags, "The probe did not pass", change.AwaitProbe(ctx, w, value.Kind(), value.DeclaredName(), revision))
	}
}
