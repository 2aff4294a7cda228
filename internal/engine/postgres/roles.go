package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// describeRoles gives the steps of rolesMember. %s is pg_authid, which only a superuser reads, or pg_roles.
const describeRoles = `
	WITH roles AS (SELECT * FROM %s WHERE rolname !~ '^pg_')
	SELECT concat((
		SELECT string_agg(format(E'IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = %%L) THEN CREATE ROLE %%1$I %%s; created = created || %%1$L::text; END IF;\n', rolname,
			concat_ws(' ', CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN NOT rolinherit THEN 'NOINHERIT' END, CASE WHEN rolcreaterole THEN 'CREATEROLE' END,
				CASE WHEN rolcreatedb THEN 'CREATEDB' END, CASE WHEN rolcanlogin THEN 'LOGIN' END, CASE WHEN rolreplication THEN 'REPLICATION' END,
				CASE WHEN rolbypassrls THEN 'BYPASSRLS' END, 'CONNECTION LIMIT ' || rolconnlimit,
				'PASSWORD ' || quote_literal(nullif(rolpassword, '********')), 'VALID UNTIL ' || quote_literal(to_json(rolvaliduntil) #>> '{}'))), '' ORDER BY rolname)
		FROM roles
	), (
		SELECT string_agg(format(E'IF %%L = ANY (created) THEN GRANT %%s TO %%1$I%%3$s; END IF;\n', rolname, roleid::regrole,
			CASE WHEN to_jsonb(m) ? 'set_option' THEN format(' WITH ADMIN %%s, INHERIT %%s, SET %%s', admin_option::text, to_jsonb(m)->>'inherit_option', to_jsonb(m)->>'set_option')
				WHEN admin_option THEN ' WITH ADMIN OPTION' END), '' ORDER BY rolname, roleid)
		FROM pg_auth_members m JOIN roles ON roles.oid = member
	))`

func (s server) dumpRoles(ctx context.Context, w *archive.Writer, withPasswords bool) error {
	catalog := "pg_roles"
	if withPasswords {
		catalog = "pg_authid"
	}
	steps, err := s.ask(ctx, s.Database, fmt.Sprintf(describeRoles, catalog))
	if err != nil {
		return fmt.Errorf("reading the roles: %w", err)
	}
	return addMember(w, rolesMember, do("DECLARE created text[] = '{}'; BEGIN\n"+steps+"END")+";\n")
}

func (s server) roleNames(ctx context.Context, in entrance) ([]string, error) {
	return decode[[]string](s.ask(ctx, in.database, "SELECT json_agg(rolname ORDER BY rolname) FROM pg_roles"))
}

// createRoles is one transaction, and reports whether it may have changed the server.
func (s server) createRoles(ctx context.Context, in entrance, script string) (bool, error) {
	before, err := s.roleNames(ctx, in)
	if err != nil {
		return false, err
	}
	if _, err := s.ask(ctx, in.database, do("BEGIN EXECUTE "+literal(script)+"; END")); err != nil {
		return sqlState(err) == "", fmt.Errorf("creating the roles that the target lacks: %w", err)
	}
	after, err := s.roleNames(ctx, in)
	created := slices.DeleteFunc(after, func(name string) bool { return slices.Contains(before, name) })
	if len(created) > 0 {
		s.env.Note("these roles were created: %s", engine.SomeOf(created))
	}
	return err != nil || len(created) > 0, err
}
