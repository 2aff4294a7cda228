package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

type s3Bucket struct {
	client   *s3.Client
	settings spec.S3
	// keyID and key are kept to take them out of what a server says.
	keyID, key secret.Value
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (b *s3Bucket) root() string {
	return strings.TrimPrefix(b.settings.CleanPrefix()+"/", "/")
}

func (b *s3Bucket) fullKey(key string) *string { return aws.String(b.root() + key) }

func (b *s3Bucket) url(key string) string {
	return "s3://" + path.Join(b.settings.Bucket, *b.fullKey(key))
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func httpStatus(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		return response.HTTPStatusCode()
	}
	return 0
}

// explain keeps the cause and drops the SDK's chain of operation names and request ids.
func (b *s3Bucket) explain(key string, err error) error {
	if err == nil {
		return nil
	}
	where := b.url(key)
	code, status, cause := errorCode(err), httpStatus(err), err
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		cause = fmt.Errorf("%s: %s", code, b.keyID.Redact(b.key.Redact(api.ErrorMessage())))
	} else if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		cause = send.Err
	}
	switch {
	case code == "NoSuchBucket":
		return fmt.Errorf("the bucket %q does not exist, and agecask never creates one", b.settings.Bucket)
	case code == "NoSuchKey" || code == "NoSuchVersion": // a bare 404 may be a gateway's
		return fmt.Errorf("%w: %s", ErrNotFound, where)
	case status == http.StatusForbidden:
		return fmt.Errorf("%w to %s (%w)", ErrDenied, where, cause)
	}
	return fmt.Errorf("%s: %w", where, cause)
}

func (b *s3Bucket) Get(ctx context.Context, ref Ref, offset, length int64) (io.ReadCloser, error) {
	if length <= 0 {
		return http.NoBody, nil
	}
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &b.settings.Bucket, Key: b.fullKey(ref.Key), VersionId: optional(ref.Version),
		Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)),
	})
	if httpStatus(err) == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	}
	if err != nil {
		return nil, b.explain(ref.Key, err)
	}
	if offset > 0 && !strings.HasPrefix(aws.ToString(out.ContentRange), fmt.Sprintf("bytes %d-", offset)) {
		return nil, errors.Join(b.explain(ref.Key, errors.New("the server did not send the range that was asked for")), out.Body.Close())
	}
	return readCloser{io.LimitReader(out.Body, length), out.Body}, nil
}

func (b *s3Bucket) head(ctx context.Context, ref Ref) (*s3.HeadObjectOutput, error) {
	return b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.settings.Bucket, Key: b.fullKey(ref.Key), VersionId: optional(ref.Version)})
}

func (b *s3Bucket) Stat(ctx context.Context, ref Ref) (Object, error) {
	out, err := b.head(ctx, ref)
	if err == nil {
		ref.Version = cmp.Or(ref.Version, aws.ToString(out.VersionId))
		return Object{Ref: ref, Size: aws.ToInt64(out.ContentLength), LockedUntil: aws.ToTime(out.ObjectLockRetainUntilDate)}, nil
	}
	denied := httpStatus(err) == http.StatusForbidden
	if !denied && httpStatus(err) != http.StatusNotFound {
		return Object{}, b.explain(ref.Key, err)
	}
	// A listing serves credentials that cannot read, and tells a missing object from a missing bucket.
	objects, err := b.List(ctx, ref.Key)
	if err != nil && (denied || !errors.Is(err, ErrDenied)) {
		return Object{}, err
	}
	for _, o := range objects {
		if denied && o.Key == ref.Key && (o.Version == ref.Version || (ref.Version == "" || o.Version == "") && !o.Hidden) {
			o.Version = cmp.Or(ref.Version, o.Version)
			return o, nil
		}
	}
	return Object{}, fmt.Errorf("%w: %s", ErrNotFound, b.url(ref.Key))
}

// errBrokenListing is a page that the SDK's paginators would take for the last, or ask for again for ever.
var errBrokenListing = errors.New("the server's listing is incomplete and does not say how to go on")

// markers counts the requests for each page. An empty page may repeat its marker, but not for ever.
type markers map[string]int

func (m markers) looping(marker string) bool {
	m[marker]++
	return m[marker] > requestAttempts
}

func (b *s3Bucket) List(ctx context.Context, prefix string) ([]Object, error) {
	var objects []Object
	request := s3.ListObjectVersionsInput{Bucket: &b.settings.Bucket, Prefix: b.fullKey(prefix)}
	for asked := (markers{}); ; {
		page, err := b.client.ListObjectVersions(ctx, &request)
		if status := httpStatus(err); request.KeyMarker == nil && (status == http.StatusForbidden || status == http.StatusNotImplemented) {
			return b.listCurrent(ctx, prefix)
		}
		if err != nil {
			return nil, b.explain(prefix, err)
		}
		for _, v := range page.Versions {
			objects = append(objects, b.listed(v.Key, v.Size, aws.ToString(v.VersionId), !aws.ToBool(v.IsLatest)))
		}
		if page.IsTruncated != nil && !*page.IsTruncated {
			return objects, nil
		}
		key, version := aws.ToString(page.NextKeyMarker), aws.ToString(page.NextVersionIdMarker)
		if key == "" || asked.looping(key+"\x00"+version) {
			return nil, b.explain(prefix, errBrokenListing)
		}
		request.KeyMarker, request.VersionIdMarker = &key, optional(version)
	}
}

// listCurrent serves providers without versions, and credentials that may not list them.
func (b *s3Bucket) listCurrent(ctx context.Context, prefix string) ([]Object, error) {
	var objects []Object
	err := b.eachPage(ctx, prefix, "", func(page *s3.ListObjectsV2Output) {
		for _, o := range page.Contents {
			objects = append(objects, b.listed(o.Key, o.Size, "", false))
		}
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

func (b *s3Bucket) eachPage(ctx context.Context, prefix, delimiter string, visit func(*s3.ListObjectsV2Output)) error {
	request := s3.ListObjectsV2Input{Bucket: &b.settings.Bucket, Prefix: b.fullKey(prefix), Delimiter: optional(delimiter)}
	for asked := (markers{}); ; {
		page, err := b.client.ListObjectsV2(ctx, &request)
		if err != nil {
			return b.explain(prefix, err)
		}
		if visit(page); page.IsTruncated != nil && !*page.IsTruncated {
			return nil
		}
		token := aws.ToString(page.NextContinuationToken)
		if token == "" || asked.looping(token) {
			return b.explain(prefix, errBrokenListing)
		}
		request.ContinuationToken = &token
	}
}

func (b *s3Bucket) listed(key *string, size *int64, version string, hidden bool) Object {
	if version == "null" && !hidden {
		version = ""
	}
	return Object{Ref: Ref{strings.TrimPrefix(aws.ToString(key), b.root()), version}, Size: aws.ToInt64(size), Hidden: hidden}
}

func (b *s3Bucket) Delete(ctx context.Context, ref Ref) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.settings.Bucket, Key: b.fullKey(ref.Key), VersionId: optional(ref.Version)})
	if err = b.explain(ref.Key, err); errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (b *s3Bucket) Abort(ctx context.Context, key string) error {
	if strings.HasSuffix(key, "/") {
		return b.abortBelow(ctx, key)
	}
	out, err := b.client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: &b.settings.Bucket, Prefix: b.fullKey(key)})
	if errorCode(err) == "NoSuchUpload" { // how some servers say that there are none
		return nil
	}
	if err != nil {
		return b.explain(key, err)
	}
	for _, upload := range out.Uploads {
		if aws.ToString(upload.Key) == *b.fullKey(key) {
			err = errors.Join(err, b.abortUpload(ctx, key, upload.UploadId))
		}
	}
	return err
}

func (b *s3Bucket) abortUpload(ctx context.Context, key string, id *string) error {
	_, err := b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.settings.Bucket, Key: b.fullKey(key), UploadId: id})
	if errorCode(err) == "NoSuchUpload" {
		return nil
	}
	return b.explain(key, err)
}
