package pgstore

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Address is a postgres:// URL, as libpq reads it, with the further option "schema".
type Address struct {
	// Public is the URL without its passwords.
	Public      string
	HasPassword bool
	// Schema is empty if the URL names none.
	Schema string
	Config *pgxpool.Config
}

// ParseAddress reads a URL, and libpq's variables and password file. No error shows a password.
func ParseAddress(text string) (Address, error) {
	u, err := url.Parse(text)
	// An unescaped "/", "?", "#" or "@" in a password moves the rest of it to where it would be shown.
	if err != nil || strings.Contains(u.EscapedPath()+u.RawQuery, "@") || strings.Contains(text, "#") || strings.Count(text, "@") > 1 {
		return Address{}, errors.New("the address is not a URL such as postgres://USER@HOST:PORT/DATABASE; special characters must be percent-encoded")
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Address{}, errors.New("the options of the postgres:// address are not NAME=VALUE pairs joined by &")
	}
	var a Address
	if _, a.HasPassword = u.User.Password(); a.HasPassword {
		u.User = url.User(u.User.Username())
	}
	for name := range options {
		if strings.Contains(strings.ToLower(name), "password") {
			options.Del(name)
			a.HasPassword, u.RawQuery = true, options.Encode()
		}
	}
	a.Public, a.Schema = u.String(), options.Get("schema")
	if a.Config, err = pgxpool.ParseConfig(text); err != nil {
		if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseErr.ConnString = a.Public
		}
		return Address{}, err
	}
	if len(a.Schema) > maxNameSize {
		return Address{}, fmt.Errorf("the name of a schema has at most %d bytes", maxNameSize)
	}
	parameters := a.Config.ConnConfig.RuntimeParams
	if delete(parameters, "schema"); parameters["application_name"] == "" {
		parameters["application_name"] = "agecask"
	}
	return a, nil
}

// maxNameSize is where PostgreSQL cuts a name short.
const maxNameSize = 63
