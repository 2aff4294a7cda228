package blob

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func example(t *testing.T, name string) []byte {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "iam", name+".json"))
	must(t, err)
	return text
}

// limitedTo opens a bucket through the credential chain, which holds a session under an example policy.
func limitedTo(t *testing.T, policy string, settings spec.S3) Bucket {
	server := testenv.MinIO(t)
	session, err := sts.New(sts.Options{BaseEndpoint: &server.Endpoint, Region: "us-east-1", Credentials: server.Client.Options().Credentials}).
		AssumeRole(t.Context(), &sts.AssumeRoleInput{
			RoleArn: new("arn:aws:iam::123456789012:role/" + policy), RoleSessionName: &policy,
			Policy: new(strings.ReplaceAll(string(example(t, policy)), ":::backups", ":::"+settings.Bucket)),
		})
	must(t, err)
	t.Setenv("AWS_ACCESS_KEY_ID", *session.Credentials.AccessKeyId)
	t.Setenv("AWS_SECRET_ACCESS_KEY", *session.Credentials.SecretAccessKey)
	t.Setenv("AWS_SESSION_TOKEN", *session.Credentials.SessionToken)
	settings.AccessKeyID, settings.SecretAccessKey = nil, nil
	return openBucket(t, &settings)
}

func TestExamplePoliciesAllowTheirJobAndNoMore(t *testing.T) {
	server := testenv.MinIO(t)
	for policy, allowed := range map[string]string{
		"writer":   "Upload Put Stat List Abort",
		"pruner":   "Upload Put Stat List Abort Get Delete",
		"restorer": "Stat List Get",
	} {
		for _, versioned := range []bool{false, true} {
			settings := server.NewBucket(t, versioned)
			put(t, openBucket(t, settings), key, "x")
			abandonUpload(t, server, settings, key)
			for call, err := range everyCall(t, limitedTo(t, policy, *settings)) {
				if may := strings.Contains(allowed, call); may && err != nil || !may && !errors.Is(err, ErrDenied) {
					t.Errorf("%s, versioned %t: %s: %v", policy, versioned, call, err)
				}
			}
			settings.Prefix = "production"
			for call, err := range everyCall(t, limitedTo(t, policy, *settings)) {
				if call != "Abort" && !errors.Is(err, ErrDenied) { // there is nothing to abort
					t.Errorf("%s outside its prefix: %s: %v", policy, call, err)
				}
			}
		}
	}
}

func TestExamplePoliciesOnOldVersions(t *testing.T) {
	settings := testenv.MinIO(t).NewBucket(t, true)
	settings.ObjectLock = &spec.ObjectLock{Mode: "governance", Duration: "1h"}
	writer, pruner, restorer := limitedTo(t, "writer", *settings), limitedTo(t, "pruner", *settings), limitedTo(t, "restorer", *settings)
	old := put(t, writer, key, "old")
	u := upload(key, []byte("locked"))
	u.LockUntil = time.Now().Add(time.Hour).Truncate(time.Second)
	locked, err := writer.Upload(t.Context(), u)
	must(t, err)

	if stored, err := writer.Stat(t.Context(), old); err != nil || stored.Size != 3 || stored.Ref != old {
		t.Errorf("the writer sees %+v, %v", stored, err)
	}
	if stored, err := pruner.Stat(t.Context(), Ref{key, locked}); err != nil || !stored.LockedUntil.Equal(u.LockUntil) {
		t.Errorf("the pruner sees %+v, %v", stored, err)
	}
	wantObject(t, restorer, old, []byte("old"))
	for _, b := range []Bucket{writer, restorer} {
		if err := b.Delete(t.Context(), old); !errors.Is(err, ErrDenied) {
			t.Errorf("deleting a version: %v", err)
		}
	}
	must(t, pruner.Delete(t.Context(), old))
	wantKeys(t, restorer, "", key)
	if _, err := writer.Stat(t.Context(), old); !errors.Is(err, ErrNotFound) {
		t.Errorf("the writer misses that a version is gone: %v", err)
	}
}

func TestProbeExplainsTheWriterPolicy(t *testing.T) {
	settings := testenv.MinIO(t).NewBucket(t, true)
	writer := limitedTo(t, "writer", *settings)
	_, err := Probe(t.Context(), writer, spec.Destination{S3: settings}, "ws", "test")
	wantError(t, err, "set read_back = false")
	note, err := Probe(t.Context(), writer, spec.Destination{S3: settings, ReadBack: new(false)}, "ws", "test")
	if err != nil || !strings.Contains(note, "may not delete") {
		t.Errorf("got %q, %v", note, err)
	}
}

func TestExampleLifecycleNeverExpiresACurrentBackup(t *testing.T) {
	var lifecycle types.BucketLifecycleConfiguration
	decoder := json.NewDecoder(bytes.NewReader(example(t, "lifecycle")))
	decoder.DisallowUnknownFields()
	must(t, decoder.Decode(&lifecycle))
	for _, rule := range lifecycle.Rules {
		if e := rule.Expiration; e != nil && (e.Days != nil || e.Date != nil) {
			t.Errorf("rule %s expires current objects", *rule.ID)
		}
	}
	server := testenv.MinIO(t)
	_, err := server.Client.PutBucketLifecycleConfiguration(t.Context(), &s3.PutBucketLifecycleConfigurationInput{
		Bucket: &server.NewBucket(t, true).Bucket, LifecycleConfiguration: &lifecycle,
	})
	must(t, err)
}
