package provider

import (
	"context"
	"errors"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

type dataAttributes = map[string]schema.Attribute

func dataText(description string) schema.Attribute {
	return schema.StringAttribute{Optional: true, MarkdownDescription: description}
}

func resultText(description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

func resultFlag(description string) schema.Attribute {
	return schema.BoolAttribute{Computed: true, MarkdownDescription: description}
}

func withSelector(more dataAttributes) dataAttributes {
	all := dataAttributes{
		"source":   dataText("Only the backups of this source."),
		"schedule": dataText("Only the backups of this schedule."),
		"before":   dataText("Only those made before this RFC 3339 time."),
		"require":  dataText("`read_back`: only those whose stored bytes were hashed again. `restored`: only those that have been restored whole."),
	}
	maps.Copy(all, more)
	return all
}

type artifacts struct{ dataClient }

func newArtifacts() datasource.DataSource { return &artifacts{} }

func (*artifacts) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_artifacts"
}

func (*artifacts) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	artifact := dataAttributes{
		"id":           resultText("A UTC time and 16 random hex digits."),
		"schedule":     resultText("The schedule that made it."),
		"source":       resultText("The source that it is of."),
		"engine":       resultText("The source's engine."),
		"created_at":   resultText("When the backup started."),
		"size":         schema.Int64Attribute{Computed: true, MarkdownDescription: "The bytes of the stored object."},
		"data_size":    schema.Int64Attribute{Computed: true, MarkdownDescription: "The bytes of the files or dump in it."},
		"sha256":       resultText("The hash of the stored object."),
		"direct":       resultFlag("Whether its data is a server's own files, which agecask neither encrypted nor hashed. It is then never proven, and never `latest`."),
		"manual":       resultFlag("Whether a person asked for it."),
		"held":         resultFlag("Whether it is on hold."),
		"proven":       resultFlag("Whether its signature and the audit trail prove who made it."),
		"suspect":      resultFlag("Whether it shrank too much, or is dated in the future."),
		"problem":      resultText("Why it is suspect."),
		"read_back_at": resultText("When a copy was last hashed again."),
		"restored_at":  resultText("When it was last restored whole."),
		"copies": schema.ListNestedAttribute{Computed: true, MarkdownDescription: "Where it is.", NestedObject: schema.NestedAttributeObject{Attributes: dataAttributes{
			"destination": resultText("The destination's name."),
			"key":         resultText("The object's key below the destination's path or prefix."),
			"status":      resultText("`good`, `pending`, `damaged`, `missing`, `deleting` or `forgotten`."),
		}}},
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "The proven backups that have a good copy. The provider checks their signatures itself. Having none is not an error.",
		Attributes: withSelector(dataAttributes{
			"limit":     schema.Int64Attribute{Optional: true, MarkdownDescription: "The most backups to list. Defaults to 100."},
			"artifacts": schema.ListNestedAttribute{Computed: true, MarkdownDescription: "Newest first.", NestedObject: schema.NestedAttributeObject{Attributes: artifact}},
			"latest":    schema.SingleNestedAttribute{Computed: true, MarkdownDescription: "The newest that is not suspect, or null.", Attributes: artifact},
		}),
	}
}

func (*artifacts) ValidateConfig(_ context.Context, req datasource.ValidateConfigRequest, resp *datasource.ValidateConfigResponse) {
	validate[spec.Listing](&resp.Diagnostics, req.Config.Raw)
}

func (d *artifacts) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	listing, err := decode[spec.Listing](req.Config.Raw)
	page := catalog.Page{}
	if err == nil {
		page, err = d.list(ctx, listing, &resp.Diagnostics)
	}
	if err == nil {
		resp.State.Raw, err = overlay(req.Config.Raw, page)
	}
	d.failed(&resp.Diagnostics, "Cannot list the backups", err)
}

func (d *artifacts) list(ctx context.Context, listing spec.Listing, diags *diag.Diagnostics) (catalog.Page, error) {
	w, err := d.workspace(ctx)
	if errors.Is(err, store.ErrNoStore) { // as in the plan of the first apply
		return catalog.Page{Artifacts: []catalog.Summary{}}, nil
	}
	if err != nil {
		return catalog.Page{}, err
	}
	c, err := catalog.Open(ctx, w)
	if err != nil {
		return catalog.Page{}, err
	}
	page, err := catalog.Paginate(c.All(ctx, listing.Selector), listing.Count(), false)
	for _, skipped := range c.Skipped {
		diags.AddWarning("A record was passed over", sentence(skipped))
	}
	return page, err
}
