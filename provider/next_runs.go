package provider

import (
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const maxNextRuns = 1000

type nextRuns struct{}

func newNextRuns() function.Function { return nextRuns{} }

func (nextRuns) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "next_runs"
}

func (nextRuns) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{
		Summary:             "The next due times of a timing",
		MarkdownDescription: "Returns the due times after a moment, in UTC and without jitter, as the daemon works them out.",
		Parameters: []function.Parameter{
			function.StringParameter{Name: "timing", MarkdownDescription: "A value of `cron`, or of `every`, which counts from `after`."},
			function.StringParameter{Name: "timezone", MarkdownDescription: "An IANA zone, such as `UTC`."},
			function.StringParameter{Name: "after", MarkdownDescription: "An RFC 3339 time, such as `plantimestamp()`."},
			function.Int64Parameter{Name: "count", MarkdownDescription: "How many, up to 1000."},
		},
		Return: function.ListReturn{ElementType: types.StringType},
	}
}

func (nextRuns) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var timing spec.Timing
	var expression, after string
	var count int64
	if resp.Error = req.Arguments.Get(ctx, &expression, &timing.Timezone, &after, &count); resp.Error != nil {
		return
	}
	if strings.ContainsAny(expression, " \t") {
		timing.Cron = expression
	} else {
		timing.Every = spec.Duration(expression)
	}
	due, err := spec.ParseTime(after)
	if count < 0 || count > maxNextRuns {
		err = errors.Join(err, errors.New("count is not between 0 and 1000"))
	}
	if err = errors.Join(err, timing.Validate().Err()); err != nil {
		resp.Error = function.NewFuncError(err.Error())
		return
	}
	cadence, times := timing.Cadence(due, ""), []string{}
	for range count {
		due = cadence.Next(due)
		times = append(times, timestamp(due))
	}
	resp.Error = resp.Result.Set(ctx, times)
}
