// Package engines is the one list of engines.
package engines

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/clickhouse"
	"github.com/agecask/terraform-provider-agecask/internal/engine/command"
	"github.com/agecask/terraform-provider-agecask/internal/engine/files"
	"github.com/agecask/terraform-provider-agecask/internal/engine/mysql"
	"github.com/agecask/terraform-provider-agecask/internal/engine/postgres"
	"github.com/agecask/terraform-provider-agecask/internal/engine/records"
	"github.com/agecask/terraform-provider-agecask/internal/engine/sqlite"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Open returns the engine of a source, and does not reach it yet.
func Open(settings spec.Settings, env engine.Env) (engine.Engine, error) {
	switch settings := settings.(type) {
	case spec.Command:
		return command.New(settings, env)
	case spec.Files:
		return files.New(settings, env), nil
	case spec.Store:
		return records.New(env), nil
	case spec.StoreByAddress:
		return records.ByAddress(env), nil
	case spec.SQLite:
		return sqlite.New(settings, env), nil
	case spec.ClickHouse:
		return clickhouse.New(settings, env)
	case spec.MySQL:
		return mysql.New(settings, env)
	case spec.Postgres:
		return postgres.New(settings, env)
	}
	return nil, unknown(settings.Engine())
}

// Undeclared turns a path or URL from a command line into a target, and the new name on it.
func Undeclared(name spec.EngineName, into string) (spec.Settings, string, error) {
	path, err := filepath.Abs(into)
	if strings.Contains(into, "://") {
		err = fmt.Errorf("a backup of engine %s is restored into a path, not a URL", name)
	}
	switch name {
	case spec.Command{}.Engine():
		return command.ParseTarget(into)
	case spec.Files{}.Engine():
		return spec.Files{Path: path}, path, err
	case spec.Store{}.Engine():
		if strings.Contains(into, "://") {
			return spec.StoreByAddress{}, into, nil
		}
		return spec.StoreByAddress{}, path, err
	case spec.SQLite{}.Engine():
		return spec.SQLite{Path: path}, path, err
	case spec.ClickHouse{}.Engine():
		settings, err := clickhouse.ParseURL(into)
		return settings, settings.Database, err
	case spec.MySQL{}.Engine():
		settings, err := mysql.ParseURL(into)
		return settings, settings.Database, err
	case spec.Postgres{}.Engine():
		settings, err := postgres.ParseURL(into)
		return settings, settings.Database, err
	}
	return nil, "", unknown(name)
}

func unknown(name spec.EngineName) error {
	return fmt.Errorf("this release has no engine %q", name)
}
