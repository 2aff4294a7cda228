package spec

import (
	"cmp"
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
}

// The server cuts a longer name short, which would name another database.
const maxPostgresName = 63

// Engine implements Settings.
func (Postgres) Engine() EngineName { return "postgres" }

// PortNumber is the port, or PostgreSQL's usual one.
func (p Postgres) PortNumber() string { return strconv.Itoa(valueOr(p.Port, 5432)) }

// TLSMode is sslmode. Naming a CA without it means that the server is verified.
func (p Postgres) TLSMode() string {
	if p.SSLRootCert != "" {
		return cmp.Or(p.SSLMode, "verify-full")
	}
	return cmp.Or(p.SSLMode, "prefer")
}

// Location implements Settings.
func (p Postgres) Location() string { return p.Server() + "/" + p.Database }

// Server implements Settings.
func (p Postgres) Server() string { return net.JoinHostPort(p.Host, p.PortNumber()) }

// DatabaseName implements OnServer.
func (p Postgres) DatabaseName() string { return p.Database }

// Needs implements Settings.
func (p Postgres) Needs() Needs {
	return Needs{
		Paths: present(p.SSLRootCert, p.SSLCert, p.SSLKey), Hosts: []string{p.Server()},
		Address: fmt.Sprintf("%s sslmode=%s sslrootcert=%s", p.Server(), p.TLSMode(), p.SSLRootCert),
	}
}

// NewName implements Settings.
func (p Postgres) NewName(_ RestoreOptions, now time.Time) string {
	suffix := now.UTC().Format("_restored_20060102_150405")
	stem := p.Database[:min(len(p.Database), maxPostgresName-len(suffix))]
	return strings.ToValidUTF8(stem, "") + suffix
}

// ReviewRestore implements Settings.
func (p Postgres) ReviewRestore(o RestoreOptions, _ Settings) ([]string, error) {
	if o.Swap {
		return nil, errors.New("swap is for files and SQLite; restore into a new database and point the application at it")
	}
	if err := postgresName(o.Into); err != nil {
		return nil, fmt.Errorf("into: %w", err)
	}
	warnings := []string{fmt.Sprintf("A dump runs code: its SQL is executed on %s as %q. Restore only from a database whose owners you trust with that role.", p.Server(), p.User)}
	if o.KeepOwners {
		warnings = append(warnings, "Owners and privileges are restored, so every role that they name must exist on the target.")
	} else {
		warnings = append(warnings, fmt.Sprintf("Owners and privileges are not restored: every object will belong to %q.", p.User))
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
	c.required("host", p.Host, func(host string) error {
		if strings.ContainsAny(host, ",@") || strings.Contains(host, "://") {
			return fmt.Errorf("give one host name, address or socket directory, not a URL or a list: %w", ErrNotAReference)
		}
		if strings.Count(host, ":") == 1 {
			return fmt.Errorf("%q has a port in it; give that as port", host)
		}
		return plainText(host)
	})
	c.between("port", p.Port, 1, 65535)
	c.required("database", p.Database, postgresName)
	c.required("user", p.User, postgresName)
	p.Password.check(c.at("password"))
	c.optional("sslmode", p.SSLMode, oneOf("disable", "allow", "prefer", "require", "verify-ca", "verify-full"))
	c.optional("sslrootcert", p.SSLRootCert, absolutePath)
	c.optional("sslcert", p.SSLCert, absolutePath)
	c.optional("sslkey", p.SSLKey, absolutePath)
	if given(p.SSLCert) && p.SSLKey == "" || given(p.SSLKey) && p.SSLCert == "" {
		c.failf("set both sslcert and sslkey, or neither")
	}
}
