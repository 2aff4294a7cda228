package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// A tree is mostly small files, which would each cost a round trip if they moved one at a time.
const (
	smallFile     = 1 << 20
	filesInFlight = 16
)

// withRefreshedRows keeps the tables that refreshable views fill from being backed up
// empty. A server from before that became the default does not know the setting.
const withRefreshedRows = "backup_data_from_refreshable_materialized_view_targets = 1"

// The keys of Dump.Settings.
const (
	databaseSetting = "database"
	commentSetting  = "comment"
)

func (s server) Prepare(ctx context.Context) (engine.Dump, error) {
	rows, err := s.ask(ctx, 4, "SELECT version(), comment, engine, "+ownDatabase+" FROM system.databases WHERE name = "+literal(s.Database))
	switch {
	case err != nil:
		return engine.Dump{}, err
	case len(rows) == 0:
		return engine.Dump{}, fmt.Errorf("%s has no database %q, or user %q has no grant on it", s.Server(), s.Database, s.User)
	case rows[0][3] != "1":
		return engine.Dump{}, fmt.Errorf("the database %q (engine %s) holds no users' tables of its own, so its backup would hold no rows", s.Database, rows[0][2])
	}
	for _, table := range []string{"system.backups", "system.processes"} {
		if _, err := s.ask(ctx, 1, "SELECT query_id FROM "+table+" LIMIT 1"); err != nil {
			return engine.Dump{}, fmt.Errorf("a backup is followed and stopped through %s: %w", table, err)
		}
	}
	rowless, err := s.names(ctx, "SELECT name FROM system.tables WHERE engine IN ('Join', 'Set', 'File', 'EmbeddedRocksDB') AND database = "+literal(s.Database))
	if err != nil {
		return engine.Dump{}, err
	}
	if len(rowless) > 0 {
		s.env.Note("ClickHouse backs up the definitions of these tables, and none of their rows: %s", engine.SomeOf(rowless))
	}
	return engine.Dump{
		Versions: map[string]string{"server": rows[0][0]},
		Covers:   []string{"the tables, views and dictionaries of one database as one server holds it, each table from a snapshot of its own"},
		LeavesOut: []string{
			"other shards", "rows that tables keep outside the server, or in a buffer", "the rows of Join, Set, File and EmbeddedRocksDB tables",
			"the rows of a refreshable view without TO or APPEND, which a restore computes again", "users, roles, grants and row policies",
			"functions and named collections", "other databases",
		},
		Settings: map[string]string{databaseSetting: s.Database, commentSetting: rows[0][1]},
		ByHand: []string{
			"aws s3 cp --recursive data s3://BUCKET/FOLDER  # if the sidecar has a tree, skip this and use that folder",
			"clickhouse-client --query \"RESTORE DATABASE OLD_NAME AS NEW_NAME FROM S3('https://ENDPOINT/BUCKET/FOLDER', 'KEY_ID', 'SECRET') SETTINGS create_database = 'create'\"  # replicated tables keep their paths in Keeper",
		},
	}, s.checkStaging(ctx)
}

func (s server) Order(ctx context.Context, direct *engine.Direct) error {
	tree, err := s.openTree(ctx, direct)
	if err == nil {
		err = s.env.Errand.Begin(ctx)
	}
	if err != nil {
		return err
	}
	statement := "BACKUP DATABASE " + identifier(s.Database) + " TO"
	err = s.start(ctx, statement, tree, s3Retries+", "+withRefreshedRows)
	if refusal, _ := errors.AsType[exception](err); refusal.name == "UNKNOWN_SETTING" {
		err = s.start(ctx, statement, tree, s3Retries)
	}
	if err != nil {
		return fmt.Errorf("starting the backup: %w", err)
	}
	return nil
}

func (s server) Await(ctx context.Context, direct *engine.Direct) (engine.Delivery, error) {
	o, err := s.wait(ctx)
	forgotten := o == operation{}
	if err == nil && !forgotten {
		err = o.err()
	}
	if err != nil {
		return engine.Delivery{}, fmt.Errorf("the server's backup failed: %w", err)
	}
	tree, err := s.openTree(ctx, direct)
	if err != nil {
		return engine.Delivery{}, err
	}
	sizes, err := tree.Sizes(ctx)
	switch {
	case err != nil:
		return engine.Delivery{}, err
	case forgotten && sizes[indexName] == 0:
		return engine.Delivery{}, errForgotten
	case !forgotten && len(sizes) != o.entries+1:
		return engine.Delivery{}, fmt.Errorf("the server's backup is not whole: it wrote %d objects, and the bucket has %d", o.entries+1, len(sizes))
	}
	text, err := readWhole(ctx, tree.Folder, indexName, sizes[indexName])
	if err != nil {
		return engine.Delivery{}, err
	}
	x, err := parseIndex(bytes.NewReader(text))
	if err == nil {
		err = x.check(sizes)
	}
	if err != nil {
		return engine.Delivery{}, fmt.Errorf("the server's backup is not whole: %w", err)
	}
	names := inArchiveOrder(sizes)
	if direct != nil {
		names = slices.DeleteFunc(names, func(name string) bool { return rank(name) == dataRank })
	}
	return engine.Delivery{Sizes: sizes, Write: func(ctx context.Context, w *archive.Writer) error { return collect(ctx, tree.Folder, names, sizes, w) }}, nil
}

// A restore reads the index and the definitions before any data.
const (
	indexRank = iota
	definitionRank
	dataRank
)

func rank(name string) int {
	switch {
	case name == indexName:
		return indexRank
	case isDefinition(name):
		return definitionRank
	}
	return dataRank
}

func inArchiveOrder(sizes map[string]int64) []string {
	return slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}

func readWhole(ctx context.Context, tree blob.Folder, name string, size int64) ([]byte, error) {
	body := blob.Download(ctx, tree.Bucket, tree.Ref(name), 0, size)
	defer body.Close()
	return io.ReadAll(body)
}

// collect adds objects to the archive in order, and fetches the small ones ahead.
func collect(ctx context.Context, tree blob.Folder, names []string, sizes map[string]int64, w *archive.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	fetch := func(name string) func() (io.ReadCloser, error) {
		if sizes[name] > smallFile {
			return func() (io.ReadCloser, error) {
				return blob.Download(ctx, tree.Bucket, tree.Ref(name), 0, sizes[name]), nil
			}
		}
		var data []byte
		done := make(chan error, 1)
		go func() {
			var err error
			data, err = readWhole(ctx, tree, name, sizes[name])
			done <- err
		}()
		return func() (io.ReadCloser, error) {
			err := <-done
			return io.NopCloser(bytes.NewReader(data)), err
		}
	}
	var ahead []func() (io.ReadCloser, error)
	now := time.Now().Truncate(time.Second)
	for i, name := range names {
		for len(ahead) < min(filesInFlight, len(names)-i) {
			ahead = append(ahead, fetch(names[i+len(ahead)]))
		}
		body, err := ahead[0]()
		if ahead = ahead[1:]; err == nil {
			err = w.Add(archive.Member{Name: name, Type: archive.Regular, Mode: 0o600, ModTime: now, Size: sizes[name]}, body)
		}
		if _ = body.Close(); err != nil {
			return err
		}
	}
	return nil
}
