package api

import (
	"net/http"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func runRoutes() []route {
	// named is a request for a run about one declaration.
	named := func(r route, request func(name string) queue.Request) route {
		r.needs, r.status = access.ActionOf(request("").Kind), http.StatusAccepted
		return answering(r, func(c *call) (queue.Run, error) {
			name, err := c.name()
			if err != nil {
				return queue.Run{}, err
			}
			return c.ask(request(name))
		})
	}
	return []route{
		answering(route{pattern: "GET /v1/runs", id: "listRuns", summary: "List runs and waiting requests, newest id first", needs: token.Read, query: paged(
			parameter{name: "schedule", description: "Only those of this schedule."},
		)}, listRuns),
		answering(route{pattern: "GET /v1/runs/{id}", id: "getRun", summary: "Show a run", needs: token.Read, query: []parameter{waitParameter}},
			func(c *call) (queue.Run, error) { return c.awaited(c.run) }),
		answering(route{pattern: "POST /v1/runs/{id}/cancel", id: "cancelRun", summary: "Stop a run, waiting or under way", needs: token.Run, status: http.StatusAccepted},
			func(c *call) (queue.Run, error) {
				run, err := c.run()
				if err == nil {
					err = c.Cancel(c.ctx, run.ID)
				}
				return run, err
			}),
		named(route{pattern: "POST /v1/destinations/{name}/test", id: "testDestination", summary: "Have a runner write, read and delete an object; the run fails if that does"},
			func(name string) queue.Request { return queue.Request{Kind: queue.Check, Destination: name} }),
		named(route{pattern: "POST /v1/drills/{name}/run", id: "runDrill", summary: "Ask for a drill now"},
			func(name string) queue.Request { return queue.Request{Kind: queue.Drill, Drill: name} }),
		named(route{pattern: "POST /v1/schedules/{name}/prune", id: "pruneSchedule", summary: "Apply a schedule's retention now"},
			func(name string) queue.Request { return queue.Request{Kind: queue.Prune, Schedule: name} }),
	}
}

func (c *call) ask(r queue.Request) (queue.Run, error) {
	r, err := c.Submit(c.ctx, r)
	if err == nil {
		c.writer.Header().Set("Location", "/v1/runs/"+r.ID)
	}
	return queue.Run{Request: r, Manual: true, Status: queue.Queued}, err
}

func (c *call) run() (queue.Run, error) {
	id, err := c.id()
	if err != nil {
		return queue.Run{}, err
	}
	return queue.FindRun(c.ctx, c.Workspace, id)
}

func listRuns(c *call) (apistore.Page[queue.Run], error) {
	if c.cursor() != "" && spec.CheckID(c.cursor()) != nil {
		return apistore.Page[queue.Run]{}, invalidf("this is not a cursor of the list of runs")
	}
	schedule := c.query.Get("schedule")
	return c.page(queue.History(c.ctx, c.Workspace, c.cursor()), func(run queue.Run) (queue.Run, string, bool) {
		return run, run.ID, schedule == "" || run.Schedule == schedule
	})
}
