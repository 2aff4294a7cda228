package postgres

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// tocEntry is one object in a dump's table of contents.
type tocEntry struct {
	id     string
	object catalogID
	// label is the kind, schema, name and owner, joined by spaces that they may also contain.
	label string
	needs []string
}

func (e tocEntry) is(kind string) bool { return strings.HasPrefix(e.label, kind+" ") }

func (e tocEntry) isTable() bool {
	return e.is("TABLE") && !e.is("TABLE DATA") && !e.is("TABLE ATTACH")
}

var tocLine = regexp.MustCompile(`^;? ?(\d+); (\d+ \d+) (.*)`)

func parseTOC(listing string) []tocEntry {
	var entries []tocEntry
	for line := range strings.Lines(listing) {
		if match := tocLine.FindStringSubmatch(line); match != nil {
			entries = append(entries, tocEntry{id: match[1], object: catalogID(match[2]), label: match[3]})
		} else if needs, ok := strings.CutPrefix(line, ";\tdepends on:"); ok && len(entries) > 0 {
			entries[len(entries)-1].needs = strings.Fields(needs)
		}
	}
	return entries
}

func (s server) listTOC(ctx context.Context, pgRestore tool, job engine.Load, args ...string) ([]tocEntry, error) {
	r, err := open(job)
	if err != nil {
		return nil, err
	}
	cmd := s.command(ctx, pgRestore.path, append(args, "--list")...)
	cmd.Stdin = r.Dump()
	listing, err := cmd.Output()
	return parseTOC(string(listing)), err
}

// chooseEntries returns what pg_restore is to load. For a single job, nil is all of it.
func (s server) chooseEntries(ctx context.Context, in entrance, pgRestore tool, job engine.Load, o outline) ([]tocEntry, error) {
	roleless, err := s.policiesWithoutRoles(ctx, in, job, o)
	if err != nil || len(job.Options.Only)+len(o.Dependants)+len(roleless) == 0 && !o.Subscribes && job.Options.JobCount() == 1 {
		return nil, err
	}
	toc, err := s.listTOC(ctx, pgRestore, job, "--verbose")
	if err != nil {
		return nil, err
	}
	if len(job.Options.Only) > 0 {
		if toc, err = s.onlyTables(ctx, pgRestore, job, toc); err != nil {
			return nil, err
		}
	}
	toc = s.skip(toc, o.Dependants, "they need what the backup's filters left out")
	toc = s.skip(toc, roleless, "they name a role that the target lacks; row-level security stays on")
	var subscriptions []catalogID
	for _, e := range toc {
		if e.is("SUBSCRIPTION") {
			subscriptions = append(subscriptions, e.object)
		}
	}
	return s.skip(toc, subscriptions, "they would share the original's replication slots"), nil
}

// splitForJobs keeps the indexes of partitions from being attached in parallel, where
// pg_restore's jobs deadlock. What follows them waits too, and privileges stay last.
func splitForJobs(toc []tocEntry) (parallel, serial []tocEntry) {
	first := slices.IndexFunc(toc, func(e tocEntry) bool { return e.is("INDEX ATTACH") })
	if first < 0 {
		return toc, nil
	}
	for i, e := range toc {
		if i >= first || e.is("ACL") || e.is("DEFAULT ACL") {
			serial = append(serial, e)
		} else {
			parallel = append(parallel, e)
		}
	}
	return parallel, serial
}

// policiesWithoutRoles would fail the load. With keep_owners they are meant to.
func (s server) policiesWithoutRoles(ctx context.Context, in entrance, job engine.Load, o outline) (policies []catalogID, err error) {
	if job.Options.KeepOwners || len(o.Policies) == 0 {
		return nil, nil
	}
	existing, err := s.roleNames(ctx, in)
	for policy, roles := range o.Policies {
		if slices.ContainsFunc(roles, func(role string) bool { return !slices.Contains(existing, role) }) {
			policies = append(policies, policy)
		}
	}
	return policies, err
}

// skip takes out objects and what needs them, which comes later in the table. It never takes a table or its rows.
func (s server) skip(toc []tocEntry, objects []catalogID, reason string) []tocEntry {
	unwanted, skipped := map[catalogID]bool{}, map[string]bool{}
	for _, object := range objects {
		unwanted[object] = true
	}
	var labels []string
	toc = slices.DeleteFunc(toc, func(e tocEntry) bool {
		if !e.is("TABLE") && (unwanted[e.object] || slices.ContainsFunc(e.needs, func(id string) bool { return skipped[id] })) {
			skipped[e.id], labels = true, append(labels, strings.TrimSpace(e.label))
		}
		return skipped[e.id]
	})
	if len(labels) > 0 {
		s.env.Note("these were not restored, as %s: %s", reason, engine.SomeOf(labels))
	}
	return toc
}
