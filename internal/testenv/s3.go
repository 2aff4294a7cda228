package testenv

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// The S3 servers' credentials, and the variables that Main puts them in.
const (
	AccessKey         = "test-access-key"
	SecretKey         = "marker-s3-secret-7c1e"
	AccessKeyVariable = "TEST_S3_ACCESS_KEY"
	SecretKeyVariable = "TEST_S3_SECRET_KEY"
)

// S3Server is a running server, and a client that goes round agecask.
type S3Server struct {
	Endpoint string
	Client   *s3.Client
	// Dir holds its data.
	Dir string
}

func newS3Server(port int, dir string) S3Server {
	endpoint := fmt.Sprintf("http://127.0.0.1:%d", port)
	return S3Server{endpoint, s3.New(s3.Options{
		BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials:                credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""),
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
	}), dir}
}

// ready writes, since both servers answer before they can store.
func (s S3Server) ready() bool {
	ctx, bucket := context.Background(), aws.String("ready")
	_, _ = s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket})
	_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: bucket, Body: strings.NewReader("x")})
	return err == nil
}

var minio, seaweed shared[S3Server]

// MinIO returns the package's MinIO server. It has a KMS key, for server-side encryption.
func MinIO(t testing.TB) S3Server {
	t.Helper()
	program := Tool(t, "minio")
	return minio.get(t, func() (S3Server, error) {
		dir, err := serverDir()
		ports, portErr := freePorts(1)
		if err != nil || portErr != nil {
			return S3Server{}, cmp.Or(err, portErr)
		}
		cmd := exec.Command(program, "server", "--quiet", "--certs-dir", filepath.Join(dir, "certs"), "--address", fmt.Sprintf("127.0.0.1:%d", ports[0]), filepath.Join(dir, "data"))
		cmd.Env = append(os.Environ(), "MINIO_ROOT_USER="+AccessKey, "MINIO_ROOT_PASSWORD="+SecretKey,
			"MINIO_KMS_SECRET_KEY=test-key:"+strings.Repeat("A", 43)+"=")
		cmd.SysProcAttr = serverAttributes(false)
		server := newS3Server(ports[0], filepath.Join(dir, "data"))
		return server, serve(cmd, dir, syscall.SIGKILL, server.ready)
	})
}

// SeaweedFS returns the package's SeaweedFS server.
func SeaweedFS(t testing.TB) S3Server {
	t.Helper()
	program := Tool(t, "weed")
	return seaweed.get(t, func() (S3Server, error) {
		dir, err := serverDir()
		ports, portErr := freePorts(8)
		if err != nil || portErr != nil {
			return S3Server{}, cmp.Or(err, portErr)
		}
		args := []string{"server", "-s3", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
			"-master.volumeSizeLimitMB=64", "-volume.max=0", "-s3.port.iceberg=0"}
		for i, service := range []string{"s3", "master", "volume", "filer"} {
			args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
		}
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), "AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey)
		cmd.SysProcAttr = serverAttributes(false)
		server := newS3Server(ports[0], dir)
		return server, serve(cmd, dir, syscall.SIGKILL, server.ready)
	})
}

// NewBucket makes a bucket and returns a destination's settings for it. With
// Object Lock enabled it also keeps versions.
func (s S3Server) NewBucket(t testing.TB, objectLock bool) *spec.S3 {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text())
	_, err := s.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name, ObjectLockEnabledForBucket: &objectLock})
	Must(t, err)
	return &spec.S3{
		Bucket: name, Prefix: "prod", Endpoint: s.Endpoint, AllowHTTP: new(true),
		AccessKeyID: &spec.Secret{Env: AccessKeyVariable}, SecretAccessKey: &spec.Secret{Env: SecretKeyVariable},
	}
}

// Handler passes requests on to the server.
func (s S3Server) Handler(t testing.TB) http.Handler {
	t.Helper()
	target, err := url.Parse(s.Endpoint)
	Must(t, err)
	return &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
}

// Resign signs a request again after a proxy has changed it.
func Resign(r *http.Request) error {
	return v4.NewSigner().SignHTTP(r.Context(), aws.Credentials{AccessKeyID: AccessKey, SecretAccessKey: SecretKey},
		r, r.Header.Get("X-Amz-Content-Sha256"), "s3", "us-east-1", time.Now())
}

// Proxy puts a handler in front of the server, to watch requests or inject faults, and returns its endpoint.
func (s S3Server) Proxy(t testing.TB, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) string {
	t.Helper()
	server := s.Handler(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	t.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })
	return proxy.URL
}

// Keys lists a bucket's objects and unfinished uploads.
func (s S3Server) Keys(t testing.TB, bucket string) (keys []string) {
	t.Helper()
	objects, err := s.Client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &bucket})
	Must(t, err)
	for _, o := range objects.Contents {
		keys = append(keys, *o.Key)
	}
	return append(keys, s.Unfinished(t, bucket)...)
}

// Unfinished lists the keys of a bucket's unfinished uploads.
func (s S3Server) Unfinished(t testing.TB, bucket string) (keys []string) {
	t.Helper()
	uploads, err := s.Client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &bucket})
	Must(t, err)
	for _, u := range uploads.Uploads {
		// Without a prefix, MinIO lists the uploads of every bucket.
		own, err := s.Client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &bucket, Prefix: u.Key})
		if Must(t, err); len(own.Uploads) > 0 {
			keys = append(keys, *u.Key)
		}
	}
	return keys
}
