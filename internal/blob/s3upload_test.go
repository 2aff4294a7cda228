package blob

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// proxied returns a new MinIO bucket with parts of 5 MiB, behind handle.
func proxied(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) *spec.S3 {
	server := testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	settings.Endpoint, settings.PartSize = server.Proxy(t, handle), "5MiB"
	return settings
}

func partNumber(r *http.Request) string { return r.URL.Query().Get("partNumber") }

func dropMidway(r *http.Request) {
	_, _ = io.CopyN(io.Discard, r.Body, mib)
	panic(http.ErrAbortHandler)
}

func roundTrip(t *testing.T, b Bucket, size int) {
	t.Helper()
	data := random(size)
	version, err := b.Upload(t.Context(), upload(key, data))
	must(t, err)
	wantObject(t, b, Ref{key, version}, data)
}

func TestPartDroppedEveryTimeFailsAndAborts(t *testing.T) {
	t.Parallel()
	settings := proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if partNumber(r) == "2" {
			dropMidway(r)
		}
		server.ServeHTTP(w, r)
	})
	b := openBucket(t, settings)
	_, err := b.Upload(t.Context(), upload(key, random(11*mib)))
	wantError(t, err, "uploading part 2")
	wantKeys(t, b, "")
	if n := unfinished(t, testenv.MinIO(t), settings, key); n > 0 {
		t.Errorf("%d uploads were left", n)
	}
}

func TestPartDroppedOnceIsRetried(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	roundTrip(t, openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if partNumber(r) == "2" && tries.Add(1) == 1 {
			dropMidway(r)
		}
		server.ServeHTTP(w, r)
	})), 11*mib)
	if tries.Load() != 2 {
		t.Errorf("part 2 was sent %d times", tries.Load())
	}
}

func completes(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
}

func TestLostReplyToCompletionIsStillASuccess(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	roundTrip(t, openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if completes(r) && tries.Add(1) == 1 {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})), 100)
}

func TestFailedCompletionIsNotHiddenByAnOlderObject(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	b := openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if completes(r) && tries.Add(1) > 1 {
			refuse(w, http.StatusNotFound, "NoSuchUpload", "")
			return
		}
		server.ServeHTTP(w, r)
	}))
	roundTrip(t, b, 100)
	_, err := b.Upload(t.Context(), upload(key, make([]byte, 100)))
	wantError(t, err, "NoSuchUpload")
}

func TestPartsGoConcurrently(t *testing.T) {
	t.Parallel()
	var arrived atomic.Int32
	together := make(chan struct{})
	roundTrip(t, openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if partNumber(r) != "" {
			if arrived.Add(1) == partsInFlight {
				close(together)
			}
			select {
			case <-together:
			case <-time.After(silenceLimit / 2):
				refuse(w, http.StatusBadRequest, "Alone", "no other part came")
				return
			}
		}
		server.ServeHTTP(w, r)
	})), partsInFlight*5*mib)
}

func TestPartAlteredOnTheWayIsRefused(t *testing.T) {
	t.Parallel()
	b := openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if partNumber(r) != "" {
			r.Body = io.NopCloser(strings.NewReader("evil"))
		}
		server.ServeHTTP(w, r)
	}))
	_, err := b.Upload(t.Context(), upload(key, []byte("good")))
	wantError(t, err, "BadDigest")
}

func TestFortyMiBFitInFourParts(t *testing.T) {
	t.Parallel()
	settings := proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if partNumber(r) == "5" {
			t.Error("a fifth part was sent")
		}
		server.ServeHTTP(w, r)
	})
	settings.MaxParts = new(4)
	b := openBucket(t, settings)
	roundTrip(t, b, 40*mib)

	unestimated := func(key string, data []byte) error {
		u := upload(key, data)
		u.Estimate = func() int64 { return 0 }
		_, err := b.Upload(t.Context(), u)
		return err
	}
	data := random(40 * mib)
	must(t, unestimated(key, data))
	wantObject(t, b, Ref{Key: key}, data)

	settings.MaxParts = new(1)
	b = openBucket(t, settings)
	wantError(t, unestimated(key+"2", data), "raise part_size or max_parts")
	wantKeys(t, b, "", key)
}

func TestPartPlanFitsTheStream(t *testing.T) {
	const tb = 1_000_000_000_000
	for _, c := range []struct {
		limit            int
		estimate, stream int64
		equal            bool
	}{
		{10000, 2 * tb, 2 * tb, true},
		{1000, 2 * tb, 2 * tb, true},
		{10000, 0, tb, false},
		{1000, tb / 10, 4 * tb / 10, false},
	} {
		plan := partPlan{8 * mib, c.limit}.fitted(c.estimate)
		left := c.stream
		for number := 1; number <= c.limit && left > 0; number++ {
			size := plan.sizeOf(number)
			if size > 5<<30 || size < 5*mib || c.equal && size != plan.size {
				t.Fatalf("%+v: part %d has %d bytes, and the first %d", c, number, size, plan.size)
			}
			left -= size
		}
		if left > 0 {
			t.Errorf("%+v: %d bytes do not fit", c, left)
		}
	}
}

func TestStreamThatOutgrowsItsEstimateIsSaved(t *testing.T) {
	t.Parallel()
	settings := testenv.MinIO(t).NewBucket(t, false)
	settings.PartSize, settings.MaxParts = "5MiB", new(10)
	b, data := openBucket(t, settings), random(53*mib)
	u := upload(key, data)
	u.Estimate = func() int64 { return 1 }
	_, err := b.Upload(t.Context(), u)
	must(t, err)
	wantObject(t, b, Ref{Key: key}, data)
}

func TestBucketWithDefaultRetention(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	settings := server.NewBucket(t, true)
	_, err := server.Client.PutObjectLockConfiguration(t.Context(), &s3.PutObjectLockConfigurationInput{
		Bucket: &settings.Bucket, ObjectLockConfiguration: &types.ObjectLockConfiguration{
			ObjectLockEnabled: types.ObjectLockEnabledEnabled,
			Rule:              &types.ObjectLockRule{DefaultRetention: &types.DefaultRetention{Mode: types.ObjectLockRetentionModeCompliance, Days: new(int32(1))}},
		}})
	must(t, err)
	var parts atomic.Int32
	settings.Endpoint = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if partNumber(r) != "" {
			parts.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	b := openBucket(t, settings)
	note, err := Probe(t.Context(), b, spec.Destination{S3: settings}, "ws", "test")
	if err != nil || !strings.Contains(note, "Object Lock") || parts.Load() == 0 {
		t.Errorf("the probe sent %d parts and said %q, %v", parts.Load(), note, err)
	}
	roundTrip(t, b, 12*mib)
	if stored, err := b.Stat(t.Context(), Ref{Key: key}); err != nil || stored.LockedUntil.IsZero() {
		t.Errorf("the bucket's own lock is not reported: %+v, %v", stored, err)
	}
}

func TestSettingsReachTheStoredObjects(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	settings := server.NewBucket(t, true)
	settings.StorageClass, settings.ServerSideEncryption, settings.KMSKeyID = "REDUCED_REDUNDANCY", "aws:kms", "test-key"
	settings.ObjectLock = &spec.ObjectLock{Mode: "compliance", Duration: "1h"}
	b, until := openBucket(t, settings), time.Now().Add(time.Hour).Truncate(time.Second)

	u := upload(key, []byte("x"))
	u.LockUntil = until
	uploaded, err := b.Upload(t.Context(), u)
	must(t, err)
	small, err := b.Put(t.Context(), key+".json", []byte("x"), until)
	must(t, err)

	// Small objects keep the default class: the cheap ones charge for a minimum size.
	for ref, class := range map[Ref]types.StorageClass{{key, uploaded}: types.StorageClassReducedRedundancy, {key + ".json", small}: ""} {
		head, err := server.Client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &settings.Bucket, Key: new("prod/" + ref.Key)})
		must(t, err)
		if head.StorageClass != class || !strings.HasSuffix(aws.ToString(head.SSEKMSKeyId), "test-key") ||
			head.ObjectLockMode != types.ObjectLockModeCompliance || !aws.ToTime(head.ObjectLockRetainUntilDate).Equal(until) {
			t.Errorf("%s has class %q, key %q, lock %q until %v", ref.Key, head.StorageClass, aws.ToString(head.SSEKMSKeyId), head.ObjectLockMode, head.ObjectLockRetainUntilDate)
		}
		wantError(t, b.Delete(t.Context(), ref), "WORM")
		wantObject(t, b, ref, []byte("x"))
	}
}
