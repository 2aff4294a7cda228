package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
)

// planResume turns a plan without changes into an update, which makes this actor the author.
func (d *declaration[T]) planResume(ctx context.Context, name string, resp *resource.ModifyPlanResponse) {
	w, err := d.workspace(ctx)
	var suspended *declared.Suspended
	if err == nil {
		suspended, err = declared.SuspensionOf[T](ctx, w, name)
	}
	if d.failed(&resp.Diagnostics, "Cannot plan", err) || suspended == nil {
		return
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("revision"), types.Int64Unknown())...)
	resp.Diagnostics.AddWarning(fmt.Sprintf("The %s %q is suspended", d.kind(), name),
		fmt.Sprintf("It was last written by a token that is no longer trusted: %s. Applying this plan writes it again as %s, which resumes it.", suspended.Revocation, d.actor.Name))
}
