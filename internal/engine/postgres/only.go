package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// onlyTables narrows a table of contents. pg_restore's own --table would leave out types, indexes and sequences.
func (s server) onlyTables(ctx context.Context, pgRestore tool, job engine.Load, toc []tocEntry) ([]tocEntry, error) {
	chosen := map[string]bool{}
	for _, table := range job.Options.Only {
		id, err := s.findTable(ctx, pgRestore, job, table)
		if err != nil {
			return nil, err
		}
		chosen[id] = true
	}
	wanted := withBelongings(toc, chosen)
	return slices.DeleteFunc(toc, func(e tocEntry) bool { return !wanted[e.id] }), nil
}

// findTable takes a name as it is, or else as schema.table.
func (s server) findTable(ctx context.Context, pgRestore tool, job engine.Load, name string) (string, error) {
	readings := [][]string{{"--table=" + name}}
	if schema, table, ok := strings.Cut(name, "."); ok {
		readings = append(readings, []string{"--schema=" + schema, "--table=" + table})
	}
	for _, args := range readings {
		entries, err := s.listTOC(ctx, pgRestore, job, args...)
		if err != nil {
			return "", err
		}
		entries = slices.DeleteFunc(entries, func(e tocEntry) bool { return !e.isTable() })
		if len(entries) > 1 {
			return "", fmt.Errorf("several schemas have a table %q; write it as schema.table", name)
		}
		if len(entries) == 1 {
			return entries[0].id, nil
		}
	}
	return "", fmt.Errorf("the backup holds no table %q", name)
}

// contents is a dump's objects by their ids.
type contents map[string]tocEntry

// collect adds an object and all that it needs to a set.
func (c contents) collect(id string, set map[string]bool) map[string]bool {
	if !set[id] {
		set[id] = true
		for _, need := range c[id].needs {
			c.collect(need, set)
		}
	}
	return set
}

// partitionOf returns the table that e attaches to one of the chosen, if it does.
func (c contents) partitionOf(e tocEntry, chosen map[string]bool) (string, bool) {
	name, attaches := strings.CutPrefix(e.label, "TABLE ATTACH ")
	child := slices.IndexFunc(e.needs, func(id string) bool { return c[id].label == "TABLE "+name })
	if !attaches || child < 0 || !slices.ContainsFunc(e.needs, func(id string) bool { return chosen[id] && id != e.needs[child] }) {
		return "", false
	}
	return e.needs[child], true
}

// belongs reports whether e hangs on the chosen objects, and needs no rows that stay behind.
func (c contents) belongs(e tocEntry, chosen, wanted map[string]bool) bool {
	if e.isTable() || !slices.ContainsFunc(e.needs, func(id string) bool { return chosen[id] || e.is("SEQUENCE SET") && wanted[id] }) {
		return false
	}
	for id := range c.collect(e.id, map[string]bool{}) {
		if c[id].isTable() && !chosen[id] && (!wanted[id] || e.is("FK CONSTRAINT")) {
			return false
		}
	}
	return true
}

// withBelongings adds to the chosen tables their partitions, what belongs to them, and what all those need.
func withBelongings(toc []tocEntry, chosen map[string]bool) map[string]bool {
	c, wanted := contents{}, map[string]bool{}
	for _, e := range toc {
		c[e.id] = e
	}
	for before := 0; before != len(chosen); {
		before = len(chosen)
		for id := range chosen {
			c.collect(id, wanted)
		}
		for _, e := range toc {
			if partition, ok := c.partitionOf(e, chosen); ok {
				chosen[partition] = true
			}
			if !chosen[e.id] && c.belongs(e, chosen, wanted) {
				chosen[e.id] = true
			}
		}
	}
	return wanted
}
