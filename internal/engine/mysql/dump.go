package mysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// The keys of Dump.Settings and Dump.Versions.
const (
	settingDatabase  = "database"
	settingCharset   = "character_set"
	settingCollation = "collation"
	settingFolds     = "ignores_case"
	versionServer    = "server"
)

// describeDatabase gives rows of a topic and a value.
const describeDatabase = `
	SELECT 'charset', @@character_set_database; SELECT 'collation', @@collation_database;
	SELECT 'size', COALESCE(SUM(data_length), 0) FROM information_schema.TABLES WHERE table_schema = DATABASE();
	SELECT 'hidden', routine_name FROM information_schema.ROUTINES WHERE routine_schema = DATABASE() AND routine_definition IS NULL`

// gaps are what a dump does not keep of some tables.
var gaps = []struct {
	applies         func(*table) bool
	leavesOut, note string
}{
	{
		func(t *table) bool { return !t.transactional },
		"consistency of non-transactional tables: each is read at its own moment", "these tables are not transactional, so they may disagree with the others: %s",
	},
	{
		func(t *table) bool { return t.versioned && !t.keepsHistory },
		"the history of some system-versioned tables", "the server would not take back the history of these system-versioned tables, so it is left out: %s",
	},
}

func (s server) Prepare(ctx context.Context) (engine.Dump, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return engine.Dump{}, err
	}
	dumper, err := s.findTool(ctx, c.flavor, c.flavor.dumper)
	if err != nil {
		return engine.Dump{}, err
	}
	facts, err := c.describe(ctx)
	if err != nil {
		return engine.Dump{}, err
	}
	tables, err := c.tables(ctx)
	if err != nil {
		return engine.Dump{}, err
	}
	one := func(topic string) string { return strings.Join(facts[topic], "") }
	size, _ := strconv.ParseInt(one("size"), 10, 64) // only an estimate
	dump := engine.Dump{
		Versions:  map[string]string{versionServer: c.variables["version"], c.flavor.dumper: dumper.version.String()},
		Covers:    []string{"the tables, rows, views, triggers, routines and events of one database, from one transaction"},
		LeavesOut: []string{"users and grants", "tablespaces", "settings of the server", "the binary log position", "other databases"},
		Settings: map[string]string{
			settingDatabase: s.Database, settingCharset: one("charset"), settingCollation: one("collation"), settingFolds: strconv.FormatBool(c.foldsNames()),
		},
		ByHand: []string{
			"# The dump may name its own database, so load it under that name, on a server that lacks it.",
			fmt.Sprintf("%s -e 'CREATE DATABASE ORIGINAL_NAME COLLATE %s'", c.flavor.client, one("collation")),
			fmt.Sprintf("find data/dump -type f | sort | xargs cat | %s --binary-mode --comments --max-allowed-packet=1G ORIGINAL_NAME", c.flavor.client),
		},
		Estimate: func() int64 { return size },
		Write:    func(ctx context.Context, w *archive.Writer) error { return c.write(ctx, dumper, tables, w) },
	}
	for _, gap := range gaps {
		var names []string
		for _, t := range tables {
			if gap.applies(t) {
				names = append(names, t.name)
			}
		}
		if len(names) > 0 {
			dump.LeavesOut = append(dump.LeavesOut, gap.leavesOut)
			s.env.Note(gap.note, engine.SomeOf(names))
		}
	}
	return dump, nil
}

// describe fails for want of a grant, where the dumper would leave things out in silence.
func (c connection) describe(ctx context.Context) (map[string][]string, error) {
	r, err := c.rights(ctx)
	if err != nil {
		return nil, err
	}
	missing := r.require("back up", c.Database, "SELECT", "SHOW VIEW", "TRIGGER", "EVENT")
	readsRoutines, routineGrant := r.hasGlobal("SELECT") || r.hasGlobal("SHOW_ROUTINE"), "GRANT SHOW_ROUTINE ON *.* TO "+r.account
	if c.flavor == mariaDB {
		readsRoutines, routineGrant = r.hasOnTable("SELECT", "mysql", "proc"), "GRANT SELECT ON mysql.proc TO "+r.account
	}
	// With one of these a user sees that the routines exist, and can read those that it defined.
	seesRoutines := slices.ContainsFunc([]string{"EXECUTE", "CREATE ROUTINE", "ALTER ROUTINE", "SHOW CREATE ROUTINE"}, func(p string) bool { return r.has(p, c.Database) })
	if !readsRoutines && !seesRoutines {
		missing = errors.Join(missing, fmt.Errorf("to back up routines, or to see that there are none, the user lacks a grant: %s", routineGrant))
	}
	if missing != nil {
		return nil, missing
	}
	rows, err := c.ask(ctx, c.Database, describeDatabase)
	if err != nil {
		return nil, err
	}
	facts := map[string][]string{}
	for _, row := range rows {
		facts[row[0]] = append(facts[row[0]], row[len(row)-1])
	}
	if hidden := facts["hidden"]; len(hidden) > 0 && !readsRoutines {
		return nil, fmt.Errorf("to back up the routines %s, the user lacks a grant: %s", engine.SomeOf(hidden), routineGrant)
	}
	return facts, nil
}

func (c connection) write(ctx context.Context, dumper tool, tables []*table, w *archive.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	dump, feed := io.Pipe()
	var dumping sync.WaitGroup
	dumping.Go(func() { feed.CloseWithError(c.dump(ctx, dumper, tables, feed)) })
	defer func() { cancel(); dump.Close(); dumping.Wait() }()
	return w.AddDump(dump)
}
