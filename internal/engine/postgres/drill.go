package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// firstUserOID is above all that initdb makes.
const firstUserOID = "16384"

const holdsRelations = "SELECT EXISTS (SELECT FROM pg_class WHERE oid >= " + firstUserOID + ")"

// decode reads the answer to a query for JSON. NULL is the zero value.
func decode[T any](answer string, err error) (value T, _ error) {
	if err == nil && answer != "" {
		err = json.Unmarshal([]byte(answer), &value)
	}
	return value, err
}

// Databases leaves out the managed services' own, and "postgres" while nothing is in it.
func (s server) Databases(ctx context.Context) ([]string, error) {
	names, err := decode[[]string](s.askServer(ctx, `SELECT json_agg(datname) FROM pg_database
		WHERE datallowconn AND NOT datistemplate AND datname NOT IN ('rdsadmin', 'cloudsqladmin', 'azure_maintenance', 'azure_sys')`))
	if i := slices.Index(names, "postgres"); i >= 0 {
		if used, _ := s.ask(ctx, "postgres", holdsRelations); used == "f" { // one that cannot be looked into is listed
			names = slices.Delete(names, i, i+1)
		}
	}
	slices.Sort(names)
	return names, err
}

func (s server) Remove(ctx context.Context, name string) error {
	if name == s.Database {
		return fmt.Errorf("the database %q is the source itself, and is never removed", name)
	}
	_, err := s.askServer(ctx, "DROP DATABASE IF EXISTS "+identifier(name)+" WITH (FORCE)")
	return err
}

const countRows = `DECLARE t text; n bigint; names text[] = '{}'; counts bigint[] = '{}';
BEGIN
	FOR t IN SELECT oid::regclass::text FROM pg_class c WHERE relkind = 'r' AND relpersistence <> 't' AND oid >= ` + firstUserOID + `
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
	LOOP
		EXECUTE 'SELECT count(*) FROM ONLY ' || t INTO n;
		names = names || t; counts = counts || n;
	END LOOP;
	PERFORM set_config('agecask.counts', (SELECT coalesce(json_object_agg(x, y), '{}')::text FROM unnest(names, counts) u(x, y)), false);
END`

// CountRows fails where a policy would hide rows.
func (s server) CountRows(ctx context.Context, name string) (map[string]int64, error) {
	return decode[map[string]int64](s.ask(ctx, name, "SET row_security = off", do(countRows), "SHOW agecask.counts"))
}

// Query hands the statement over as a literal, which a cursor takes only if it
// is one query. So it can neither end the transaction nor speak to psql.
func (s server) Query(ctx context.Context, name, statement string) (string, error) {
	answer, err := s.ask(ctx, name, "RESET search_path", "BEGIN READ ONLY",
		do("DECLARE c refcursor = 'answer'; BEGIN OPEN c FOR EXECUTE "+literal(statement)+"; END"), "FETCH answer")
	if state := sqlState(err); state != "" && !namesOnlyObjects.MatchString(state) {
		return "", fmt.Errorf("SQLSTATE %s %s", state, withheld)
	}
	return answer, err
}
