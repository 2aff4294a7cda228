package web

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// listing is a page of artifacts.
type listing struct {
	Rows  []catalog.Summary
	Pager pager
	// Verdicts holds retention's, by artifact, on a schedule's own page.
	Verdicts map[string][]verdict
	// Skipped are the records that cannot be read.
	Skipped []error
}

// list also returns the artifacts from the newest up to the end of the page.
func (v *visit) list(selector spec.Selector) (l listing, newest []catalog.Artifact, err error) {
	number, err := v.pageNumber()
	if err != nil {
		return l, nil, err
	}
	artifacts, err := catalog.Open(v.request.Context(), v.Workspace)
	if err != nil {
		return l, nil, err
	}
	for a, err := range artifacts.All(v.request.Context(), selector) {
		if err = cmp.Or(err, v.request.Context().Err()); err != nil {
			return l, nil, err
		}
		if newest = append(newest, a); len(newest) > number*pageSize {
			break
		}
	}
	var page []catalog.Artifact
	page, l.Pager = v.cut(newest, number)
	for _, a := range page {
		l.Rows = append(l.Rows, a.Summary())
	}
	l.Skipped = artifacts.Skipped
	return l, newest, nil
}

type backupsPage struct {
	Source, Before string
	List           listing
}

func (v *visit) backups() (err error) {
	page := backupsPage{Source: v.request.FormValue("source"), Before: v.request.FormValue("before")}
	selector := spec.Selector{Source: page.Source}
	if page.Before != "" {
		selector.Before = page.Before + "T00:00:00Z"
	}
	if err := (spec.Listing{Selector: selector}).Validate().Err(); err != nil {
		return refusal{http.StatusBadRequest, err}
	}
	if page.List, _, err = v.list(selector); err != nil {
		return err
	}
	return v.render(view[backupsPage]{Template: "backups", Title: "Backups", Section: "backups", Page: page})
}

type backupPage struct {
	catalog.Artifact
	Restore restoreForm
}

// restoreForm turns a person's choices into a module, and shows what its review would say now.
type restoreForm struct {
	RequestID, Target, Into string
	Targets                 []string
	// Mistake is set in place of Module and Review.
	Mistake error
	Module  string
	Review  review.Review
}

// id is the run or artifact that the path names.
func (v *visit) id() (string, error) {
	id := v.request.PathValue("id")
	if err := spec.CheckID(id); err != nil {
		return "", refusal{http.StatusNotFound, err}
	}
	return id, nil
}

func (v *visit) backup() error {
	id, err := v.id()
	if err != nil {
		return err
	}
	artifacts, err := catalog.Open(v.request.Context(), v.Workspace)
	if err != nil {
		return err
	}
	var page backupPage
	if page.Artifact, err = artifacts.Get(v.request.Context(), id); err != nil {
		return err
	}
	if page.Restore, err = v.restoreForm(page.Artifact); err != nil {
		return err
	}
	return v.render(view[backupPage]{Template: "backup", Title: "Backup " + id, Section: "backups", Page: page})
}

func (v *visit) restoreForm(a catalog.Artifact) (f restoreForm, err error) {
	ctx, form := v.request.Context(), v.request.FormValue
	f.RequestID = cmp.Or(form("request_id"), "restore-"+store.NewID(time.Now()))
	f.Target, f.Into = cmp.Or(form("target"), a.Facts.Source), form("into")
	sources, err := declared.All[spec.Source](ctx, v.Workspace)
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return f, err
	}
	for source := range sources.Current() {
		if source.Settings().Engine() == a.Facts.Engine {
			f.Targets = append(f.Targets, source.Name)
		}
	}
	wish := spec.Restore{Artifact: a.ID, Target: f.Target, Into: f.Into}
	f.Module, f.Mistake = restoreModule(v.Workspace.Name, f.RequestID, wish)
	if f.Module != "" && v.Token.Allow(token.Restore) == nil {
		f.Review, err = v.Review(ctx, wish)
		return f, err
	}
	return f, nil
}
