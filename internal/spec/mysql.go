package spec

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// MySQL is one database on a MySQL or MariaDB server.
type MySQL struct {
	Host        string      `json:"host,omitzero"`
	Port        *int        `json:"port,omitzero"`
	Database    string      `json:"database,omitzero"`
	User        string      `json:"user,omitzero"`
	Password    *Secret     `json:"password,omitzero"`
	SSLMode     string      `json:"sslmode,omitzero"`
	SSLRootCert string      `json:"sslrootcert,omitzero"`
	SSLCert     string      `json:"sslcert,omitzero"`
	SSLKey      string      `json:"sslkey,omitzero"`
	LockTimeout Duration    `json:"lock_timeout,omitzero"`
	Kubernetes  *Kubernetes `json:"kubernetes,omitzero"`
}

const maxMySQLName = 64 // characters

// Engine implements Settings.
func (MySQL) Engine() EngineName { return "mysql" }

// HostName is the host, which in a pod defaults to the pod itself.
func (m MySQL) HostName() string { return cmp.Or(m.Host, "127.0.0.1") }

// PortNumber is the port, or MySQL's usual one.
func (m MySQL) PortNumber() string { return strconv.Itoa(valueOr(m.Port, 3306)) }

// TLSMode is sslmode, or its default.
func (m MySQL) TLSMode() string { return tlsMode(m.SSLMode, m.SSLRootCert) }

// LockLimit is how long one lock is waited for.
func (m MySQL) LockLimit() time.Duration { return m.LockTimeout.Or(defaultLockLimit) }

func (m MySQL) address() string { return net.JoinHostPort(m.HostName(), m.PortNumber()) }

// Location implements Settings.
func (m MySQL) Location() string { return m.Server() + "/" + m.Database }

// Server implements Settings.
func (m MySQL) Server() string { return m.Kubernetes.where(m.address()) }

// DatabaseName implements OnServer.
func (m MySQL) DatabaseName() string { return m.Database }

// Needs implements Settings.
func (m MySQL) Needs() Needs {
	return m.Kubernetes.needs(Needs{
		Paths: present(m.SSLRootCert, m.SSLCert, m.SSLKey), Hosts: []string{m.address()},
		Address: fmt.Sprintf("mysql %s sslmode=%s sslrootcert=%s", m.address(), m.TLSMode(), m.SSLRootCert),
	})
}

// NewName implements Settings.
func (m MySQL) NewName(_ RestoreOptions, now time.Time) string {
	suffix, stem := "_"+restoredName(now), []rune(m.Database)
	return string(stem[:min(len(stem), maxMySQLName-len(suffix))]) + suffix
}

// ReviewRestore implements Settings.
func (m MySQL) ReviewRestore(o RestoreOptions, _ Settings) ([]string, error) {
	if o.Swap {
		return nil, errSwapOfDatabase
	}
	if err := mysqlName(o.Into); err != nil {
		return nil, fmt.Errorf("into: %w", err)
	}
	warnings := []string{
		fmt.Sprintf("A dump runs code: its SQL is executed on %s as %q. Restore only from a database whose owners you trust with that user.", m.Server(), m.User),
		"The load is not one transaction: if it fails halfway, the new database stays, incomplete.",
	}
	if len(o.Only) > 0 {
		return append(warnings, "Only the chosen tables are restored: no views, triggers, routines or events, and no foreign keys to other tables."), nil
	}
	warnings = append(warnings, "Where views, triggers, routines and events name the original database, they will name the new one. Events are restored disabled.")
	if o.KeepOwners {
		return append(warnings, "Definers are restored, so every account that they name must exist on the target."), nil
	}
	return append(warnings, fmt.Sprintf("Definers are not restored: views, triggers, routines and events will run with the rights of %q.", m.User)), nil
}

func mysqlName(name string) error {
	switch {
	case utf8.RuneCountInString(name) > maxMySQLName:
		return fmt.Errorf("%q is longer than MySQL's %d characters", name, maxMySQLName)
	case strings.HasSuffix(name, " ") || strings.ContainsFunc(name, func(r rune) bool { return r > 0xffff }):
		return fmt.Errorf("%q is not a MySQL name, which has no space at its end and no four-byte character", name)
	}
	return plainText(name)
}

func (m MySQL) check(c checker) {
	if m.Kubernetes == nil || m.Host != "" {
		c.required("host", m.Host, databaseHost)
	}
	c.between("port", m.Port, 1, 65535)
	c.required("database", m.Database, mysqlName)
	c.required("user", m.User, plainText)
	m.Password.check(c.at("password"))
	c.optional("sslmode", m.SSLMode, oneOf("disable", "prefer", "require", "verify-ca", "verify-full"))
	checkTLSFiles(c, m.SSLRootCert, m.SSLCert, m.SSLKey)
	if verifies := strings.HasPrefix(m.SSLMode, "verify-"); given(m.SSLMode) && (verifies && m.SSLRootCert == "" || !verifies && given(m.SSLRootCert)) {
		c.failf("sslrootcert goes with sslmode verify-ca or verify-full, and they need it")
	}
	c.optional("lock_timeout", string(m.LockTimeout), lasting("1s", "1d"))
	m.Kubernetes.check(c.at("kubernetes"))
}
