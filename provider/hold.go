package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func newHold() resource.Resource {
	return &declaration[spec.Hold]{
		description: "Keeps one backup from retention and from `agecask delete`. The apply waits until a daemon has put it in force.",
		attributes: attributes{
			"artifact": requiredText("The id of the backup."),
			"reason":   text("Why it is held."),
		},
		rule: change.Hold,
		written: func(ctx context.Context, c *client, w store.Workspace, hold spec.Hold, _ int, diags *diag.Diagnostics) {
			ctx, cancel := context.WithTimeout(ctx, c.patience())
			defer cancel()
			c.failed(diags, "The hold is not in force", change.AwaitHold(ctx, w, hold))
		},
	}
}
