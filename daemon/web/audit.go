package web

import (
	"errors"
	"net/http"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

type auditPage struct {
	Query   audit.Query
	Records []audit.Record
	Pager   pager
}

func (v *visit) audit() error {
	form := v.request.FormValue
	page := auditPage{Query: audit.Query{
		Type: form("type"), Actor: form("actor"), Schedule: form("schedule"), Artifact: form("artifact"),
		Before: digest.SHA256(form("before")), Limit: pageSize,
	}}
	if page.Query.Before != "" && !page.Query.Before.Valid() {
		return refusal{http.StatusBadRequest, errors.New("before takes the hash of a record")}
	}
	records, more, err := audit.Log(v.request.Context(), v.Workspace, page.Query)
	if err != nil {
		return err
	}
	if page.Records = records; more {
		page.Pager.Next = v.link("before", string(records[len(records)-1].Hash))
	}
	return render(v, view[auditPage]{Template: "audit", Title: "Audit trail", Section: "audit", Page: page})
}
