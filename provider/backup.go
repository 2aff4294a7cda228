package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// progressPause keeps a long backup from filling a CI log: Terraform prints a line for each report.
const progressPause = 10 * time.Second

func (agecask) Actions(context.Context) []func() action.Action {
	return []func() action.Action{func() action.Action { return &backupAction{} }}
}

type backupAction struct{ *client }

func (a *backupAction) Configure(_ context.Context, req action.ConfigureRequest, _ *action.ConfigureResponse) {
	a.client, _ = req.ProviderData.(*client)
}

func (*backupAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_backup"
}

func (*backupAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Makes a backup now, as before a migration, and fails unless it reaches every destination and is not suspect. " +
			"Retention never deletes it. It also fails when the runner has had no daemon for the provider's `wait_timeout`. Actions need Terraform 1.14; OpenTofu has none.",
		Attributes: map[string]schema.Attribute{
			"schedule": schema.StringAttribute{Required: true, MarkdownDescription: "The name of a schedule, which may be paused."},
			"timeout":  schema.StringAttribute{Optional: true, MarkdownDescription: "Cancel the backup and fail after this long. Left out, the schedule's own `timeout` is the limit."},
		},
	}
}

func (*backupAction) ValidateConfig(_ context.Context, req action.ValidateConfigRequest, resp *action.ValidateConfigResponse) {
	validate[spec.Backup](&resp.Diagnostics, req.Config.Raw)
}

func (a *backupAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	wish, err := decode[spec.Backup](req.Config.Raw)
	if err == nil {
		err = a.backUp(ctx, wish, func(message string) { resp.SendProgress(action.InvokeProgressEvent{Message: message}) })
	}
	a.failed(&resp.Diagnostics, "No backup to rely on", err)
}

func (a *backupAction) backUp(ctx context.Context, wish spec.Backup, say func(string)) error {
	w, err := a.workspace(ctx)
	if err != nil {
		return err
	}
	if wish.Timeout != "" {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, wish.Timeout.Or(0), fmt.Errorf("the timeout of %s has passed", wish.Timeout))
		defer cancel()
	}
	var phase string
	var saidAt time.Time
	run, err := change.BackUp(ctx, w, wish.Schedule, a.actor.Name, a.patience(), func(p queue.Progress) {
		if p.Phase != phase || time.Since(saidAt) >= progressPause {
			phase, saidAt = p.Phase, time.Now()
			say(describeProgress(p))
		}
	})
	if err == nil {
		say(fmt.Sprintf("made backup %s (%s)", run.Artifact, humanize.IBytes(uint64(run.Size))))
	}
	return err
}

func describeProgress(p queue.Progress) string {
	switch done := humanize.IBytes(uint64(p.Done)); {
	case p.Total > 0:
		return fmt.Sprintf("%s: %s of about %s", p.Phase, done, humanize.IBytes(uint64(p.Total)))
	case p.Done > 0:
		return p.Phase + ": " + done
	}
	return p.Phase
}
