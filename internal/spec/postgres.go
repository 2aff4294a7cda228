package spec

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
)

// Postgres is one database on a PostgreSQL server. The TLS fields are libpq's.
type Postgres struct {
	Host        string  `json:"host,omitzero"`
	Port        *int    `json:"port,omitzero"`
	Database    string  `json:"database,omitzero"`
	User        string  `json:"user,omitzero"`
	Password    *Secret `json:"password,omitzero"`
	SSLMode     string  `json:"sslmode,omitzero"`
	SSLRootCert string  `json:"sslrootcert,omitzero"`
	SSLCert     string  `json:"sslcert,omitzero"`
	SSLKey      string  `json:"sslkey,omitzero"`

	Kubernetes     *Kubernetes `json:"kubernetes,omitzero"`
	IncludeRoles   *bool       `json:"include_roles,omitzero"`
	IncludeSchemas []string    `json:"include_schemas,omitzero"`
	ExcludeSchemas []string    `json:"exclude_schemas,omitzero"`
	IncludeTables  []string    `json:"include_tables,omitzero"`
	ExcludeTables  []string    `json:"exclude_tables,omitzero"`
	LockTimeout    Duration    `json:"lock_timeout,omitzero"`
}

// The server cuts a longer name short, which would name another database.
const maxPostgresName = 63

// Engine implements Settings.
func (Postgres) Engine() EngineName { return "postgres" }

// PortNumber is the port, or PostgreSQL's usual one.
func (p Postgres) PortNumber() string { return strconv.Itoa(valueOr(p.Port, 5432)) }

// TLSMode is sslmode, or its default.
func (p Postgres) TLSMode() string { return tlsMode(p.SSLMode, p.SSLRootCert) }

// WithRoles reports whether the server's roles are backed up too.
func (p Postgres) WithRoles() bool { return valueOr(p.IncludeRoles, false) }

// Filtered reports whether only a part of the database is backed up.
func (p Postgres) Filtered() bool {
	return len(p.IncludeSchemas)+len(p.ExcludeSchemas)+len(p.IncludeTables)+len(p.ExcludeTables) > 0
}

// LockLimit is how long the dump waits for a table.
func (p Postgres) LockLimit() time.Duration { return p.LockTimeout.Or(defaultLockLimit) }

// Location implements Settings. The filters are no part of it, so the shrink check compares across a change of them.
func (p Postgres) Location() string { return p.Server() + "/" + p.Database }

func (p Postgres) includes() [][]string { return [][]string{p.IncludeSchemas, p.IncludeTables} }

// Server implements Settings.
func (p Postgres) Server() string {
	return p.Kubernetes.where(net.JoinHostPort(p.Host, p.PortNumber()))
}

// DatabaseName implements OnServer.
func (p Postgres) DatabaseName() string { return p.Database }

// Needs implements Settings.
func (p Postgres) Needs() Needs {
	return p.Kubernetes.needs(Needs{
		Paths: present(p.SSLRootCert, p.SSLCert, p.SSLKey), Hosts: []string{p.Server()},
		Address: fmt.Sprintf("%s sslmode=%s sslrootcert=%s", p.Server(), p.TLSMode(), p.SSLRootCert),
	})
}

// NewName implements Settings.
func (p Postgres) NewName(_ RestoreOptions, now time.Time) string {
	suffix := "_" + restoredName(now)
	stem := p.Database[:min(len(p.Database), maxPostgresName-len(suffix))]
	return strings.ToValidUTF8(stem, "") + suffix
}

func (Postgres) takesJobs() {}

// ReviewRestore implements Settings.
func (p Postgres) ReviewRestore(o RestoreOptions, _ Settings) ([]string, error) {
	if o.Swap {
		return nil, errSwapOfDatabase
	}
	if err := postgresName(o.Into); err != nil {
		return nil, fmt.Errorf("into: %w", err)
	}
	if o.JobCount() > 1 && p.Kubernetes != nil {
		return nil, errors.New("jobs needs the dump as a file, and none is written in a pod; leave it out, or use a target that the runner connects to")
	}
	warnings := []string{fmt.Sprintf("A dump runs code: its SQL is executed on %s as %q. Restore only from a database whose owners you trust with that role.", p.Server(), p.User)}
	if o.KeepOwners {
		warnings = append(warnings, "Owners and privileges are restored, so every role that they name must exist on the target. If the backup covers roles, those that the target lacks are created as they were, superusers and logins too, and stay even if the load fails.")
	} else {
		warnings = append(warnings, fmt.Sprintf("Owners and privileges are not restored: every object will belong to %q.", p.User))
	}
	if o.JobCount() > 1 {
		warnings = append(warnings, fmt.Sprintf("With %d jobs the load is not one transaction, so a failure leaves a partly loaded database. The dump lies in the runner's staging directory as plaintext until the restore ends.", o.JobCount()))
	}
	if len(o.Only) > 0 {
		warnings = append(warnings, "Only the chosen tables and what they need are restored; foreign keys to other tables are left out.")
	}
	return warnings, nil
}

func postgresName(name string) error {
	if len(name) > maxPostgresName {
		return fmt.Errorf("%q is longer than PostgreSQL's %d bytes", name, maxPostgresName)
	}
	return plainText(name)
}

func (p Postgres) check(c checker) {
	if p.Host == "" && p.Kubernetes == nil {
		c.at("host").failf("a value is required")
	}
	c.optional("host", p.Host, databaseHost)
	c.between("port", p.Port, 1, 65535)
	c.required("database", p.Database, postgresName)
	c.required("user", p.User, postgresName)
	p.Password.check(c.at("password"))
	p.Kubernetes.check(c.at("kubernetes"))
	c.each("include_schemas", p.IncludeSchemas, plainText)
	c.each("exclude_schemas", p.ExcludeSchemas, plainText)
	c.each("include_tables", p.IncludeTables, plainText)
	c.each("exclude_tables", p.ExcludeTables, plainText)
	c.optional("lock_timeout", string(p.LockTimeout), lasting("1s", "1d"))
	c.optional("sslmode", p.SSLMode, oneOf("disable", "allow", "prefer", "require", "verify-ca", "verify-full"))
	checkTLSFiles(c, p.SSLRootCert, p.SSLCert, p.SSLKey)
}
