package blob

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	partsInFlight = 4
	// partMemory caps the parts in flight when they are large. Two are always allowed.
	partMemory  = 512 << 20
	maxPartSize = 5 << 30
	abortLimit  = 30 * time.Second
	// nonceField is metadata by which an upload knows its own object.
	nonceField = "agecask-upload"
)

func contentMD5(data []byte) *string {
	sum := md5.Sum(data)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

func (b *s3Bucket) lock(until time.Time) (types.ObjectLockMode, *time.Time) {
	if until.IsZero() || b.settings.ObjectLock == nil {
		return "", nil
	}
	return types.ObjectLockMode(strings.ToUpper(b.settings.ObjectLock.Mode)), &until
}

func (b *s3Bucket) Put(ctx context.Context, key string, data []byte, lockUntil time.Time) (string, error) {
	mode, until := b.lock(lockUntil)
	out, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.settings.Bucket, Key: b.fullKey(key), Body: bytes.NewReader(data), ContentMD5: contentMD5(data),
		ObjectLockMode: mode, ObjectLockRetainUntilDate: until,
		ServerSideEncryption: types.ServerSideEncryption(b.settings.ServerSideEncryption), SSEKMSKeyId: optional(b.settings.KMSKeyID),
	})
	if err != nil {
		return "", b.explain(key, err)
	}
	return aws.ToString(out.VersionId), nil
}

// Upload is multipart at every size, so that a probe takes the path of the largest backup.
func (b *s3Bucket) Upload(ctx context.Context, u Upload) (string, error) {
	mode, until := b.lock(u.LockUntil)
	nonce := rand.Text()
	created, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: &b.settings.Bucket, Key: b.fullKey(u.Key), StorageClass: types.StorageClass(b.settings.StorageClass),
		Metadata:       map[string]string{nonceField: nonce},
		ObjectLockMode: mode, ObjectLockRetainUntilDate: until,
		ServerSideEncryption: types.ServerSideEncryption(b.settings.ServerSideEncryption), SSEKMSKeyId: optional(b.settings.KMSKeyID),
	})
	if err != nil {
		return "", b.explain(u.Key, err)
	}
	parts, err := b.uploadParts(ctx, u, created.UploadId)
	if err == nil {
		var done *s3.CompleteMultipartUploadOutput
		done, err = b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &b.settings.Bucket, Key: b.fullKey(u.Key), UploadId: created.UploadId,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
		if err == nil {
			return aws.ToString(done.VersionId), nil
		}
		// When the reply is lost, the retry finds the upload gone although the object is complete.
		if stored, headErr := b.head(ctx, Ref{Key: u.Key}); headErr == nil && stored.Metadata[nonceField] == nonce {
			return aws.ToString(stored.VersionId), nil
		}
		err = b.explain(u.Key, err)
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortLimit)
	defer cancel()
	if abortErr := b.abortUpload(cleanup, u.Key, created.UploadId); abortErr != nil {
		err = fmt.Errorf("%w (its upload could not be aborted: %w)", err, abortErr)
	}
	return "", err
}

func (b *s3Bucket) uploadParts(ctx context.Context, u Upload, id *string) ([]types.CompletedPart, error) {
	first, err := fill(nil, u.Body, b.settings.MinPartBytes())
	if err != nil {
		return nil, err
	}
	plan := partPlan{b.settings.MinPartBytes(), b.settings.PartLimit()}
	if int64(len(first)) == plan.size && u.Estimate != nil {
		plan = plan.fitted(u.Estimate())
	}
	held := buffersFor(plan.size)
	buffers := make(chan []byte, held)
	buffers <- first
	for range held - 1 {
		buffers <- nil
	}

	var mu sync.Mutex
	var parts []types.CompletedPart
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for number := 1; ctx.Err() == nil; number++ {
			for ; held > buffersFor(plan.sizeOf(number)); held-- {
				<-buffers
			}
			data, err := plan.read(<-buffers, u.Body, number)
			if err != nil || (len(data) == 0 && number > 1) {
				return err
			}
			if number > plan.limit {
				return fmt.Errorf("the backup outgrew its estimate and does not fit in %d parts; raise part_size or max_parts", plan.limit)
			}
			group.Go(func() error {
				part, err := b.uploadPart(ctx, u.Key, id, int32(number), data)
				mu.Lock()
				defer mu.Unlock()
				parts = append(parts, part)
				buffers <- data[:0]
				return err
			})
			if int64(len(data)) < plan.sizeOf(number) {
				return nil
			}
		}
		return context.Cause(ctx)
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(parts, func(a, b types.CompletedPart) int { return cmp.Compare(*a.PartNumber, *b.PartNumber) })
	return parts, nil
}

// buffersFor counts the parts in flight and the one being filled.
func buffersFor(partSize int64) int { return 1 + int(min(partsInFlight, max(2, partMemory/partSize))) }

func (b *s3Bucket) uploadPart(ctx context.Context, key string, id *string, number int32, data []byte) (types.CompletedPart, error) {
	out, err := b.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: &b.settings.Bucket, Key: b.fullKey(key), UploadId: id, PartNumber: &number,
		Body: bytes.NewReader(data), ContentMD5: contentMD5(data),
	}, s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)) // the signed MD5 covers the body
	if err != nil {
		return types.CompletedPart{}, fmt.Errorf("uploading part %d: %w", number, b.explain(key, err))
	}
	return types.CompletedPart{ETag: out.ETag, PartNumber: &number}, nil
}

// fill appends from r until buffer holds size bytes or r ends. Unlike
// io.ReadFull it never mistakes a failure of r for its end.
func fill(buffer []byte, r io.Reader, size int64) ([]byte, error) {
	buffer = slices.Grow(buffer, max(0, int(size)-len(buffer)))
	for len(buffer) < int(size) {
		n, err := r.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
		if err != nil {
			if err == io.EOF {
				err = nil
			}
			return buffer, err
		}
	}
	return buffer, nil
}

// partPlan sizes the parts of one upload.
type partPlan struct {
	size  int64
	limit int
}

// fitted returns a plan under which the estimate, and a quarter more, fits in equal parts.
func (p partPlan) fitted(estimate int64) partPlan {
	needed := (estimate + estimate/4) / int64(p.equalParts())
	p.size = min(max(p.size, (needed>>20+1)<<20), maxPartSize)
	return p
}

func (p partPlan) equalParts() int { return max(1, p.limit-max(1, p.limit/10)) }

// sizeOf keeps parts equal, which some providers demand, until the last tenth.
// There they double ten times over, to save a stream that outgrew its estimate.
func (p partPlan) sizeOf(number int) int64 {
	beyond := min(number, p.limit) - p.equalParts()
	if beyond <= 0 {
		return p.size
	}
	growing := p.limit - p.equalParts()
	return min(p.size<<((beyond*10+growing-1)/growing), maxPartSize)
}

// read fills one part. The buffer of a part that has grown takes only about the memory that its data needs.
func (p partPlan) read(buffer []byte, r io.Reader, number int) ([]byte, error) {
	for size := p.size; ; size = min(2*size, p.sizeOf(number)) {
		var err error
		if buffer, err = fill(buffer, r, size); err != nil || int64(len(buffer)) < size || size == p.sizeOf(number) {
			return buffer, err
		}
	}
}
