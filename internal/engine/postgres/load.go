package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const undoLimit = 30 * time.Second

func (s server) CheckTarget(ctx context.Context, o spec.RestoreOptions, backup archive.Sidecar) error {
	in, err := s.enter(ctx)
	if err != nil {
		return err
	}
	target, err := decode[struct{ Exists, MayCreate bool }](s.ask(ctx, in.database, `SELECT json_build_object('mayCreate', rolcreatedb OR rolsuper,
		'exists', EXISTS (SELECT FROM pg_database WHERE datname = `+literal(o.Into)+`)) FROM pg_roles WHERE rolname = current_user`))
	switch {
	case err != nil:
		return err
	case target.Exists:
		return fmt.Errorf("the database %q %w", o.Into, engine.ErrExists)
	case !target.MayCreate:
		return fmt.Errorf("the role %q may not create databases; grant it CREATEDB, or restore to a source with a role that has it", s.User)
	}
	if _, err = s.findRestoreTool(ctx, in, backup.Origin); err != nil || o.JobCount() == 1 {
		return err
	}
	return s.env.CheckPlaintextRoom(backup)
}

func (s server) findRestoreTool(ctx context.Context, in entrance, backup archive.Origin) (tool, error) {
	dumped, target := majorOf(backup.Versions["pg_dump"]), majorOf(in.version)
	if target < dumped {
		return tool{}, fmt.Errorf("the backup is of PostgreSQL %d and does not load into the older %d", dumped, target)
	}
	return s.findTool(ctx, "pg_restore", dumped, target)
}

func (s server) Load(ctx context.Context, job engine.Load) error {
	in, err := s.enter(ctx)
	if err != nil {
		return err
	}
	backup, err := open(job)
	if err != nil {
		return err
	}
	steps, err := s.restoreSteps(ctx, in, job, backup)
	if err != nil {
		return err
	}
	o := job.Options
	if err := job.SetTouched(true); err != nil {
		return err
	}
	if err := s.createDatabase(ctx, in, o.Into, backup.Manifest.Settings); err != nil {
		if sqlState(err) == duplicateDatabase {
			return errors.Join(fmt.Errorf("the database %q %w", o.Into, engine.ErrExists), job.SetTouched(false))
		}
		if sqlState(err) != "" { // the server answered, so it made nothing
			err = errors.Join(err, job.SetTouched(false))
		}
		return fmt.Errorf("creating the database %q: %w", o.Into, err)
	}
	madeRoles := false
	if o.KeepOwners && backup.roles != "" {
		madeRoles, err = s.createRoles(ctx, in, backup.roles)
	}
	for _, name := range backup.ExtensionSchemas {
		if err == nil {
			_, err = s.ask(ctx, o.Into, "CREATE SCHEMA "+identifier(name))
		}
	}
	for _, step := range steps {
		if err == nil {
			_, err = step.Output()
		}
	}
	if err != nil && s.dropIfEmpty(ctx, in, o.Into) == nil {
		s.env.Note("nothing was loaded, and the empty database %q was removed again", o.Into)
		return errors.Join(err, job.SetTouched(madeRoles))
	}
	return err
}

// restoreSteps does all that can be done before the target is touched.
func (s server) restoreSteps(ctx context.Context, in entrance, job engine.Load, backup opened) ([]*engine.Command, error) {
	pgRestore, err := s.findRestoreTool(ctx, in, backup.Manifest.Origin)
	if err != nil {
		return nil, err
	}
	toc, err := s.chooseEntries(ctx, in, pgRestore, job, backup.outline)
	if err != nil {
		return nil, err
	}
	o := job.Options
	if o.JobCount() == 1 {
		cmd := s.restoreCommand(ctx, pgRestore, o, toc, "--single-transaction")
		cmd.Stdin = backup.Dump()
		return []*engine.Command{cmd}, nil
	}
	// Each job seeks in the dump, so it must be a file.
	staged, err := os.OpenFile(s.env.Scratch.NewPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	parallel, serial := splitForJobs(toc)
	steps := []*engine.Command{s.restoreCommand(ctx, pgRestore, o, parallel, fmt.Sprint("--jobs=", o.JobCount()), staged.Name())}
	if serial != nil {
		steps = append(steps, s.restoreCommand(ctx, pgRestore, o, serial, staged.Name()))
	}
	_, err = io.Copy(staged, backup.Dump())
	return steps, errors.Join(err, staged.Close())
}

// restoreCommand loads some entries or, if they are nil, all.
func (s server) restoreCommand(ctx context.Context, pgRestore tool, o spec.RestoreOptions, entries []tocEntry, more ...string) *engine.Command {
	cmd := s.command(ctx, pgRestore.path, "--exit-on-error", "--no-password", "--no-tablespaces", databaseArgument(o.Into))
	cmd.Censor = withoutLoadedRows
	if !o.KeepOwners {
		cmd.Args = append(cmd.Args, "--no-owner", "--no-acl")
	}
	if entries != nil {
		cmd.Args, cmd.Private = append(cmd.Args, "--use-list="+engine.PrivatePath), []byte{}
	}
	for _, e := range entries {
		cmd.Private = append(cmd.Private, e.id+";\n"...)
	}
	cmd.Args = append(cmd.Args, more...)
	return cmd
}

// createDatabase recreates the original's encoding and sort order, on which its unique indexes depend.
func (s server) createDatabase(ctx context.Context, in entrance, name string, settings map[string]string) error {
	create := "CREATE DATABASE " + identifier(name) + " TEMPLATE template0 ENCODING " + literal(settings["encoding"])
	locale := " LC_COLLATE " + literal(settings["lc_collate"]) + " LC_CTYPE " + literal(settings["lc_ctype"])
	switch settings["locale_provider"] {
	case "c":
		locale += " LOCALE_PROVIDER libc"
	case "i":
		locale += " LOCALE_PROVIDER icu ICU_LOCALE " + literal(settings["locale"])
		if rules := settings["icu_rules"]; rules != "" {
			locale += " ICU_RULES " + literal(rules)
		}
	case "b":
		locale += " LOCALE_PROVIDER builtin BUILTIN_LOCALE " + literal(settings["locale"])
	}
	_, err := s.ask(ctx, in.database, create+locale)
	if state := sqlState(err); state == unknownLocale || state == invalidParameter || state == notSupported {
		s.env.Note("the server lacks the original's locale (%s), so the database sorts by the server's default", strings.TrimSpace(settings["lc_collate"]+" "+settings["locale"]))
		_, err = s.ask(ctx, in.database, create)
	}
	return err
}

// dropIfEmpty undoes createDatabase, unless something has been put there since.
func (s server) dropIfEmpty(ctx context.Context, in entrance, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoLimit)
	defer cancel()
	// A killed pg_restore leaves its backend running until the statement ends.
	used, err := s.ask(ctx, name, do(`BEGIN PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND application_name = 'agecask' AND pid <> pg_backend_pid(); END`), holdsRelations)
	if used != "f" {
		return errors.Join(err, errors.New("the database is not empty"))
	}
	_, err = s.ask(ctx, in.database, "DROP DATABASE "+identifier(name))
	return err
}
