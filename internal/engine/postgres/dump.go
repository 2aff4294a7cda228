package postgres

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// describeDatabase goes through JSON because the columns differ between versions.
const describeDatabase = `
	SELECT pg_database_size(oid), jsonb_strip_nulls(jsonb_build_object(
		'encoding', pg_encoding_to_char(encoding), 'lc_collate', datcollate, 'lc_ctype', datctype,
		'locale_provider', to_jsonb(d)->>'datlocprovider', 'icu_rules', to_jsonb(d)->>'daticurules',
		'locale', coalesce(to_jsonb(d)->>'datlocale', to_jsonb(d)->>'daticulocale')))
	FROM pg_database d WHERE datname = current_database()`

func (s server) Prepare(ctx context.Context) (engine.Dump, error) {
	conn, err := s.connect(ctx, s.Database)
	if err != nil {
		return engine.Dump{}, err
	}
	defer conn.Close(ctx)
	var size int64
	var settings map[string]string
	if err := conn.QueryRow(ctx, describeDatabase).Scan(&size, &settings); err != nil {
		return engine.Dump{}, err
	}
	major := majorOf(serverVersion(conn))
	pgDump, err := s.findTool(ctx, "pg_dump", major, major)
	if err != nil {
		return engine.Dump{}, err
	}
	return engine.Dump{
		Versions:  map[string]string{"server": serverVersion(conn), "pg_dump": pgDump.version},
		Covers:    []string{"the schema, rows, large objects, owners and privileges of one database, from one snapshot"},
		LeavesOut: []string{"roles", "tablespaces", "settings of the database and the server", "other databases"},
		Settings:  settings,
		ByHand: []string{
			"find data/dump -type f | sort | xargs cat > database.dump",
			"createdb --template=template0 NEW_NAME",
			"pg_restore --single-transaction --exit-on-error --no-owner --no-acl --dbname=NEW_NAME database.dump",
		},
		Estimate: func() int64 { return size },
		Write:    func(ctx context.Context, w *archive.Writer) error { return s.dump(ctx, pgDump, w) },
	}, nil
}

func (s server) dump(ctx context.Context, pgDump tool, w *archive.Writer) error {
	complete := false
	cmd := s.command(ctx, pgDump.path, "--format=custom", "--compress=0", "--no-password", "--lock-wait-timeout=300000", databaseArgument(s.Database))
	err := cmd.Stream(func(stdout io.Reader) error {
		stream := bufio.NewReaderSize(stdout, 16)
		magic, _ := stream.Peek(5) // a short one is judged after the tool's own verdict
		complete = string(magic) == "PGDMP"
		return w.AddDump(stream)
	})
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
