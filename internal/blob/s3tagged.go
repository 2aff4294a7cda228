package blob

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// The ways in which a conditional write fails, other than for good.
var (
	ErrCondition   = errors.New("the object is not as expected")
	ErrUnsupported = errors.New("the server does not implement the request")
	// ErrBusy was not carried out, and may be tried again.
	ErrBusy = errors.New("the server took no request")
	// ErrUnanswered may have been carried out, and may still be.
	ErrUnanswered = errors.New("the write was not confirmed")
)

// Tagged is an S3 prefix of small objects, which are told apart and written by their ETags.
// A destination must not need it: many providers lack conditional writes.
type Tagged struct{ bucket *s3Bucket }

// OpenTagged sends no request.
func OpenTagged(ctx context.Context, settings spec.S3) (Tagged, error) {
	bucket, err := openS3(ctx, settings, nil)
	if err != nil {
		return Tagged{}, err
	}
	return Tagged{bucket.(*s3Bucket)}, nil
}

// Stamp describes the current state of an object.
type Stamp struct {
	Key string
	// Tag is the ETag without its quotes.
	Tag  string
	Size int64
	// Age is by the server's clock alone, and zero if it does not say.
	Age time.Duration
}

func stamp(key string, tag *string, size *int64, modified *time.Time, reply middleware.Metadata) Stamp {
	s := Stamp{Key: key, Tag: strings.Trim(aws.ToString(tag), `"`), Size: aws.ToInt64(size)}
	if now, known := awsmiddleware.GetServerTime(reply); known && modified != nil {
		s.Age = now.Sub(*modified)
	}
	return s
}

// Read returns up to limit bytes of an object.
func (t Tagged) Read(ctx context.Context, key string, limit int64) ([]byte, Stamp, error) {
	b := t.bucket
	for attempt := 1; ; attempt++ {
		out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.settings.Bucket, Key: b.fullKey(key)})
		if err != nil {
			return nil, Stamp{}, b.explain(key, err)
		}
		data, err := io.ReadAll(io.LimitReader(out.Body, limit))
		_ = out.Body.Close()
		if err == nil || attempt == requestAttempts {
			return data, stamp(key, out.ETag, out.ContentLength, out.LastModified, out.ResultMetadata), b.explain(key, err)
		}
	}
}

// Condition holds the headers of a conditional request. The zero Condition always holds.
type Condition struct{ IfMatch, IfNoneMatch string }

// once keeps the SDK from repeating a write whose reply was lost, and reporting that the repetition failed.
func once[In, Out any](ctx context.Context, call func(context.Context, In, ...func(*s3.Options)) (Out, error), input In) (Out, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	return call(ctx, input, func(o *s3.Options) { o.Retryer, o.HTTPClient = aws.NopRetryer{}, leavingRefusals(o.HTTPClient) })
}

func leavingRefusals(client s3.HTTPClient) s3.HTTPClient {
	return smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		response, err := client.Do(request)
		if err == nil && response.StatusCode == http.StatusPreconditionFailed {
			// MinIO hangs up after this, unannounced. Reading or closing the body would
			// hand the connection to the next write; left alone, it ends with the context.
			response.Body = http.NoBody
		}
		return response, err
	})
}

// Write sends one request, and returns the new tag.
func (t Tagged) Write(ctx context.Context, key string, data []byte, c Condition) (string, error) {
	b := t.bucket
	out, err := once(ctx, b.client.PutObject, &s3.PutObjectInput{
		Bucket: &b.settings.Bucket, Key: b.fullKey(key), Body: bytes.NewReader(data), ContentMD5: contentMD5(data),
		IfMatch: optional(c.IfMatch), IfNoneMatch: optional(c.IfNoneMatch),
	})
	if err == nil {
		return strings.Trim(aws.ToString(out.ETag), `"`), nil
	}
	if outcome := outcomeOf(err); outcome != nil {
		return "", fmt.Errorf("%w: %w", outcome, b.explain(key, err))
	}
	return "", b.explain(key, err)
}

func outcomeOf(err error) error {
	_, refused := errors.AsType[refusal](err)
	_, sent := errors.AsType[*smithyhttp.RequestSendError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch code, status := errorCode(err), httpStatus(err); {
	case refused:
		return nil
	case status == http.StatusPreconditionFailed, status == http.StatusConflict, code == "NoSuchKey":
		return ErrCondition
	case status == http.StatusNotImplemented, code == "NotImplemented":
		return ErrUnsupported
	case status == http.StatusTooManyRequests, code == "SlowDown", code == "RequestTimeout", sent && network != nil && network.Op == "dial":
		return ErrBusy
	case sent, status >= http.StatusInternalServerError, errors.Is(err, context.DeadlineExceeded):
		return ErrUnanswered
	}
	return nil
}

// Remove sends one request. Some servers ignore its condition.
func (t Tagged) Remove(ctx context.Context, key string, c Condition) error {
	b := t.bucket
	if c == (Condition{}) { // it may be retried
		return b.Delete(ctx, Ref{Key: key})
	}
	_, err := once(ctx, b.client.DeleteObject, &s3.DeleteObjectInput{Bucket: &b.settings.Bucket, Key: b.fullKey(key), IfMatch: optional(c.IfMatch)})
	return b.explain(key, err)
}

// Level returns all objects and longer prefixes directly below a prefix that is empty or ends in a slash, or an error.
func (t Tagged) Level(ctx context.Context, prefix string) (objects []Stamp, prefixes []string, err error) {
	b := t.bucket
	err = b.eachPage(ctx, prefix, "/", func(page *s3.ListObjectsV2Output) {
		for _, o := range page.Contents {
			objects = append(objects, t.listed(o, page.ResultMetadata))
		}
		for _, p := range page.CommonPrefixes {
			prefixes = append(prefixes, strings.TrimPrefix(aws.ToString(p.Prefix), b.root()))
		}
	})
	if err != nil {
		return nil, nil, err
	}
	return objects, prefixes, nil
}

func (t Tagged) listed(o types.Object, reply middleware.Metadata) Stamp {
	return stamp(strings.TrimPrefix(aws.ToString(o.Key), t.bucket.root()), o.ETag, o.Size, o.LastModified, reply)
}
