package postgres

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// describeDatabase goes through JSON because the columns differ between versions.
const describeDatabase = `
	SELECT jsonb_build_object('version', current_setting('server_version'), 'size', pg_database_size(oid),
		'readsPasswords', has_table_privilege('pg_authid', 'SELECT'),
		'subscribes', EXISTS (SELECT FROM pg_subscription WHERE subdbid = d.oid),
		'policies', (SELECT jsonb_object_agg(p.tableoid || ' ' || p.oid, ARRAY(SELECT rolname FROM pg_roles r WHERE r.oid = ANY (polroles))) FROM pg_policy p WHERE polroles <> '{0}'),
		'settings', jsonb_strip_nulls(jsonb_build_object(
			'encoding', pg_encoding_to_char(encoding), 'lc_collate', datcollate, 'lc_ctype', datctype,
			'locale_provider', to_jsonb(d)->>'datlocprovider', 'icu_rules', to_jsonb(d)->>'daticurules',
			'locale', coalesce(to_jsonb(d)->>'datlocale', to_jsonb(d)->>'daticulocale'))))
	FROM pg_database d WHERE datname = current_database()`

type database struct {
	Version        string
	Size           int64
	ReadsPasswords bool
	Subscribes     bool
	Policies       map[catalogID][]string
	Settings       map[string]string
}

func (s server) Prepare(ctx context.Context) (engine.Dump, error) {
	db, err := decode[database](s.ask(ctx, s.Database, describeDatabase))
	if err != nil {
		return engine.Dump{}, err
	}
	major := majorOf(db.Version)
	pgDump, err := s.findTool(ctx, "pg_dump", major, major)
	if err != nil {
		return engine.Dump{}, err
	}
	excluded, err := s.applyFilters(ctx)
	if err != nil {
		return engine.Dump{}, err
	}
	dump := s.scope(db)
	dump.Versions, dump.Estimate = map[string]string{"server": db.Version, "pg_dump": pgDump.version}, func() int64 { return db.Size }
	dump.Write = func(ctx context.Context, w *archive.Writer) error {
		text, err := json.Marshal(outline{excluded, db.Policies, db.Subscribes})
		if err == nil {
			err = addMember(w, outlineMember, string(text))
		}
		if err == nil && s.WithRoles() {
			err = s.dumpRoles(ctx, w, db.ReadsPasswords)
		}
		if err != nil {
			return err
		}
		return s.dump(ctx, pgDump, excluded, w)
	}
	return dump, nil
}

// scope says what the backup holds, and how to load that by hand.
func (s server) scope(db database) engine.Dump {
	dump := engine.Dump{
		Covers:    []string{"the schema, rows, large objects, owners and privileges of one database, from one snapshot"},
		LeavesOut: []string{"tablespaces", "settings of the database, its roles and the server", "other databases"},
		Settings:  db.Settings,
		ByHand:    []string{"find data/dump -type f | sort | xargs cat > database.dump", "createdb --template=template0 NEW_NAME"},
	}
	load := "pg_restore --single-transaction --exit-on-error --no-owner --no-acl --no-subscriptions --dbname=NEW_NAME database.dump"
	if s.Filtered() {
		dump.LeavesOut = append(dump.LeavesOut, "the schemas and tables that the source's filters rule out, and the views, foreign keys and other objects that need them")
		load = "pg_restore --no-owner --no-acl --no-subscriptions --dbname=NEW_NAME database.dump # reports what needs an object that the filters left out"
	}
	switch {
	case !s.WithRoles():
		dump.LeavesOut = slices.Insert(dump.LeavesOut, 0, "roles")
	case db.ReadsPasswords:
		dump.Covers = append(dump.Covers, "the server's roles, with memberships and password hashes")
	default:
		dump.Covers = append(dump.Covers, "the server's roles, with memberships")
		dump.LeavesOut = append(dump.LeavesOut, "the roles' passwords, which the source's role may not read")
	}
	if s.WithRoles() {
		dump.Settings[rolesSetting] = rolesMember
		dump.ByHand = append(dump.ByHand, "psql --dbname=NEW_NAME --file=data/"+rolesMember+" # creates the roles that the server lacks")
	}
	dump.ByHand = append(dump.ByHand, load)
	return dump
}

func (s server) dump(ctx context.Context, pgDump tool, excluded exclusion, w *archive.Writer) error {
	complete, session := false, "agecask "+rand.Text()
	cmd := s.command(ctx, pgDump.path, append(excluded.args, "--format=custom", "--compress=0", "--no-password",
		fmt.Sprint("--lock-wait-timeout=", s.LockLimit().Milliseconds()), databaseArgument(s.Database)+" "+setting("application_name", session))...)
	stopWatching := s.watchLocks(ctx, session)
	err := cmd.Stream(func(stdout io.Reader) error {
		stream := bufio.NewReaderSize(stdout, 16)
		magic, _ := stream.Peek(5) // a short one is judged after the tool's own verdict
		complete = string(magic) == "PGDMP"
		return w.AddDump(stream)
	})
	locked := stopWatching()
	// The server's word for it is "statement timeout".
	if said := cmd.Complaints(); strings.Contains(said, "LOCK TABLE") && strings.Contains(said, "statement timeout") {
		locked = "a table"
	}
	if err != nil && locked != "" {
		return fmt.Errorf("%s stayed locked for longer than lock_timeout, which is %s: %w", locked, s.LockLimit(), err)
	}
	if err != nil {
		return err
	}
	if !complete {
		return errors.New("pg_dump reported success but wrote no dump")
	}
	if warnings := cmd.Complaints(); warnings != "" {
		s.env.Note("%s", warnings)
	}
	return nil
}
