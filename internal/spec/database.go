package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

const defaultLockLimit = 5 * time.Minute

var errSwapOfDatabase = errors.New("swap is for files and SQLite; restore into a new database and point the application at it")

// restoredName ends the name that a restore gets if it is given none.
func restoredName(now time.Time) string { return now.UTC().Format("restored_20060102_150405") }

// tlsMode takes a CA without an sslmode to mean that the server is verified.
func tlsMode(sslmode, authority string) string {
	if authority != "" {
		return cmp.Or(sslmode, "verify-full")
	}
	return cmp.Or(sslmode, "prefer")
}

func databaseHost(host string) error {
	if strings.ContainsAny(host, ",@") || strings.Contains(host, "://") {
		return fmt.Errorf("give one host name, address or socket, not a URL or a list: %w", ErrNotAReference)
	}
	if strings.Count(host, ":") == 1 {
		return fmt.Errorf("%q has a port in it; give that as port", host)
	}
	return plainText(host)
}

func checkTLSFiles(c checker, authority, certificate, key string) {
	c.optional("sslrootcert", authority, absolutePath)
	c.optional("sslcert", certificate, absolutePath)
	c.optional("sslkey", key, absolutePath)
	if given(certificate) && key == "" || given(key) && certificate == "" {
		c.failf("set both sslcert and sslkey, or neither")
	}
}
