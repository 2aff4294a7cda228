// Package clickhouse has a ClickHouse server back up and restore a database through a bucket.
package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

type server struct {
	client
	env engine.Env
}

var _ interface {
	engine.Delegator
	engine.Server
	engine.Remover
	engine.Querier
} = server{}

// New returns the engine of one database.
func New(settings spec.ClickHouse, env engine.Env) (engine.Engine, error) {
	c, err := newClient(settings)
	return server{c, env}, err
}

func (s server) Fingerprint(ctx context.Context) (string, error) {
	row, err := s.askRow(ctx, 1, "SELECT serverUUID()")
	if err != nil {
		return "", err
	}
	return "clickhouse server " + row[0], nil
}

// names returns the one column of an answer, in order.
func (s server) names(ctx context.Context, statement string) ([]string, error) {
	rows, err := s.ask(ctx, 1, statement)
	names := slices.Concat(rows...)
	slices.Sort(names)
	return names, err
}

// ownDatabase holds for a database that keeps tables itself. The others show another server's, and a backup of them is empty.
const ownDatabase = "engine IN ('Atomic', 'Ordinary', 'Replicated', 'Shared', 'Lazy', 'Memory') AND lower(name) NOT IN ('system', 'information_schema')"

func (s server) Databases(ctx context.Context) ([]string, error) {
	// Every server has a database "default", whether or not anyone uses it.
	return s.names(ctx, "SELECT name FROM system.databases WHERE "+ownDatabase+" AND (name != 'default' OR name IN (SELECT database FROM system.tables WHERE database = 'default'))")
}

func (s server) exists(ctx context.Context, database string) (bool, error) {
	names, err := s.names(ctx, "SELECT name FROM system.databases WHERE name = "+literal(database))
	return len(names) > 0, err
}

// Remove lifts the server's limit on what may be dropped, which guards against slips and not against this.
func (s server) Remove(ctx context.Context, name string) error {
	_, err := s.run(ctx, url.Values{}, "DROP DATABASE IF EXISTS "+identifier(name)+" SYNC SETTINGS max_table_size_to_drop = 0")
	return err
}

func (s server) CountRows(ctx context.Context, name string) (map[string]int64, error) {
	if exists, err := s.exists(ctx, name); err != nil || !exists {
		return nil, errors.Join(err, fmt.Errorf("the database %q cannot be found", name))
	}
	// A name that starts with a dot is the inner table of a view, and is counted through that.
	tables, err := s.names(ctx, "SELECT name FROM system.tables WHERE database = "+literal(name)+` AND NOT startsWith(name, '.')
		AND (endsWith(engine, 'MergeTree') OR engine IN ('Log', 'TinyLog', 'StripeLog', 'Memory', 'Join', 'EmbeddedRocksDB', 'KeeperMap', 'MaterializedView'))`)
	if err != nil {
		return nil, err
	}
	counts := map[string]int64{}
	for _, table := range tables {
		count, err := s.Query(ctx, name, "SELECT count() FROM "+identifier(table))
		if err == nil {
			counts[table], err = strconv.ParseInt(count, 10, 64)
		}
		if err != nil {
			return nil, fmt.Errorf("counting %q: %w", table, err)
		}
	}
	return counts, nil
}

func (s server) Query(ctx context.Context, name, statement string) (string, error) {
	rows, err := s.run(ctx, url.Values{"database": {name}, "readonly": {"1"}, "cancel_http_readonly_queries_on_client_close": {"1"}}, statement)
	if len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}
