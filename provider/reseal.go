package provider

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// plannedRunners lets a key's rotation and the reseals that it needs share one
// plan: Terraform plans a runner before whatever refers to it.
type plannedRunners struct{ byName sync.Map }

func (p *plannedRunners) note(d spec.Declaration) {
	if runner, ok := d.(spec.Runner); ok {
		p.byName.Store(runner.Name, runner)
	}
}

func (p *plannedRunners) find(name string) (spec.Runner, bool) {
	stored, _ := p.byName.Load(name)
	runner, ok := stored.(spec.Runner)
	return runner, ok
}

// planReseal turns a plan without changes into an update, which seals anew.
func (d *declaration[T]) planReseal(ctx context.Context, value T, resp *resource.ModifyPlanResponse) {
	if !slices.ContainsFunc(spec.Secrets(value), func(s spec.PlacedSecret) bool { return len(s.Runners) > 0 }) {
		return
	}
	w, err := d.workspace(ctx)
	stale := false
	if err == nil {
		stale, err = declared.NeedsReseal[T](ctx, w, value.DeclaredName(), d.planned.find)
	}
	if d.failed(&resp.Diagnostics, "Cannot plan", err) || !stale {
		return
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("revision"), types.Int64Unknown())...)
	resp.Diagnostics.AddWarning("A secret is sealed anew", fmt.Sprintf("A runner's key has changed, so the value_wo of %s %q is sent again.", d.kind(), value.DeclaredName()))
}
