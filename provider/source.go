package provider

import (
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func newSource() resource.Resource {
	return &declaration[spec.Source]{
		description: "Something to back up or to restore with: exactly one of the blocks. Paths are absolute, on the runner's host.",
		attributes: attributes{
			"runner": requiredText("The name of the runner that can reach it."),
			"before": text("A `hook` of the runner's host configuration, run before each backup. If it fails, so does the run."),
			"after":  text("A `hook` that runs after each backup, whatever came of it, and is told the outcome."),
		},
		blocks: blocks{
			"clickhouse": clickHouseBlock(),
			"command":    commandBlock(),
			"files": block("A directory tree.", attributes{
				"path":    text("Required. The directory."),
				"include": list("Back up only what these patterns match, and all below it. One that matches nothing fails the run."),
				"exclude": list("Leave out what these patterns match, and all below it. Patterns are relative to `path`: `*.log` matches only at the top, and `**/*.log` at any depth."),
			}, nil),
			"store":  block("The store itself: every workspace's declarations, catalogue, receipts and trail. The block is empty, and only for the workspace `default`.", nil, nil),
			"sqlite": block("One SQLite database, which others may be writing.", attributes{"path": text("Required. The database file.")}, nil),
			"postgres": block("One PostgreSQL database. The runner needs `pg_dump` and `pg_restore` of the server's major version.", attributes{
				"host":            text("A host name, an address or a socket directory. Required, except with `kubernetes`."),
				"port":            integer("Defaults to 5432."),
				"database":        text("Required. The database."),
				"user":            text("Required. A role that can read everything in it. To restore, it also needs `CREATEDB`."),
				"sslmode":         text("As in libpq. Defaults to `verify-full` with `sslrootcert`, and else to `prefer`."),
				"sslrootcert":     text("A PEM file of the authorities that vouch for the server."),
				"sslcert":         text("A PEM file of the client's certificate."),
				"sslkey":          text("A PEM file of the client's key."),
				"include_roles":   flag("Also back up the server's roles. A restore with `keep_owners` creates those that its target lacks."),
				"include_schemas": list("Back up only these schemas. In all four filters `*` matches any text, and an entry that matches nothing fails the run."),
				"exclude_schemas": list("Leave out these schemas."),
				"include_tables":  list("Back up only these tables, each as `table` or `schema.table`, with their partitions."),
				"exclude_tables":  list("Leave out these tables, with their partitions."),
				"lock_timeout":    text("How long the dump waits for a table's lock before it fails. Defaults to `5m`."),
			}, blocks{"password": secretBlock("The role's password."), "kubernetes": kubernetesBlock()}),
			"mysql": mysqlBlock(),
		},
		rule:    change.Source,
		written: awaitProbe[spec.Source],
	}
}
