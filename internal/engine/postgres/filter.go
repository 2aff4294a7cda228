package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// pg_dump's own --table and --schema give dumps that lack partitions, types and
// schemas, and do not load. So every filter becomes a list of what to exclude,
// and what hangs on that is found now, and skipped by the load.

// maxExcluded bounds the bytes of pg_dump's arguments.
const maxExcluded = 256 << 10

// exclusion is what the filters come to.
type exclusion struct {
	args []string
	// Dependants are objects in the dump that need one that is not.
	Dependants []catalogID `json:"dependants,omitempty"`
	// ExtensionSchemas are left out, but must exist for the extensions in them.
	ExtensionSchemas []string `json:"extension_schemas,omitempty"`
}

// catalogID is a catalog's OID and the object's, as a table of contents shows them.
type catalogID string

type schema struct {
	OID, Name    string
	HasExtension bool
}

type table struct {
	OID, Schema, Name string
	Parents           []string
}

const listObjects = `
	WITH schemas AS (SELECT * FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
	SELECT json_build_object(
		'schemas', (SELECT json_agg(json_build_object('oid', oid, 'name', nspname, 'hasExtension', oid IN (SELECT extnamespace FROM pg_extension))) FROM schemas),
		'tables', (SELECT json_agg(json_build_object('oid', c.oid, 'schema', nspname, 'name', relname, 'parents', ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid)))
			FROM pg_class c JOIN schemas n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'f')))`

// findDependants follows what DROP … CASCADE would. Extensions are always dumped, and so are the sequences of a table that is not.
const findDependants = `
	WITH RECURSIVE edges AS MATERIALIZED (
		SELECT refclassid AS fromclass, refobjid AS fromid, classid, objid FROM pg_depend d
		WHERE classid <> 'pg_extension'::regclass
			AND NOT EXISTS (SELECT FROM pg_depend e WHERE (e.classid, e.objid, e.deptype) = (d.classid, d.objid, 'e'))
			AND NOT (deptype = 'a' AND classid = 'pg_class'::regclass AND objid IN (SELECT seqrelid FROM pg_sequence))
		UNION ALL -- a part takes the whole with it
		SELECT classid, objid, refclassid, refobjid FROM pg_depend
		WHERE deptype = 'i' OR deptype = 'a' AND (classid = 'pg_attrdef'::regclass
			OR classid = 'pg_constraint'::regclass AND objid IN (SELECT oid FROM pg_constraint WHERE contype = 'c'))
	), gone(classid, objid) AS (
		SELECT 'pg_namespace'::regclass::oid, unnest('{%s}'::oid[]) UNION SELECT 'pg_class'::regclass::oid, unnest('{%s}'::oid[])
		UNION SELECT e.classid, e.objid FROM gone g JOIN edges e ON (fromclass, fromid) = (g.classid, g.objid)
	), dumped AS (
		SELECT * FROM gone, pg_identify_object(classid, objid, 0) o
		WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE oid = ANY ('{%[1]s}') AND quote_ident(nspname) = o.schema)
			AND NOT (classid = 'pg_class'::regclass AND objid = ANY ('{%[2]s}')) AND o.schema IS DISTINCT FROM 'pg_toast'
	)
	SELECT json_build_object('ids', json_agg(classid || ' ' || objid) FILTER (WHERE type NOT IN ('default value', 'schema')),
		'tables', json_agg(identity ORDER BY identity) FILTER (WHERE type IN ('table', 'foreign table'))) FROM dumped`

// patterns are the entries of one setting. Only * is special.
type patterns struct {
	setting string
	texts   []string
	exprs   []*regexp.Regexp
	matched []bool
}

func compile(setting string, texts []string) *patterns {
	p := &patterns{setting: setting, texts: texts, matched: make([]bool, len(texts))}
	for _, text := range texts {
		p.exprs = append(p.exprs, regexp.MustCompile(`(?s)^`+strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(text, "?")), `\*`, ".*")+"$"))
	}
	return p
}

// match takes a qualified name only for a pattern with a dot, so that "log*" is not the schema "logs".
func (p *patterns) match(name, qualified string) (found bool) {
	for i, expr := range p.exprs {
		if expr.MatchString(name) || strings.Contains(p.texts[i], ".") && expr.MatchString(qualified) {
			p.matched[i], found = true, true
		}
	}
	return found
}

func (p *patterns) unmatched() error {
	if i := slices.Index(p.matched, false); i >= 0 {
		return fmt.Errorf("%s: %q matches nothing in the database", p.setting, p.texts[i])
	}
	return nil
}

// lineage is a database's tables by their OIDs.
type lineage map[string]table

// matches reports whether the patterns match a table, or one that it is a partition or heir of.
func (l lineage) matches(p *patterns, t table) bool {
	found := p.match(t.Name, t.Schema+"."+t.Name)
	for _, parent := range t.Parents {
		found = l.matches(p, l[parent]) || found
	}
	return found
}

func (l lineage) keep(t table, kept map[string]bool) {
	kept[t.OID] = true
	for _, parent := range t.Parents {
		l.keep(l[parent], kept)
	}
}

func (s server) applyFilters(ctx context.Context) (e exclusion, err error) {
	if !s.Filtered() {
		return e, nil
	}
	all, err := decode[struct {
		Schemas []schema
		Tables  []table
	}](s.ask(ctx, s.Database, listObjects))
	if err != nil {
		return e, err
	}
	inSchemas, outSchemas := compile("include_schemas", s.IncludeSchemas), compile("exclude_schemas", s.ExcludeSchemas)
	inTables, outTables := compile("include_tables", s.IncludeTables), compile("exclude_tables", s.ExcludeTables)
	var schemaOIDs, tableOIDs []string
	schemaIsOut := map[string]bool{}
	for _, n := range all.Schemas {
		included := inSchemas.match(n.Name, n.Name) || len(s.IncludeSchemas) == 0
		if schemaIsOut[n.Name] = outSchemas.match(n.Name, n.Name) || !included; schemaIsOut[n.Name] {
			e.args, schemaOIDs = append(e.args, "--exclude-schema="+identifier(n.Name)), append(schemaOIDs, n.OID)
			if n.HasExtension && n.Name != "public" {
				e.ExtensionSchemas = append(e.ExtensionSchemas, n.Name)
			}
		}
	}
	tables, kept := lineage{}, map[string]bool{}
	for _, t := range all.Tables {
		tables[t.OID] = t
	}
	for _, t := range all.Tables {
		excluded := tables.matches(outTables, t)
		if !schemaIsOut[t.Schema] && (tables.matches(inTables, t) || len(s.IncludeTables) == 0) && !excluded {
			tables.keep(t, kept)
		}
	}
	if err := errors.Join(inSchemas.unmatched(), outSchemas.unmatched(), inTables.unmatched(), outTables.unmatched()); err != nil {
		return e, err
	}
	if len(kept) == 0 && len(all.Tables) > 0 {
		return e, errors.New("the schema and table filters leave no table to back up")
	}
	for _, t := range all.Tables {
		if !kept[t.OID] && !schemaIsOut[t.Schema] {
			e.args, tableOIDs = append(e.args, "--exclude-table="+identifier(t.Schema, t.Name)), append(tableOIDs, t.OID)
		}
	}
	if len(strings.Join(e.args, " ")) > maxExcluded {
		return e, fmt.Errorf("the filters leave out %d tables and schemas, too many to name to pg_dump; leave out whole schemas", len(e.args))
	}
	dependants, err := decode[struct {
		IDs    []catalogID
		Tables []string
	}](s.ask(ctx, s.Database, fmt.Sprintf(findDependants, strings.Join(schemaOIDs, ","), strings.Join(tableOIDs, ","))))
	if e.Dependants = dependants.IDs; len(dependants.Tables) > 0 {
		return e, fmt.Errorf("the backup would not load: the filters leave out a type, function, sequence or parent that these tables need: %s", engine.SomeOf(dependants.Tables))
	}
	return e, err
}
