package web

import (
	"cmp"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/status"
)

// fewLines is how many problems and notices show until all are asked for.
const fewLines = 8

type overviewPage struct {
	status.Report
	// The report's lists are cut short, and these count them whole.
	Total, ProblemCount, NoticeCount int
	Pager                            pager
}

func urgency(s status.Schedule) int {
	if s.State.NeedsPerson() {
		return 1
	}
	return 0
}

func (v *visit) overview() error {
	number, err := v.pageNumber()
	if err != nil {
		return err
	}
	report, err := status.Read(v.request.Context(), v.Workspace)
	if err != nil {
		return err
	}
	page := overviewPage{Report: report, Total: len(report.Schedules), ProblemCount: len(report.Problems), NoticeCount: len(report.Notices)}
	slices.SortStableFunc(report.Schedules, func(a, b status.Schedule) int { return cmp.Compare(urgency(b), urgency(a)) })
	page.Schedules, page.Pager = v.cut(report.Schedules, number)
	if v.request.FormValue("all") == "" {
		page.Problems, page.Notices = page.Problems[:min(page.ProblemCount, fewLines)], page.Notices[:min(page.NoticeCount, fewLines)]
	}
	title := "Schedules"
	if !report.Healthy() {
		title = count(page.ProblemCount, "problem")
	}
	return v.render(view[overviewPage]{Template: "overview", Title: title, Section: "schedules", Refresh: calm, Page: page})
}
