package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func newDrill() resource.Resource {
	return &declaration[spec.Drill]{
		description: "Proves that a schedule's backups restore: loads one under a scratch name, counts and checks its rows, and removes it again. Success sets the backup's `restored_at`.",
		attributes: withTiming(attributes{
			"schedule":      requiredText("The name of the schedule whose backups are drilled."),
			"target":        requiredText("The name of a source of the same engine. Its runner does the work, in a process that holds a matching identity. Its own data is never touched."),
			"pick":          text("`latest`, the default, or `random`."),
			"paused":        flag("Run only when asked by `agecask drill`."),
			"run_on_create": flag("Run as soon as there is a backup. Defaults to `true`."),
		}),
		blocks: blocks{"check": schema.ListNestedBlock{
			MarkdownDescription: "A read-only query that the restored database must answer as expected. Its answer is the first column of the first row.",
			NestedObject: schema.NestedBlockObject{Attributes: attributes{
				"name":   text("Required. What a failure calls it."),
				"query":  text("Required. One statement."),
				"expect": text("The answer, as text. Left out, it must be true or a number above zero."),
			}},
		}},
	}
}
