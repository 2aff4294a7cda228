package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func (*restore) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	shown := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: description}
	}
	shownNumber := func(description string) schema.Attribute {
		return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
	}
	shownFlag := func(description string) schema.Attribute {
		return schema.BoolAttribute{Computed: true, MarkdownDescription: description}
	}
	shownList := func(description string) schema.Attribute {
		return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	const asReviewed = "As given to the review."
	resp.Schema = schema.Schema{
		MarkdownDescription: "Runs a reviewed restore, at most once. The plan shows the whole review. Destroying it changes no data.",
		Attributes: attributes{
			"request_id": schema.StringAttribute{
				Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()},
				MarkdownDescription: "Your key for this one restore, such as a ticket number. Only a new one starts a new restore, also after a failure. It is the id to import by.",
			},
			"review":              schema.StringAttribute{Required: true, WriteOnly: true, MarkdownDescription: "The `token` of an `agecask_restore_review`."},
			"artifact":            shown("The id of the backup."),
			"artifact_age":        shown("How old it was at the review."),
			"artifact_covers":     shownList("What it holds."),
			"artifact_created_at": shown("When it was made."),
			"artifact_engine":     shown("Its engine."),
			"artifact_leaves_out": shownList("What it does not hold."),
			"artifact_schedule":   shown("The schedule that made it."),
			"artifact_sha256":     shown("The hash that the stored object must have."),
			"artifact_size":       shownNumber("The bytes of the stored object."),
			"artifact_source":     shown("The source that it is of."),
			"proven":              shownFlag("Whether it was proven at the review."),
			"target":              shown(asReviewed),
			"target_fingerprint":  shown("The server or path that the target must still be."),
			"target_location":     shown("The target's own path or database."),
			"target_revision":     shownNumber("The revision that the target must still have."),
			"target_runner":       shown("The runner that does the work."),
			"into":                shown("The new name; with `swap`, that of the old data."),
			"only":                shownList(asReviewed),
			"swap":                shownFlag(asReviewed),
			"keep_owners":         shownFlag(asReviewed),
			"jobs":                shownNumber(asReviewed),
			"recipients":          shownList(asReviewed),
			"signers":             shownList(asReviewed),
			"allow_unverified":    shownFlag(asReviewed),
			"allow_unaudited":     shownFlag(asReviewed),
			"actor":               shown("Who made the review."),
			"reviewed_at":         shown("When."),
			"expires_at":          shown("The restore must start before this."),
			"warnings":            shownList("What a reviewer should know."),
			"status":              shown("`succeeded`, once applied."),
			"started_at":          shown("When a runner claimed it."),
			"finished_at":         shown("When it ended."),
			"notes":               shownList("What the runner had to say."),
		},
		Blocks: blocks{"timeouts": timeouts.Block(ctx, timeouts.Opts{
			Create: true, CreateDescription: "How long the apply waits, such as `2h`. The restore goes on after it, and the next apply rejoins it. Defaults to `24h`.",
		})},
	}
}

// shownReview is a review as the plan shows it.
type shownReview struct {
	Artifact          string          `json:"artifact"`
	Age               string          `json:"artifact_age"`
	Covers            []string        `json:"artifact_covers"`
	CreatedAt         string          `json:"artifact_created_at"`
	Engine            spec.EngineName `json:"artifact_engine"`
	LeavesOut         []string        `json:"artifact_leaves_out"`
	Schedule          string          `json:"artifact_schedule"`
	SHA256            digest.SHA256   `json:"artifact_sha256"`
	Size              int64           `json:"artifact_size"`
	Source            string          `json:"artifact_source"`
	Proven            bool            `json:"proven"`
	Target            string          `json:"target"`
	TargetFingerprint string          `json:"target_fingerprint"`
	TargetLocation    string          `json:"target_location"`
	TargetRevision    int             `json:"target_revision"`
	TargetRunner      string          `json:"target_runner"`
	spec.RestoreOptions
	// These three stand in for the options' own, so that one that is not set is null and not left unknown.
	Only       []string `json:"only"`
	Recipients []string `json:"recipients"`
	Signers    []string `json:"signers"`
	Actor      string   `json:"actor"`
	ReviewedAt string   `json:"reviewed_at"`
	ExpiresAt  string   `json:"expires_at"`
	Warnings   []string `json:"warnings"`
}

func show(r review.Review) shownReview {
	a, t, o := r.Artifact, r.Target, r.Options
	return shownReview{
		Artifact: a.ID, Age: r.Age().String(), Covers: orEmpty(a.Covers), CreatedAt: timestamp(a.CreatedAt), Engine: a.Engine,
		LeavesOut: orEmpty(a.LeavesOut), Schedule: a.Schedule, SHA256: a.SHA256, Size: a.Size, Source: a.Source, Proven: r.Unverified == "",
		Target: t.Name, TargetFingerprint: t.Fingerprint, TargetLocation: t.Location, TargetRevision: t.Revision, TargetRunner: t.Runner,
		RestoreOptions: o, Only: o.Only, Recipients: o.Recipients, Signers: o.Signers,
		Actor: r.Actor.Name, ReviewedAt: timestamp(r.ReviewedAt), ExpiresAt: timestamp(r.ExpiresAt), Warnings: orEmpty(r.Warnings),
	}
}

// shownReceipt is a restore as the state keeps it.
type shownReceipt struct {
	shownReview
	Status     review.Status `json:"status"`
	StartedAt  string        `json:"started_at"`
	FinishedAt string        `json:"finished_at"`
	Notes      []string      `json:"notes"`
}

func showReceipt(r review.Receipt) shownReceipt {
	return shownReceipt{show(r.Review), r.Status, timestamp(r.StartedAt), timestamp(r.FinishedAt), orEmpty(r.Notes)}
}
