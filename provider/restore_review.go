package provider

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

type restoreReview struct{ dataClient }

func newRestoreReview() datasource.DataSource { return &restoreReview{} }

func (*restoreReview) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_restore_review"
}

func (*restoreReview) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	chosen := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, Computed: true, MarkdownDescription: description}
	}
	option := func(description string) schema.Attribute {
		return schema.BoolAttribute{Optional: true, MarkdownDescription: description}
	}
	entries := func(description string) schema.Attribute {
		return schema.ListAttribute{Optional: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Reviews a restore when you plan, and pins it in a token for `agecask_restore`. It changes nothing. Give it literal names: a reference to a resource that changes would put it off until the apply.",
		Attributes: withSelector(dataAttributes{
			"artifact":         chosen("The id of the backup. Left out, it is the latest of `source` or `schedule`."),
			"target":           schema.StringAttribute{Required: true, MarkdownDescription: "A declared source of the same engine. Its runner does the work, with its settings."},
			"into":             chosen("A database name or absolute path that does not exist yet. With `swap`, it is where the old data is kept. Left out, it is generated."),
			"valid_for":        dataText("How long the review can be applied, up to `7d`. Defaults to `10m`."),
			"only":             entries("Restore only these paths, relative to the source's, or these tables."),
			"swap":             option("For files and SQLite: put the restored data at the target's own path, and keep the old data as `into`."),
			"keep_owners":      option("For PostgreSQL: restore owners and privileges. For MySQL: keep the definers."),
			"jobs":             schema.Int64Attribute{Optional: true, MarkdownDescription: "For PostgreSQL: load over this many connections, up to 64. More than one is not one transaction, and stages the dump unencrypted."},
			"recipients":       entries("Public keys that the backup must be encrypted to."),
			"signers":          entries("Runner keys, one of which must have signed the backup. It only narrows."),
			"allow_unverified": option("Override missing proof. It needs `recipients`, and never overrides proof that disagrees."),
			"allow_unaudited":  option("With `allow_unverified`: go on even if the audit trail cannot be written."),
			"token":            resultText("The review, for `agecask_restore`. It is always set."),
			"restorable":       resultFlag("Whether the restore can be applied."),
			"reason":           resultText("Why it cannot, or empty."),
			"expires_at":       resultText("When the review ends."),
			"warnings":         schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "What a reviewer should know."},
		}),
	}
}

func (*restoreReview) ValidateConfig(_ context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	validate[spec.Restore](&resp.Diagnostics, req.Config.Raw)
}

type reviewResult struct {
	Artifact   string   `json:"artifact,omitzero"`
	Into       string   `json:"into,omitzero"`
	Token      string   `json:"token"`
	Restorable bool     `json:"restorable"`
	Reason     string   `json:"reason"`
	ExpiresAt  string   `json:"expires_at"`
	Warnings   []string `json:"warnings"`
}

func (d *restoreReview) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	const summary = "Cannot review the restore"
	wish, err := decode[spec.Restore](req.Config.Raw)
	if d.failed(&resp.Diagnostics, summary, err) {
		return
	}
	var r review.Review
	w, err := d.workspace(ctx)
	if errors.Is(err, store.ErrNoStore) {
		r, err = review.Refused(wish, d.actor, err), nil
	} else if err == nil {
		r, err = review.Make(ctx, w, wish, d.actor)
	}
	token, tokenErr := r.Token()
	if d.failed(&resp.Diagnostics, summary, errors.Join(err, tokenErr)) {
		return
	}
	resp.State.Raw, err = overlay(req.Config.Raw, reviewResult{r.Artifact.ID, r.Options.Into, token, r.Refusal == "", r.Refusal, timestamp(r.ExpiresAt), orEmpty(r.Warnings)})
	d.failed(&resp.Diagnostics, summary, err)
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// orEmpty keeps a list that has no entries from being null, which length() refuses.
func orEmpty(list []string) []string { return append([]string{}, list...) }
