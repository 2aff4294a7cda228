package provider

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

type databases struct{ dataClient }

func newDatabases() datasource.DataSource { return &databases{} }

type databasesConfig struct {
	Source string `json:"source"`
}

func (*databases) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_databases"
}

func (*databases) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The databases on a source's server, as its runner last listed them: at each change, hourly, and for `agecask check`. " +
			"Using them in `for_each` takes two applies. The first declares the source, and finds none; once a daemon has probed it, the second sees them.",
		Attributes: dataAttributes{
			"source": schema.StringAttribute{Required: true, MarkdownDescription: "The name of a source. Write it out: a reference would put the data source off until the apply, which `for_each` refuses."},
			"names":  schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "Without the server's own databases and drills' scratch. While the server cannot be reached, the last list stands."},
			"known":  resultFlag("Whether the runner has listed them yet."),
		},
	}
}

func (d *databases) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	config, configErr := decode[databasesConfig](req.Config.Raw)
	found := status.Databases{Names: []string{}}
	w, err := d.workspace(ctx)
	if err == nil {
		found, err = status.DatabasesOf(ctx, w, config.Source)
	}
	if err == nil || errors.Is(err, store.ErrNoStore) { // as in the plan of the first apply
		resp.State.Raw, err = overlay(req.Config.Raw, found)
	}
	d.failed(&resp.Diagnostics, "Cannot list the databases", errors.Join(configErr, err))
}
