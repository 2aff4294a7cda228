package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func newRunner() resource.Resource {
	return &declaration[spec.Runner]{
		description: "A name and a signing key, shared by any number of daemon processes. Its key history outlives it, so its backups stay restorable after a rotation or a destroy.",
		attributes: attributes{
			"public_key":  requiredText("The Ed25519 key from `agecask keygen runner`. Change it to rotate, then print the recovery kit again."),
			"key_overlap": text("How long after a rotation a daemon may still use the former key. Defaults to `7d`."),
		},
		blocks: blocks{"revoked_key": schema.ListNestedBlock{
			MarkdownDescription: "Withdraws trust from a stolen key. Removing the block undoes nothing.",
			NestedObject: schema.NestedBlockObject{Attributes: attributes{
				"public_key":          text("Required. The key that is revoked."),
				"last_trusted_record": text("The `hash` of the last audit record from before the theft, from `agecask audit log --json`. Backups recorded up to it stay proven. Left out, none does."),
			}},
		}},
		rule: change.Runner,
	}
}
