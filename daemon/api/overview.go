package api

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func overviewRoutes() []route {
	return []route{
		answering(route{pattern: "GET /v1/openapi.json", id: "getDescription", summary: "This description", needs: token.Read},
			func(*call) (json.RawMessage, error) { return describe(allRoutes()) }),
		answering(route{pattern: "GET /v1/status", id: "getStatus", summary: "Show how every schedule and runner stands", needs: token.Read},
			func(c *call) (status.Report, error) { return status.Read(c.ctx, c.Workspace) }),
		answering(route{pattern: "GET /v1/audit", id: "listAudit", summary: "List the workspace's part of the trail as it is stored, newest first", needs: token.Read, query: paged(
			parameter{name: "type", description: "Only this type, such as `backup.completed`, or group, such as `restore`."},
			parameter{name: "actor", description: "Only this actor's."},
			parameter{name: "runner", description: "Only this runner's."},
			parameter{name: "artifact", description: "Only those about this backup."},
			parameter{name: "schedule", description: "Only those about this schedule."},
			parameter{name: "since", description: "Only from this RFC 3339 time on."},
			parameter{name: "until", description: "Only before this RFC 3339 time."},
		)}, listAudit),
	}
}

func (c *call) time(name string, into *time.Time) (err error) {
	if text := c.query.Get(name); text != "" {
		*into, err = spec.ParseTime(text)
	}
	return invalid(err)
}

func listAudit(c *call) (p apistore.Page[audit.Record], err error) {
	get := c.query.Get
	q := audit.Query{Type: get("type"), Actor: get("actor"), Runner: get("runner"), Artifact: get("artifact"), Schedule: get("schedule")}
	q.Limit, err = c.limit()
	if err := errors.Join(err, invalid(q.Cursor.Set(c.cursor())), c.time("since", &q.Since), c.time("until", &q.Until)); err != nil {
		return p, err
	}
	records, next, err := audit.Log(c.ctx, c.Workspace, q)
	p.Items, p.Next = records, next.String()
	return p, err
}
