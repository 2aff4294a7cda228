// Package provider is the Terraform interface. It translates and presents, and decides nothing.
package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/stores"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

type agecask struct{}

// New returns the provider.
func New() provider.Provider { return agecask{} }

func (agecask) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "agecask", version.Number
}

type settings struct {
	Store        string        `json:"store"`
	Workspace    string        `json:"workspace"`
	Actor        string        `json:"actor"`
	WaitForProbe bool          `json:"wait_for_probe"`
	WaitTimeout  spec.Duration `json:"wait_timeout"`
}

func (agecask) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Declares encrypted backups, and reviews restores.",
		Attributes: map[string]schema.Attribute{
			"store":          text("What provider and daemon share: a directory, `s3://…` or `postgres://…`, which the first apply creates, or a daemon's `https://…` API, with its token in `AGECASK_TOKEN`. Defaults to `AGECASK_STORE`."),
			"workspace":      text("The workspace of the declarations. Defaults to `AGECASK_WORKSPACE`, or the token's, or `default`."),
			"actor":          text("Who is acting, for the audit trail. When it is set, a review can be applied only by the actor who made it. Defaults to `AGECASK_ACTOR`; without either, `user@host` is recorded and not enforced. With a token, the actor is always that token."),
			"wait_for_probe": schema.BoolAttribute{Optional: true, MarkdownDescription: "Have an apply wait until a daemon has probed each changed source and destination, and fail if the probe does."},
			"wait_timeout":   text("How long an apply waits for a probe or a hold. Defaults to `5m`."),
		},
	}
}

func (agecask) Configure(_ context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	c, err := newClient(req)
	if err != nil {
		resp.Diagnostics.AddError("Invalid provider configuration", sentence(err))
		return
	}
	resp.ResourceData, resp.DataSourceData, resp.ActionData = c, c, c
}

func (agecask) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{newRunner, newRecipient, newDestination, newSource, newSchedule, newDrill, newHold, newNotification, newRestore}
}

func (agecask) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{newArtifacts, newDatabases, newRestoreReview, newStatus}
}

func (agecask) Functions(context.Context) []func() function.Function {
	return []func() function.Function{newNextRuns}
}

// client is the configured provider.
type client struct {
	settings
	store   store.Store
	actor   review.Actor
	planned plannedRunners
	outage  outage

	mu        sync.Mutex
	connected store.Workspace
}

func newClient(req provider.ConfigureRequest) (_ *client, err error) {
	if !req.Config.Raw.IsFullyKnown() {
		return nil, errors.New("the provider's settings must be known when planning, so they cannot come from a resource that is still to be made")
	}
	c := &client{}
	if c.settings, err = decode[settings](req.Config.Raw); err != nil {
		return nil, err
	}
	if c.store, err = stores.Open(cmp.Or(c.Store, os.Getenv("AGECASK_STORE"))); err != nil {
		return nil, err
	}
	scope, _ := store.ScopeOf(c.store)
	c.Workspace = cmp.Or(c.Workspace, os.Getenv("AGECASK_WORKSPACE"), scope.Workspace, spec.DefaultWorkspace)
	if err := spec.CheckName(c.Workspace); err != nil {
		return nil, fmt.Errorf("workspace: %w", err)
	}
	c.WaitTimeout = cmp.Or(c.WaitTimeout, "5m")
	if _, err := c.WaitTimeout.Parse(); err != nil {
		return nil, fmt.Errorf("wait_timeout: %w", err)
	}
	c.actor = review.NewActor(cmp.Or(scope.Actor, c.Actor, os.Getenv("AGECASK_ACTOR")))
	return c, nil
}

func (c *client) patience() time.Duration { return c.WaitTimeout.Or(0) }

// workspace only reads. With store.ErrNoStore, the result still has its address.
func (c *client) workspace(ctx context.Context) (store.Workspace, error) {
	return c.open(ctx, store.Connect)
}

// establish creates the store if there is none.
func (c *client) establish(ctx context.Context) (store.Workspace, error) {
	return c.open(ctx, store.Establish)
}

func (c *client) open(ctx context.Context, open func(context.Context, store.Store, string) (store.Workspace, error)) (_ store.Workspace, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err = c.outage.err(); err == nil && c.connected.Installation == "" {
		c.connected, err = open(ctx, c.store, c.Workspace)
	}
	return c.connected, c.outage.heed(err)
}

// resourceClient gives a resource the configured provider.
type resourceClient struct{ *client }

func (r *resourceClient) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.client, _ = req.ProviderData.(*client)
}

// dataClient gives a data source the configured provider.
type dataClient struct{ *client }

func (d *dataClient) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.client, _ = req.ProviderData.(*client)
}
