package mysql

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const undoLimit = 30 * time.Second

// privilegesFor are what it takes to load each kind of object, beyond what checkTarget asks.
var privilegesFor = [][2]string{
	{"TABLE", "REFERENCES"}, {"VIEW", "CREATE VIEW"}, {"TRIGGER", "TRIGGER"}, {"EVENT", "EVENT"}, {"PROCEDURE", "CREATE ROUTINE"}, {"FUNCTION", "CREATE ROUTINE"},
}

func (s server) CheckTarget(ctx context.Context, o spec.RestoreOptions, backup archive.Sidecar) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	_, err = c.checkTarget(ctx, o.Into, backup.Origin)
	return err
}

func (c connection) checkTarget(ctx context.Context, into string, backup archive.Origin) (rights, error) {
	if dumped := flavorOf(backup.Versions[versionServer]); dumped != c.flavor {
		return rights{}, fmt.Errorf("the backup is of %s, and does not load into %s", dumped.name, c.flavor.name)
	}
	names, err := c.column(ctx, "", "SHOW DATABASES")
	if err != nil {
		return rights{}, err
	}
	if slices.ContainsFunc(names, func(name string) bool { return sameName(c.foldsNames(), name, into) }) {
		return rights{}, fmt.Errorf("the database %q %w", into, engine.ErrExists)
	}
	r, err := c.rights(ctx)
	if err != nil {
		return r, err
	}
	return r, r.require("restore into", into, "SELECT", "INSERT", "CREATE", "ALTER", "DROP")
}

// Load reads the dump twice: a load cannot be rolled back, so all that can be known to fail it is found first.
func (s server) Load(ctx context.Context, job engine.Load) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	r, err := job.Open()
	if err != nil {
		return err
	}
	o, manifest := job.Options, r.Manifest
	granted, err := c.checkTarget(ctx, o.Into, manifest.Origin)
	if err != nil {
		return err
	}
	t := translation{
		renaming: renaming{manifest.Settings[settingDatabase], o.Into, manifest.Settings[settingFolds] == "true"},
		flavor:   c.flavor, only: o.Only, keepDefiners: o.KeepOwners,
	}
	found, err := t.run(r.Dump(), io.Discard)
	if err != nil {
		return err
	}
	if err := c.checkContents(t, found, granted); err != nil {
		return err
	}
	if r, err = job.Open(); err != nil {
		return err
	}
	if err := c.create(ctx, job, manifest.Settings, found.definers); err != nil {
		return err
	}
	t.passesSQL = len(found.dynamic) > 0
	if err := c.load(ctx, t, r.Dump()); err != nil {
		return err
	}
	c.report(t, found, manifest.Origin)
	return nil
}

func (c connection) checkContents(t translation, found contents, granted rights) error {
	for _, table := range t.only {
		if !slices.ContainsFunc(found.tables, func(name string) bool { return sameName(t.fold, name, table) }) {
			return fmt.Errorf("the backup holds no table %q", table)
		}
	}
	var needed []string
	for _, pair := range privilegesFor {
		if found.kinds[pair[0]] {
			needed = append(needed, pair[1])
		}
	}
	if (found.kinds["TRIGGER"] || found.kinds["FUNCTION"]) && c.variables["log_bin"] == "ON" &&
		c.variables["log_bin_trust_function_creators"] == "OFF" && !granted.hasGlobal("SUPER") {
		return errors.New("the server keeps a binary log, so to restore triggers and functions it needs log_bin_trust_function_creators = ON, or a user with SUPER")
	}
	return granted.require("restore into", t.to, slices.Compact(needed)...)
}

// create makes the database, and takes it back if the server will not have the definers.
func (c connection) create(ctx context.Context, job engine.Load, settings map[string]string, definers []string) error {
	name := job.Options.Into
	if err := job.SetTouched(true); err != nil {
		return err
	}
	_, err := c.ask(ctx, "", fmt.Sprintf("CREATE DATABASE %s CHARACTER SET %s COLLATE %s", quote(name), quote(settings[settingCharset]), quote(settings[settingCollation])))
	switch {
	case err == nil:
	case strings.Contains(err.Error(), "ERROR 1007 "):
		return errors.Join(fmt.Errorf("the database %q %w", name, engine.ErrExists), job.SetTouched(false))
	case strings.Contains(err.Error(), "ERROR 1"): // from 2000 on they are the client's, and the server may have obeyed
		return errors.Join(fmt.Errorf("creating the database %q: %w", name, err), job.SetTouched(false))
	default:
		return fmt.Errorf("creating the database %q: %w", name, err)
	}
	if err = c.checkDefiners(ctx, name, definers); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoLimit)
		defer cancel()
		if _, dropErr := c.ask(ctx, "", "DROP DATABASE "+quote(name)); dropErr == nil {
			err = errors.Join(err, job.SetTouched(false))
		}
	}
	return err
}

// checkDefiners tries each one out, which needs no right to read the accounts. The server only warns of one that is missing.
func (c connection) checkDefiners(ctx context.Context, database string, definers []string) error {
	const noSuchDefiner = "1449"
	for _, definer := range definers {
		warnings, err := c.ask(ctx, database, "CREATE DEFINER = "+definer+" VIEW agecask_probe AS SELECT 1; SHOW WARNINGS; DROP VIEW agecask_probe")
		if err != nil {
			return fmt.Errorf("keeping the definer %s: %w", definer, err)
		}
		if slices.ContainsFunc(warnings, func(row []string) bool { return slices.Contains(row, noSuchDefiner) }) {
			return fmt.Errorf("the definer %s does not exist on the target; create it, or restore without keep_owners", definer)
		}
	}
	return nil
}

func (c connection) load(ctx context.Context, t translation, dump io.Reader) error {
	script, feed := io.Pipe()
	translated := make(chan struct{})
	go func() {
		defer close(translated)
		_, err := t.run(dump, feed)
		feed.CloseWithError(err)
	}()
	cmd := c.session(ctx, t.to, "--unbuffered")
	cmd.Stdin = script
	reached, done := "the start", false
	err := cmd.Stream(func(stdout io.Reader) error {
		lines := bufio.NewScanner(stdout)
		for lines.Scan() {
			if name, ok := strings.CutPrefix(lines.Text(), markReached+"\t"); ok {
				reached = name
			}
			done = lines.Text() == markDone
		}
		return lines.Err()
	})
	script.Close()
	<-translated
	if err == nil && !done {
		err = fmt.Errorf("%s reported success but did not reach the end", c.flavor.client)
	}
	if err != nil && strings.Contains(err.Error(), valueTooLong) {
		err = errors.New("a value is longer than the server's max_allowed_packet; raise that")
	}
	if err != nil {
		return fmt.Errorf("the load stopped at %s: %w", reached, err)
	}
	return nil
}

func (c connection) report(t translation, found contents, backup archive.Origin) {
	if len(found.enabledEvents) > 0 {
		c.env.Note("these events are restored disabled; ALTER EVENT … ENABLE starts them: %s", engine.SomeOf(found.enabledEvents))
	}
	if len(found.dynamic) > 0 {
		c.env.Note("these build SQL as they run; %q is replaced in their texts, but read them before you run them, as a name put together from parts is not: %s", t.from, engine.SomeOf(found.dynamic))
	}
	if dumped, target := versionOf(backup.Versions[versionServer]), versionOf(c.variables["version"]); slices.Compare(target[:2], dumped[:2]) < 0 {
		c.env.Note("the backup is of version %s, and the older %s skips the options that it does not know", dumped, target)
	}
}
