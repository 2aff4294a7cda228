package testenv

import (
	"fmt"
	"testing"
)

// StoreAddress returns the address of a store that is not made yet. Its password goes in PGPASSWORD.
func (s PostgresServer) StoreAddress() string {
	return fmt.Sprintf("postgres://admin@127.0.0.1:%d/postgres?sslmode=disable&schema=%s", s.Port, UniqueName("store"))
}

// StoreAddress returns the address of a store that is not made yet, in a new bucket.
func (s S3Server) StoreAddress(t testing.TB) string {
	t.Helper()
	return "s3://" + s.NewBucket(t, false).Bucket + "/store?endpoint=" + s.Endpoint
}

// StoreLogins are the variables with which a process reaches those stores.
var StoreLogins = map[string]string{"AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey, "PGPASSWORD": Password}

// LogIn sets StoreLogins for a test that is not itself parallel, and for its subtests.
func LogIn(t testing.TB) {
	for name, value := range StoreLogins {
		t.Setenv(name, value)
	}
}
