package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// grant is a line of SHOW GRANTS. Its database and table are "*" for all.
type grant struct {
	privileges               []string
	database, table, grantee string
	revoked                  bool
}

func (g grant) gives(privilege string) bool {
	return slices.Contains(g.privileges, privilege) || slices.Contains(g.privileges, "ALL PRIVILEGES")
}

const quotedOrAll = "(\\*|`(?:[^`]|``)*`)"

// grantPattern passes over grants of roles, columns and routines.
var grantPattern = regexp.MustCompile(`^(GRANT|REVOKE) ([A-Z_, ]+) ON ` + quotedOrAll + `\.` + quotedOrAll + " (?:TO|FROM) (`(?:[^`]|``)*`|\\S+)")

// rights are those of the session's user and its active roles.
type rights struct {
	account string
	grants  []grant
	// literal is set where a database's name in a grant has no wildcards, and fold where its case does not count.
	literal, fold bool
}

func (c connection) rights(ctx context.Context) (rights, error) {
	lines, err := c.column(ctx, "", "SET SESSION sql_mode = 0, sql_quote_show_create = 1; SELECT CURRENT_USER(); SHOW GRANTS")
	if err != nil || len(lines) == 0 {
		return rights{}, fmt.Errorf("reading the user's grants: %w", err)
	}
	user, host, _ := strings.CutLast(lines[0], "@")
	account := quote(user) + "@" + quote(host)
	return rights{account, parseGrants(lines[1:]), c.variables["partial_revokes"] == "ON", c.foldsNames()}, nil
}

func parseGrants(lines []string) (grants []grant) {
	for _, line := range lines {
		if m := grantPattern.FindStringSubmatch(line); m != nil {
			privileges := strings.Split(strings.ReplaceAll(m[2], ", ", ","), ",")
			grants = append(grants, grant{privileges, m[3], m[4], m[5], m[1] == "REVOKE"})
		}
	}
	return grants
}

func (r rights) hasGlobal(privilege string) bool {
	return slices.ContainsFunc(r.grants, func(g grant) bool { return g.database == "*" && g.gives(privilege) })
}

func (r rights) hasOnTable(privilege, database, table string) bool {
	return r.has(privilege, database) || slices.ContainsFunc(r.grants, func(g grant) bool {
		return g.database == quote(database) && g.table == quote(table) && g.gives(privilege)
	})
}

// has reports whether a privilege holds for the whole of a database. Of one
// grantee's grants that match it the server uses one, the exact one if there is one.
func (r rights) has(privilege, database string) bool {
	global := r.hasGlobal(privilege)
	exact, everyWildcard := map[string]bool{}, map[string]bool{}
	for _, g := range r.grants {
		if g.database == "*" || g.table != "*" {
			continue
		}
		switch pattern := unquote(g.database); {
		case g.revoked:
			global = global && (!sameName(r.fold, pattern, database) || !g.gives(privilege))
		case sameName(r.fold, pattern, database) || sameName(r.fold, pattern, escapeWildcards.Replace(database)):
			exact[g.grantee] = exact[g.grantee] || g.gives(privilege)
		case !r.literal && likeMatches(r.fold, pattern, database):
			others, seen := everyWildcard[g.grantee]
			everyWildcard[g.grantee] = g.gives(privilege) && (others || !seen)
		}
	}
	return global || slices.ContainsFunc(r.grants, func(g grant) bool {
		if gives, ok := exact[g.grantee]; ok {
			return gives
		}
		return everyWildcard[g.grantee]
	})
}

var (
	escapeWildcards = strings.NewReplacer(`\`, `\\`, `_`, `\_`, `%`, `\%`)
	likePart        = regexp.MustCompile(`(?s)\\.|.`)
)

func likeMatches(fold bool, pattern, name string) bool {
	if fold {
		pattern, name = strings.ToLower(pattern), strings.ToLower(name)
	}
	expression := likePart.ReplaceAllStringFunc(pattern, func(part string) string {
		switch part {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
	})
	matches, _ := regexp.MatchString("(?s)^"+expression+"$", name) // fails only on bytes that no name has
	return matches
}

// require names the privileges that are missing, and the statement that gives them.
func (r rights) require(purpose, database string, privileges ...string) error {
	missing := slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool { return r.has(privilege, database) })
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("to %s %q, the user lacks a grant: GRANT %s ON %s.* TO %s", purpose, database, strings.Join(missing, ", "), quote(database), r.account)
}
