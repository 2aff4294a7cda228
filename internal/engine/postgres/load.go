package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const undoLimit = 30 * time.Second

func (s server) CheckTarget(ctx context.Context, o spec.RestoreOptions, backup archive.Sidecar) error {
	conn, err := s.connectAnywhere(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var exists, mayCreate bool
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1), rolcreatedb OR rolsuper
		FROM pg_roles WHERE rolname = current_user`, o.Into).Scan(&exists, &mayCreate)
	switch {
	case err != nil:
		return err
	case exists:
		return fmt.Errorf("the database %q %w", o.Into, engine.ErrExists)
	case !mayCreate:
		return fmt.Errorf("the role %q may not create databases; grant it CREATEDB, or restore to a source with a role that has it", s.User)
	}
	_, err = s.findRestoreTool(ctx, conn, backup.Origin)
	return err
}

func (s server) findRestoreTool(ctx context.Context, conn *pgx.Conn, backup archive.Origin) (tool, error) {
	dumped, target := majorOf(backup.Versions["pg_dump"]), majorOf(serverVersion(conn))
	if target < dumped {
		return tool{}, fmt.Errorf("the backup is of PostgreSQL %d and does not load into the older %d", dumped, target)
	}
	return s.findTool(ctx, "pg_restore", dumped, target)
}

func (s server) Load(ctx context.Context, job engine.Load) error {
	conn, err := s.connectAnywhere(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	r, err := job.Open()
	if err != nil {
		return err
	}
	pgRestore, err := s.findRestoreTool(ctx, conn, r.Manifest.Origin)
	if err != nil {
		return err
	}
	o := job.Options
	args := []string{"--single-transaction", "--exit-on-error", "--no-password", "--no-tablespaces", databaseArgument(o.Into)}
	if !o.KeepOwners {
		args = append(args, "--no-owner", "--no-acl")
	}
	if len(o.Only) > 0 {
		list, err := s.chooseTables(ctx, pgRestore, job)
		if err != nil {
			return err
		}
		args = append(args, "--use-list="+list)
	}

	if err := job.SetTouched(true); err != nil {
		return err
	}
	if err := s.createDatabase(ctx, conn, o.Into, r.Manifest.Settings); err != nil {
		if sqlState(err) == duplicateDatabase {
			return errors.Join(fmt.Errorf("the database %q %w", o.Into, engine.ErrExists), job.SetTouched(false))
		}
		if sqlState(err) != "" { // the server answered, so it made nothing
			err = errors.Join(err, job.SetTouched(false))
		}
		return fmt.Errorf("creating the database %q: %w", o.Into, err)
	}
	cmd := s.command(ctx, pgRestore.path, args...)
	cmd.Stdin = r.Dump()
	if _, err = cmd.Output(); err != nil && s.dropIfEmpty(ctx, o.Into) == nil {
		s.env.Note("the load was rolled back, and the empty database %q removed again", o.Into)
		return errors.Join(err, job.SetTouched(false))
	}
	return err
}

func literal(text string) string { return "E'" + escapeValue.Replace(text) + "'" }

// createDatabase recreates the original's encoding and sort order, on which its unique indexes depend.
func (s server) createDatabase(ctx context.Context, conn *pgx.Conn, name string, settings map[string]string) error {
	create := "CREATE DATABASE " + pgx.Identifier{name}.Sanitize() + " TEMPLATE template0 ENCODING " + literal(settings["encoding"])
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
	_, err := conn.Exec(ctx, create+locale)
	if state := sqlState(err); state == unknownLocale || state == invalidParameter || state == notSupported {
		s.env.Note("the server lacks the original's locale (%s), so the database sorts by the server's default", strings.TrimSpace(settings["lc_collate"]+" "+settings["locale"]))
		_, err = conn.Exec(ctx, create)
	}
	return err
}

// dropIfEmpty undoes createDatabase, unless someone has put something there since.
func (s server) dropIfEmpty(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoLimit)
	defer cancel()
	created, err := s.connect(ctx, name)
	if err != nil {
		return err
	}
	const firstUserOID = 16384
	var used bool
	err = created.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_class WHERE oid >= $1)", firstUserOID).Scan(&used)
	if err == nil {
		// A killed pg_restore leaves its backend running until the statement ends.
		_, err = created.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND usename = current_user AND application_name = 'agecask' AND pid <> pg_backend_pid()`)
	}
	if err = errors.Join(err, created.Close(ctx)); err != nil || used {
		return errors.Join(err, errors.New("the database is not empty"))
	}
	if s.Database == name {
		s.Database = "postgres"
	}
	conn, err := s.connectAnywhere(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "DROP DATABASE "+pgx.Identifier{name}.Sanitize())
	return err
}
