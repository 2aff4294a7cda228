package provider

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

type statusSource struct{ dataClient }

func newStatus() datasource.DataSource { return &statusSource{} }

type statusQuery struct {
	Schedule string `json:"schedule"`
}

type shownStatus struct {
	Healthy   bool            `json:"healthy"`
	Problems  []string        `json:"problems"`
	Notices   []string        `json:"notices"`
	Schedules []shownSchedule `json:"schedules"`
	Drills    []shownDrill    `json:"drills"`
	Runners   []status.Runner `json:"runners"`
}

type shownDrill struct {
	Name     string       `json:"name"`
	State    status.State `json:"state"`
	Problem  string       `json:"problem,omitzero"`
	PassedAt *time.Time   `json:"passed_at"`
}

type shownSchedule struct {
	Name         string               `json:"name"`
	State        status.State         `json:"state"`
	Healthy      bool                 `json:"healthy"`
	Problem      string               `json:"problem,omitzero"`
	Latest       string               `json:"latest,omitzero"`
	NextDue      *time.Time           `json:"next_due"`
	Destinations []status.Destination `json:"destinations"`
}

func (*statusSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_status"
}

func (*statusSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	texts := func(description string) schema.Attribute {
		return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	objects := func(description string, a dataAttributes) schema.Attribute {
		return schema.ListNestedAttribute{Computed: true, MarkdownDescription: description, NestedObject: schema.NestedAttributeObject{Attributes: a}}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "What `agecask status` shows, for a `check` block. A problem is a result, and not an error.",
		Attributes: dataAttributes{
			"schedule": dataText("Only this schedule, its drills and its runner. If it is not declared, that is a problem."),
			"healthy":  resultFlag("Whether `problems` is empty."),
			"problems": texts("What needs a person."),
			"notices":  texts("What may be worth a look."),
			"schedules": objects("In order of their names.", dataAttributes{
				"name":     resultText("The schedule's name."),
				"state":    resultText("`ok`, `waiting`, `paused` or `running`; or `overdue`, `damaged`, `suspect`, `failing` or `blocked`."),
				"healthy":  resultFlag("Whether the state is one of the first four."),
				"problem":  resultText("The cause of any other state."),
				"latest":   resultText("The id of its latest backup."),
				"next_due": resultText("When its next run is due."),
				"destinations": objects("How it stands on each destination.", dataAttributes{
					"name":       resultText("The destination's name."),
					"last_good":  resultText("When the newest good backup there was started."),
					"overdue_at": resultText("When it needs a newer one."),
					"overdue":    resultFlag("Whether that time has passed."),
				}),
			}),
			"drills": objects("In order of their names.", dataAttributes{
				"name":      resultText("The drill's name."),
				"state":     resultText("As for a schedule."),
				"problem":   resultText("The cause of a state that needs a person."),
				"passed_at": resultText("When it last succeeded."),
			}),
			"runners": objects("In order of their names.", dataAttributes{
				"name":    resultText("The runner's name."),
				"hosts":   texts("The host of each running daemon."),
				"stopped": resultFlag("Whether its daemon has stopped. One that runs with `--once` never has."),
			}),
		},
	}
}

func (d *statusSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	query, err := decode[statusQuery](req.Config.Raw)
	var report status.Report
	if err == nil {
		report, err = d.report(ctx)
	}
	if query.Schedule != "" {
		report = report.Of(query.Schedule)
	}
	if err == nil {
		resp.State.Raw, err = overlay(req.Config.Raw, showStatus(report))
	}
	d.failed(&resp.Diagnostics, "Cannot read the status", err)
}

func (d *statusSource) report(ctx context.Context) (status.Report, error) {
	w, err := d.workspace(ctx)
	if errors.Is(err, store.ErrNoStore) { // an error would block the first apply, and a mistyped path must not pass
		return status.Report{Problems: []status.Problem{{Message: err.Error()}}}, nil
	}
	if err != nil {
		return status.Report{}, err
	}
	return status.Read(ctx, w)
}

func showStatus(r status.Report) shownStatus {
	shown := shownStatus{r.Healthy(), []string{}, append([]string{}, r.Notices...), []shownSchedule{}, []shownDrill{}, append([]status.Runner{}, r.Runners...)}
	for _, p := range r.Problems {
		shown.Problems = append(shown.Problems, p.String())
	}
	for _, s := range r.Schedules {
		one := shownSchedule{Name: s.Name, State: s.State, Healthy: !s.State.NeedsPerson(), Problem: s.Problem, NextDue: s.NextDue, Destinations: s.Destinations}
		if s.Latest != nil {
			one.Latest = s.Latest.ID
		}
		shown.Schedules = append(shown.Schedules, one)
	}
	for _, d := range r.Drills {
		one := shownDrill{Name: d.Name, State: d.State, Problem: d.Problem}
		if d.LastSuccess != nil {
			one.PassedAt = new(d.LastSuccess.FinishedAt.Truncate(time.Second))
		}
		shown.Drills = append(shown.Drills, one)
	}
	return shown
}
