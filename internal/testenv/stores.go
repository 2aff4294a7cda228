package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sts"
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

// StoreSession returns the variables of a session under the example policy of a store's "client" or "runner".
func (s S3Server) StoreSession(t testing.TB, bucket, role string) map[string]string {
	t.Helper()
	policy, err := os.ReadFile(filepath.Join(Root(), "examples", "iam", "store-"+role+".json"))
	Must(t, err)
	session, err := sts.New(sts.Options{BaseEndpoint: &s.Endpoint, Region: "us-east-1", Credentials: s.Client.Options().Credentials}).
		AssumeRole(t.Context(), &sts.AssumeRoleInput{
			RoleArn: new("arn:aws:iam::123456789012:role/" + role), RoleSessionName: &role,
			Policy: new(strings.ReplaceAll(string(policy), ":::agecask-state", ":::"+bucket)),
		})
	Must(t, err)
	c := session.Credentials
	return map[string]string{"AWS_ACCESS_KEY_ID": *c.AccessKeyId, "AWS_SECRET_ACCESS_KEY": *c.SecretAccessKey, "AWS_SESSION_TOKEN": *c.SessionToken}
}
