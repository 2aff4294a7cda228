package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"
)

// ClickHouse is one database on one ClickHouse server, reached over its HTTP interface.
type ClickHouse struct {
	URL       string   `json:"url,omitzero"`
	AllowHTTP *bool    `json:"allow_http,omitzero"`
	CAFile    string   `json:"ca_file,omitzero"`
	Database  string   `json:"database,omitzero"`
	User      string   `json:"user,omitzero"`
	Password  *Secret  `json:"password,omitzero"`
	Mode      string   `json:"mode,omitzero"`
	Staging   *Staging `json:"staging,omitzero"`
}

// Engine implements Settings.
func (ClickHouse) Engine() EngineName { return "clickhouse" }

// Location implements Settings.
func (h ClickHouse) Location() string { return h.Server() + "/" + h.Database }

// DatabaseName implements OnServer.
func (h ClickHouse) DatabaseName() string { return h.Database }

// Server implements Settings.
func (h ClickHouse) Server() string {
	u, err := url.Parse(h.URL)
	if err != nil {
		return ""
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// Needs implements Settings. The staging bucket is opened as a destination is, under the same guard.
func (h ClickHouse) Needs() Needs {
	s := valueOr(h.Staging, Staging{})
	return Needs{
		Paths: present(h.CAFile, s.CAFile), Hosts: []string{h.Server()},
		Address: fmt.Sprintf("%s ca_file=%s staging=%s server_endpoint=%s ca_file=%s", h.URL, h.CAFile, s.Destination().Location(), s.ServerEndpoint, s.CAFile),
	}
}

func (h ClickHouse) staging() (_ Staging, direct bool) { return *h.Staging, h.Mode == "direct" }

// NewName implements Settings.
func (h ClickHouse) NewName(_ RestoreOptions, now time.Time) string {
	return h.Database + "_" + restoredName(now)
}

// ReviewRestore implements Settings.
func (h ClickHouse) ReviewRestore(o RestoreOptions, _ Settings) ([]string, error) {
	if o.Swap {
		return nil, errSwapOfDatabase
	}
	if o.KeepOwners {
		return nil, errors.New("keep_owners does not apply: a ClickHouse backup holds no users or grants")
	}
	warnings := []string{
		fmt.Sprintf("A backup runs code: its tables, views and dictionaries are created on %s as %q. Restore only from a database whose owners you trust with that user.", h.Server(), h.User),
		fmt.Sprintf("What the server loads passes unencrypted through %s, and is deleted there afterwards.", h.Staging.Destination().Location()),
		"The copy is cut off from the original: replicated tables come back unreplicated, tables that consume a queue as Null, materialized views that write to or are fed by another database are left out or become tables, and refreshable ones with TO or APPEND are stopped.",
	}
	if len(o.Only) > 0 {
		warnings = append(warnings, "Only the chosen tables are restored. A view or dictionary among them needs the tables that it reads to be chosen too.")
	}
	return warnings, nil
}

func (h ClickHouse) check(c checker) {
	c.required("url", h.URL, func(text string) error {
		if strings.ContainsAny(text, "@?#") {
			return fmt.Errorf("the URL cannot carry credentials or a query; use user and the password block: %w", ErrNotAReference)
		}
		u, err := url.Parse(text)
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
			return fmt.Errorf("%q is not the URL of the HTTP interface, such as https://clickhouse.example.com:8443", text)
		case u.Scheme == "http" && !valueOr(h.AllowHTTP, false):
			return errors.New("the URL is not HTTPS, and the password and the staging key are sent to it; set allow_http = true only on a network that you trust")
		}
		return nil
	})
	c.optional("ca_file", h.CAFile, absolutePath)
	c.required("database", h.Database, plainText)
	c.required("user", h.User, func(user string) error {
		if strings.Contains(user, ":") {
			return fmt.Errorf("a user's name cannot hold a colon; give the password in its own block: %w", ErrNotAReference)
		}
		return plainText(user)
	})
	h.Password.check(c.at("password"))
	c.optional("mode", h.Mode, oneOf("staged", "direct"))
	if h.Staging == nil {
		c.failf("a staging block is required: the server writes and reads its backups in a bucket")
	} else {
		h.Staging.check(c.at("staging"))
	}
}
