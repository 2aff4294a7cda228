package blob

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/agecask/terraform-provider-agecask/internal/egress"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const (
	requestAttempts = 5
	// silenceLimit is how long a connection may move no byte in either direction.
	silenceLimit = 60 * time.Second
)

func openS3(ctx context.Context, settings spec.S3, guard *egress.Guard) (Bucket, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(settings.Region),
		config.WithDefaultRegion("us-east-1"),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient()),
		config.WithRetryer(newRetryer),
	}
	id, idErr := secret.Resolve(settings.AccessKeyID)
	key, keyErr := secret.Resolve(settings.SecretAccessKey)
	if err := cmp.Or(idErr, keyErr); err != nil {
		return nil, fmt.Errorf("S3 credentials: %w", err)
	}
	if settings.AccessKeyID != nil {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id.Reveal(), key.Reveal(), "")))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if cfg.HTTPClient, err = newGuardedClient(cfg.HTTPClient, settings, guard); err != nil {
		return nil, err
	}
	if settings.AssumeRole != nil {
		cfg.Credentials = assumeRole(cfg, *settings.AssumeRole)
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		if settings.Endpoint != "" {
			o.BaseEndpoint = &settings.Endpoint
		}
		o.UsePathStyle = settings.UsesPathStyle(o.BaseEndpoint != nil)
		// Several providers refuse the SDK's default checksums, or store their framing. Content-MD5 works on all.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return &s3Bucket{client, settings, id, key}, nil
}

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = requestAttempts
		o.RateLimiter = ratelimit.None // a long upload must outlive many unrelated hiccups
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
	})
}

func backoff(attempt int) time.Duration { return 125 * time.Millisecond << attempt }

func assumeRole(cfg aws.Config, role spec.AssumeRole) aws.CredentialsProvider {
	client := sts.NewFromConfig(cfg, func(o *sts.Options) {
		if role.STSEndpoint != "" {
			o.BaseEndpoint = &role.STSEndpoint
		}
	})
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(client, role.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = "agecask"
		o.ExternalID = optional(role.ExternalID)
	}))
}

// guardedClient judges the request that is really sent, since an endpoint can
// also come from the SDK's variables and files.
type guardedClient struct {
	transport *http.Transport
	allowHTTP bool
}

func newGuardedClient(base aws.HTTPClient, settings spec.S3, guard *egress.Guard) (aws.HTTPClient, error) {
	buildable, ok := base.(*awshttp.BuildableClient)
	if !ok {
		return nil, errors.New("the AWS SDK replaced its HTTP client")
	}
	transport := buildable.GetTransport()
	guard.Restrict(transport)
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn}, nil
	}
	transport.DisableCompression = true
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns // a store reads many records at once
	if settings.CAFile != "" {
		pem, err := os.ReadFile(settings.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", settings.CAFile)
		}
	}
	return guardedClient{transport, settings.HTTPAllowed()}, nil
}

// refusal is a request that was not sent or followed, and never will be.
type refusal string

func (r refusal) Error() string { return string(r) }

// RetryableError is how the SDK asks whether to try again.
func (refusal) RetryableError() bool { return false }

func (c guardedClient) Do(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !c.allowHTTP {
		return nil, refusal(fmt.Sprintf("the endpoint %s is not HTTPS, and allow_http is not set", request.URL.Host))
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil || response.StatusCode/100 != 3 {
		return response, err
	}
	defer response.Body.Close()
	hint := "check endpoint and region"
	if region := response.Header.Get("X-Amz-Bucket-Region"); region != "" {
		hint = fmt.Sprintf("the bucket is in region %q", region)
	}
	return nil, refusal(fmt.Sprintf("%s answered with a redirect (%d), which is never followed; %s", request.URL.Host, response.StatusCode, hint))
}

// impatientConn turns a stalled connection into an error that can be retried.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
