package api

import (
	"cmp"
	"net/http"
	"reflect"
	"strconv"

	"github.com/agecask/terraform-provider-agecask/daemon/server"
	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

type backupWish struct {
	Schedule string `json:"schedule"`
}

type holdWish struct {
	Reason string `json:"reason"`
}

// octets is an answer that is not JSON.
type octets []byte

func backupRoutes() []route {
	// about is a request for a run about one backup.
	about := func(kind queue.Kind, r route) route {
		r.needs, r.status = access.ActionOf(kind), http.StatusAccepted
		return answering(r, func(c *call) (queue.Run, error) { return c.askAbout(queue.Request{Kind: kind}) })
	}
	return []route{
		answering(route{pattern: "GET /v1/backups", id: "listBackups", summary: "List backups, newest first", needs: token.Read, query: paged(
			parameter{name: "source", description: "Only those of this source."},
			parameter{name: "schedule", description: "Only those of this schedule."},
			parameter{name: "before", description: "Only those made before this RFC 3339 time."},
			parameter{name: "require", description: "Only those that were `read_back` or `restored`."},
			parameter{name: "all", form: "boolean", description: "Also those that are unproven or have no good copy."},
		)}, listBackups),
		taking(route{pattern: "POST /v1/backups", id: "createBackup", summary: "Ask for a backup now", needs: access.ActionOf(queue.Backup), status: http.StatusAccepted},
			func(c *call, wish backupWish) (queue.Run, error) {
				if err := spec.CheckName(wish.Schedule); err != nil {
					return queue.Run{}, invalidf("schedule: %w", err)
				}
				return c.ask(queue.Request{Kind: queue.Backup, Schedule: wish.Schedule})
			}),
		answering(route{pattern: "GET /v1/backups/{id}", id: "getBackup", summary: "Show a backup", needs: token.Read}, getBackup),
		{
			pattern: "GET /v1/backups/{id}/download", id: "downloadBackup", summary: "Download the encrypted object; on a wrong hash the answer ends short",
			needs: token.Download, status: http.StatusOK, answer: reflect.TypeFor[octets](), serve: download,
			query: []parameter{
				{name: "offset", form: "integer", description: "With `length`, only the part that starts here. A part is not hashed."},
				{name: "length", form: "integer", description: "The bytes of that part."},
			},
		},
		about(queue.Verify, route{pattern: "POST /v1/backups/{id}/verify", id: "verifyBackup", summary: "Have its runner check the proof and hash every copy"}),
		about(queue.Accept, route{pattern: "POST /v1/backups/{id}/accept", id: "acceptBackup", summary: "Take a suspect backup's size as right"}),
		about(queue.Delete, route{pattern: "DELETE /v1/backups/{id}", id: "deleteBackup", summary: "Delete every copy"}),
		taking(route{pattern: "PUT /v1/backups/{id}/hold", id: "holdBackup", summary: "Keep it from deletion", needs: access.ActionOf(queue.Hold), status: http.StatusAccepted},
			func(c *call, wish holdWish) (queue.Run, error) {
				if wish.Reason == "" {
					return queue.Run{}, invalidf("reason: a value is required")
				}
				return c.askAbout(queue.Request{Kind: queue.Hold, Reason: wish.Reason})
			}),
		about(queue.Release, route{pattern: "DELETE /v1/backups/{id}/hold", id: "releaseBackup", summary: "End a hold that was not declared"}),
	}
}

func (c *call) id() (string, error) {
	id := c.request.PathValue("id")
	return id, invalid(spec.CheckID(id))
}

func (c *call) askAbout(r queue.Request) (_ queue.Run, err error) {
	if r.Artifact, err = c.id(); err != nil {
		return queue.Run{}, err
	}
	return c.ask(r)
}

func listBackups(c *call) (p apistore.Page[catalog.Summary], err error) {
	selector := spec.Selector{Source: c.query.Get("source"), Schedule: c.query.Get("schedule"), Before: c.query.Get("before"), Require: spec.Requirement(c.query.Get("require"))}
	all, err := strconv.ParseBool(cmp.Or(c.query.Get("all"), "false"))
	if err != nil {
		return p, invalidf("all must be true or false")
	}
	cursor, err := catalog.ParseCursor(c.cursor())
	if err := cmp.Or(err, spec.Listing{Selector: selector}.Validate().Err()); err != nil {
		return p, invalid(err)
	}
	artifacts, err := catalog.Open(c.ctx, c.Workspace)
	if err != nil {
		return p, err
	}
	p, err = c.page(artifacts.After(c.ctx, selector, cursor), func(a catalog.Artifact) (catalog.Summary, string, bool) {
		return a.Summary(), a.Cursor().String(), all || a.Listed()
	})
	for _, skipped := range artifacts.Skipped {
		p.Skipped = append(p.Skipped, skipped.Error())
	}
	return p, err
}

func getBackup(c *call) (catalog.Summary, error) {
	id, err := c.id()
	if err != nil {
		return catalog.Summary{}, err
	}
	artifacts, err := catalog.Open(c.ctx, c.Workspace)
	if err != nil {
		return catalog.Summary{}, err
	}
	a, err := artifacts.Judged(c.ctx, id)
	return a.Summary(), err
}

func download(c *call) error {
	id, err := c.id()
	if err != nil {
		return err
	}
	offset, offsetErr := strconv.ParseInt(c.query.Get("offset"), 10, 64)
	length, lengthErr := strconv.ParseInt(c.query.Get("length"), 10, 64)
	isPart := len(c.query) > 0
	if isPart && (offsetErr != nil || lengthErr != nil) {
		return invalidf("offset and length are numbers of bytes, and go together")
	}
	return c.Download(c.ctx, id, func(d access.Download) error {
		if isPart {
			if err := d.Narrow(offset, length); err != nil {
				return invalid(err)
			}
		}
		server.SendBackup(c.writer, c.request, d, c.gate.Log)
		return nil
	})
}
