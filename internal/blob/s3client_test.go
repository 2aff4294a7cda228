package blob

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// unreachable returns the endpoint of a server that no request may reach.
func unreachable(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %s was sent", r.Method, r.URL) }))
	t.Cleanup(server.Close)
	return server.URL
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	t.Parallel()
	elsewhere := unreachable(t)
	for _, status := range []int{http.StatusMovedPermanently, http.StatusTemporaryRedirect} {
		b := openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
			http.Redirect(w, r, elsewhere, status)
		}))
		for _, err := range everyCall(t, b) {
			wantError(t, err, `never followed; the bucket is in region "eu-west-3"`)
		}
	}
}

func TestHTTPFromTheEnvironmentNeedsAllowHTTP(t *testing.T) {
	server := testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	settings.Endpoint = ""
	t.Setenv("AWS_ENDPOINT_URL", server.Endpoint)
	roundTrip(t, openBucket(t, settings), 1)

	settings.AllowHTTP = nil
	t.Setenv("AWS_ENDPOINT_URL", unreachable(t))
	for _, err := range everyCall(t, openBucket(t, settings)) {
		wantError(t, err, "allow_http is not set")
	}
}

func TestPrivateCA(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	front := httptest.NewUnstartedServer(server.Handler(t))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	defer front.Close()
	settings := server.NewBucket(t, false)
	settings.Endpoint, settings.AllowHTTP = front.URL, nil
	_, err := openBucket(t, settings).List(t.Context(), "")
	wantError(t, err, "certificate")

	settings.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(settings.CAFile, []byte("no certificate"), 0o600))
	_, err = Open(t.Context(), spec.Destination{S3: settings})
	wantError(t, err, "holds no PEM certificate")

	must(t, os.WriteFile(settings.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
	roundTrip(t, openBucket(t, settings), 6*mib)
}

func TestAssumeRoleSignsWithTheSession(t *testing.T) {
	t.Parallel()
	settings := proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Header.Get("X-Amz-Security-Token") == "" || strings.Contains(r.Header.Get("Authorization"), testenv.AccessKey) {
			t.Errorf("%s %s is not signed by the role", r.Method, r.URL)
		}
		server.ServeHTTP(w, r)
	})
	settings.AssumeRole = &spec.AssumeRole{RoleARN: "arn:aws:iam::123456789012:role/backup", STSEndpoint: testenv.MinIO(t).Endpoint}
	roundTrip(t, openBucket(t, settings), 100)
}

func TestCredentialsStayOutOfErrors(t *testing.T) {
	wrong := testenv.MinIO(t).NewBucket(t, false)
	wrong.SecretAccessKey = &spec.Secret{Env: "WRONG_SECRET"}
	t.Setenv("WRONG_SECRET", "not-"+testenv.SecretKey)
	// With the two swapped, the secret travels as the key id, which some servers quote.
	swapped := proxied(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		refuse(w, http.StatusForbidden, "InvalidAccessKeyId", r.Header.Get("Authorization"))
	})
	swapped.AccessKeyID, swapped.SecretAccessKey = swapped.SecretAccessKey, swapped.AccessKeyID
	for _, settings := range []*spec.S3{wrong, swapped} {
		for call, err := range everyCall(t, openBucket(t, settings)) {
			if !errors.Is(err, ErrDenied) || strings.Contains(err.Error(), testenv.SecretKey) || strings.Contains(err.Error(), testenv.AccessKey) {
				t.Errorf("%s: %v", call, err)
			}
		}
	}
}
