package s3store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// actAs puts a session under an example policy in the credential chain.
func (s site) actAs(role string) {
	policy, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "iam", "store-"+role+".json"))
	testenv.Must(s.t, err)
	session, err := sts.New(sts.Options{BaseEndpoint: &s.Endpoint, Region: "us-east-1", Credentials: s.Client.Options().Credentials}).
		AssumeRole(s.t.Context(), &sts.AssumeRoleInput{
			RoleArn: new("arn:aws:iam::123456789012:role/" + role), RoleSessionName: &role,
			Policy: new(strings.ReplaceAll(string(policy), ":::agecask-state", ":::"+s.bucket)),
		})
	testenv.Must(s.t, err)
	s.t.Setenv("AWS_ACCESS_KEY_ID", *session.Credentials.AccessKeyId)
	s.t.Setenv("AWS_SECRET_ACCESS_KEY", *session.Credentials.SecretAccessKey)
	s.t.Setenv("AWS_SESSION_TOKEN", *session.Credentials.SessionToken)
}

func TestExamplePoliciesSeparateClientsFromRunners(t *testing.T) {
	ctx, s := t.Context(), newSite(t, false)
	for _, role := range []string{"client", "runner"} {
		s.actAs(role)
		b := s.established(s.Endpoint)
		testenv.Must(t, store.Save(ctx, b, store.Key("default/"+role+"/first"), 1, store.Absent))
		for key, writers := range map[store.Key]string{
			"default/client/source/shop": "client", "default/client/hold/a": "client", "_installation/client/runner/db": "client",
			"default/client/source/runner/x": "client", "default/runner/slot/client/x": "runner", "default/runner/probe/source/client/db": "runner",
			"default/runner/catalog/a": "runner", "_installation/runner/trail/client/1": "runner",
			"default/client/request/a": "client runner", "default/client/cancel/a": "client runner", "default/client/restore/a": "client runner",
		} {
			err := store.Save(ctx, b, key, 1, store.Absent)
			if err == nil {
				err = b.Delete(ctx, key, store.Any)
			}
			if may := strings.Contains(writers, role); may && err != nil || !may && !errors.Is(err, blob.ErrDenied) {
				t.Errorf("a %s writes %s: %v", role, key, err)
			}
		}
	}
}
