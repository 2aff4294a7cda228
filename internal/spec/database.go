package spec

import (
	"fmt"
	"strings"
)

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
