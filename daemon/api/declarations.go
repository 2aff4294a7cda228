package api

import (
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/kinds"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// written is the outcome of a change to a declaration.
type written struct {
	Revision int      `json:"revision"`
	Warnings []string `json:"warnings,omitempty" jsonschema:"What the change costs, as a plan would say."`
}

func declarationRoutes() (routes []route) {
	for _, kind := range kinds.All {
		routes = append(routes, routesOf(kind)...)
	}
	return routes
}

func routesOf(kind kinds.Kind) []route {
	name := string(kind.Zero().Kind())
	all, title := "/v1/"+name+"s", strings.ToUpper(name[:1])+name[1:]
	one, needs, body := all+"/{name}", access.ActionOfDeclaring(kind), reflect.TypeOf(kind.Zero())
	revision := []parameter{{name: "revision", form: "integer", required: true, description: "The revision that this change is against."}}
	change := func(c *call) (written, error) { return c.change(kind) }
	routes := []route{
		answering(route{pattern: "GET " + all, id: "list" + title + "s", summary: "List " + name + "s by name", needs: token.Read, query: paged()},
			func(c *call) (apistore.Page[kinds.Current], error) {
				list, err := kind.List(c.ctx, c.Workspace)
				return c.pageByName(list, err, func(d kinds.Current) string { return d.Spec.DeclaredName() })
			}),
		answering(route{pattern: "GET " + one, id: "get" + title, summary: "Show a " + name, needs: token.Read}, func(c *call) (kinds.Current, error) {
			name, err := c.name()
			if err != nil {
				return kinds.Current{}, err
			}
			return kind.Get(c.ctx, c.Workspace, name)
		}),
		answering(route{pattern: "POST " + all, id: "create" + title, summary: "Declare a " + name, needs: needs, body: body, status: http.StatusCreated}, change),
		answering(route{pattern: "PUT " + one, id: "update" + title, summary: "Replace a " + name, needs: needs, body: body, query: revision}, change),
		answering(route{pattern: "DELETE " + one, id: "delete" + title, summary: "Delete a " + name + " that nothing refers to", needs: needs, query: revision}, change),
	}
	for i := range routes {
		routes[i].declaration = body
	}
	return routes
}

func (c *call) name() (string, error) {
	name := c.request.PathValue("name")
	return name, invalid(spec.CheckName(name))
}

func (c *call) change(kind kinds.Kind) (out written, err error) {
	var change kinds.Write
	if c.request.Method != http.MethodDelete {
		if change.Spec, err = kind.New(c.decode); err != nil {
			return out, err
		}
		if err := change.Spec.Validate().Err(); err != nil {
			return out, invalid(err)
		}
		change.Name = change.Spec.DeclaredName()
	}
	if c.request.Method != http.MethodPost {
		if change.Name, err = c.name(); err != nil {
			return out, err
		}
		if change.Expected, err = strconv.Atoi(c.query.Get("revision")); err != nil || change.Expected < 1 {
			return out, invalidf("revision must be the number that the %s has now", kind.Zero().Kind())
		}
	}
	out.Revision, out.Warnings, err = c.Declare(c.ctx, kind, change)
	return out, err
}
