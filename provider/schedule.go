package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func newSchedule() resource.Resource {
	tier := func(period string) schema.Attribute {
		return integer("Keep the newest backup of each of the last so many " + period + " that have one.")
	}
	return &declaration[spec.Schedule]{
		description: "What is backed up, where to, for whom and when. Destroying it leaves its backups listed and restorable.",
		attributes: withTiming(attributes{
			"source":            requiredText("The name of a source."),
			"destinations":      requiredList("The names of 1 to 16 destinations. Each gets a copy of one dump."),
			"recipients":        requiredList("1 to 100 public keys, each declared as an `agecask_recipient`. Post-quantum keys cannot be mixed with others."),
			"paused":            flag("Run only when asked by `agecask backup`."),
			"run_on_create":     flag("Make the first backup at once. Defaults to `true`."),
			"max_age":           text("The schedule is overdue when its newest good backup on a destination is older than this. The default follows from the timing."),
			"compression_level": integer("The gzip level, 0 to 9. Defaults to 1."),
			"bandwidth_limit":   text("The most bytes a second that a run uploads to each destination, such as `20MiB`."),
			"max_size":          text("Fail a backup whose stored size passes this, such as `500GB`."),
			"shrink_limit":      schema.Float64Attribute{Optional: true, MarkdownDescription: "A backup with less than this share of the last accepted one's data is suspect. Defaults to 0.5."},
		}),
		blocks: blocks{"retention": block("Which backups stay: those that any rule keeps. Left out, everything is kept.", attributes{
			"last":    integer("Keep the newest so many."),
			"hourly":  tier("hours"),
			"daily":   tier("days"),
			"weekly":  tier("ISO weeks"),
			"monthly": tier("months"),
			"yearly":  tier("years"),
			"within":  text("Keep all that are at most this much older than the newest, such as `30d`."),
		}, nil)},
		advice: spec.Schedule.Advice,
		rule:   change.Schedule,
		written: func(ctx context.Context, _ *client, w store.Workspace, s spec.Schedule, _ int, diags *diag.Diagnostics) {
			// Only a warning: without a reference between them, Terraform may be about to create the recipient.
			if err := declared.CheckRecipients(ctx, w, s); err != nil {
				diags.AddWarning("The schedule cannot run yet", sentence(err))
			}
		},
	}
}

// withTiming adds what schedules and drills have in common.
func withTiming(own attributes) attributes {
	maps.Copy(own, attributes{
		"every":    text("An interval from `1s` to `366d`. Set this or `cron`."),
		"cron":     text("Five fields: minute, hour, day of month, month, day of week."),
		"timezone": text("The IANA zone of `cron`, and of a schedule's retention days and weeks. Defaults to `UTC`."),
		"jitter":   text("Delay every run by one fixed amount below this, which differs between schedules."),
		"timeout":  text("How long one run may take. Defaults to `24h`."),
	})
	return own
}
