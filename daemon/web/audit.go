package web

import (
	"net/http"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
)

type auditPage struct {
	Query   audit.Query
	Records []audit.Record
	Pager   pager
}

func (v *visit) audit() error {
	form := v.request.FormValue
	page := auditPage{Query: audit.Query{
		Type: form("type"), Actor: form("actor"), Schedule: form("schedule"), Artifact: form("artifact"), Limit: pageSize,
	}}
	if err := page.Query.Cursor.Set(form("cursor")); err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	records, next, err := audit.Log(v.request.Context(), v.Workspace, page.Query)
	if err != nil {
		return err
	}
	if page.Records = records; next != nil {
		page.Pager.Next = v.link("cursor", next.String())
	}
	return v.render(view[auditPage]{Template: "audit", Title: "Audit trail", Section: "audit", Page: page})
}
