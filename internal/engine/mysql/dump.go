package mysql

import (
	"bytes"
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
	SELECT 'untransacted', table_name FROM information_schema.TABLES WHERE table_schema = DATABASE() AND table_type <> 'VIEW'
		AND engine NOT IN (SELECT engine FROM information_schema.ENGINES WHERE transactions = 'YES');
	SELECT 'versioned', table_name FROM information_schema.TABLES WHERE table_schema = DATABASE() AND table_type = 'SYSTEM VERSIONED';
	SELECT DISTINCT 'float', table_name FROM information_schema.COLUMNS WHERE table_schema = DATABASE() AND data_type = 'float' AND numeric_scale IS NULL
		AND table_name NOT IN (SELECT table_name FROM information_schema.VIEWS WHERE table_schema = DATABASE());
	SELECT 'hidden', routine_name FROM information_schema.ROUTINES WHERE routine_schema = DATABASE() AND routine_definition IS NULL`

// gaps are what the dumper does not keep of some tables.
var gaps = []struct{ topic, leavesOut, note string }{
	{"untransacted", "consistency of non-transactional tables: each is read at its own moment", "these tables are not transactional, so they may disagree with the others: %s"},
	{"versioned", "the history of system-versioned tables", "the history of these system-versioned tables is left out: %s"},
	{"float", "the digits of a FLOAT after the sixth", "the server prints six digits of a FLOAT, so longer values are rounded in: %s"},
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
		Write:    func(ctx context.Context, w *archive.Writer) error { return c.dump(ctx, dumper, w) },
	}
	for _, gap := range gaps {
		if tables := facts[gap.topic]; len(tables) > 0 {
			dump.LeavesOut = append(dump.LeavesOut, gap.leavesOut)
			s.env.Note(gap.note, someOf(tables))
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
		return nil, fmt.Errorf("to back up the routines %s, the user lacks a grant: %s", someOf(hidden), routineGrant)
	}
	return facts, nil
}

func (c connection) dump(ctx context.Context, dumper tool, w *archive.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	// Without --databases there is no USE, which would load the dump over its source.
	cmd := c.command(ctx, dumper.path, slices.Concat(c.flavor.dumpArgs, []string{
		"--single-transaction", "--quick", "--routines", "--events", "--triggers",
		"--no-tablespaces", "--skip-add-locks", "--skip-add-drop-table", "--", c.Database,
	})...)
	var output watchedOutput
	var watch sync.WaitGroup
	defer func() { cancel(nil); watch.Wait() }()
	watch.Go(func() { c.enforceLockTimeout(ctx, cancel, &output) })
	err := cmd.Stream(func(stdout io.Reader) error {
		output.source = stdout
		return w.AddDump(&output)
	})
	if err != nil {
		return err
	}
	if !bytes.Contains(output.tail, []byte("\n"+closingComment)) {
		return fmt.Errorf("%s reported success but did not finish its dump", c.flavor.dumper)
	}
	if warnings := cmd.Complaints(); warnings != "" {
		c.env.Note("%s", warnings)
	}
	return nil
}
