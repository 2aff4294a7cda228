package s3store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/store/storetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	parent store.Key = "default/client/thing"
	key              = parent + "/a"
)

// site is a new bucket.
type site struct {
	testenv.S3Server
	t      *testing.T
	bucket string
}

func newSite(t *testing.T, versioned bool) site {
	server := testenv.MinIO(t)
	return site{server, t, server.NewBucket(t, versioned).Bucket}
}

func (s site) address(endpoint string) string {
	return "s3://" + s.bucket + "/store?endpoint=" + endpoint
}

func (s site) open(endpoint string) *bucket {
	opened, err := Open(s.address(endpoint))
	testenv.Must(s.t, err)
	return opened.(*bucket)
}

func (s site) established(endpoint string) *bucket {
	b := s.open(endpoint)
	_, err := store.Establish(s.t.Context(), b, "default")
	testenv.Must(s.t, err)
	return b
}

func (s site) keys(prefix string) (keys []string) {
	page, err := s.Client.ListObjectsV2(s.t.Context(), &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &prefix})
	testenv.Must(s.t, err)
	for _, object := range page.Contents {
		keys = append(keys, *object.Key)
	}
	return keys
}

// counted returns an endpoint, and a function that returns the requests since it was last called.
func (s site) counted() (string, func() []string) {
	var mu sync.Mutex
	var requests []string
	endpoint := s.Proxy(s.t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		mu.Lock()
		requests = append(requests, r.Method+" "+r.URL.Path)
		mu.Unlock()
		server.ServeHTTP(w, r)
	})
	return endpoint, func() (since []string) {
		mu.Lock()
		defer mu.Unlock()
		since, requests = requests, nil
		return since
	}
}

func TestMinIOConforms(t *testing.T) {
	testenv.LogIn(t)
	var places atomic.Int32
	place := func(t *testing.T) storetest.Place {
		s := newSite(t, strings.Contains(t.Name(), "version") || places.Add(1)%2 == 0)
		relay := testenv.NewRelay(t, strings.TrimPrefix(s.Endpoint, "http://"))
		return storetest.Place{
			Open: func() (store.Store, error) { return Open(s.address("http://" + relay.Address)) }, Relay: relay,
			Wipe: func() {
				for _, key := range s.keys("") {
					_, err := s.Client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &s.bucket, Key: &key})
					testenv.Must(t, err)
				}
			},
		}
	}
	storetest.Run(t, place)
	storetest.RunRemote(t, place)
}

func TestProbeRefusesAServerWithoutConditionalWrites(t *testing.T) {
	testenv.LogIn(t)
	for _, fault := range []string{"ignores If-None-Match", "ignores If-Match", "refuses If-None-Match", "refuses If-Match"} {
		s := newSite(t, false)
		verb, header, _ := strings.Cut(fault, " ")
		endpoint := s.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if verb == "refuses" && r.Header.Get(header) != "" {
				http.Error(w, "<Error><Code>NotImplemented</Code></Error>", http.StatusNotImplemented)
				return
			}
			if r.Header.Del(header); testenv.Resign(r) == nil {
				server.ServeHTTP(w, r)
			}
		})
		_, err := store.Establish(t.Context(), s.open(endpoint), "default")
		if err == nil || !strings.Contains(err.Error(), "needs conditional writes: the server "+fault) || len(s.keys("")) > 0 {
			t.Errorf("%s: %v, and the bucket has %q", fault, err, s.keys(""))
		}
		// A store that was made elsewhere and copied there is not written either.
		s.established(s.Endpoint)
		if err := store.Save(t.Context(), s.open(endpoint), key, 1, store.Absent); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("%s, in an existing store: %v", fault, err)
		}
	}
}

func TestServerThatWantsTagsWithoutQuotes(t *testing.T) {
	testenv.LogIn(t)
	s := newSite(t, false)
	b := s.established(s.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.Header.Get("If-Match"), `"`) {
			w.WriteHeader(http.StatusPreconditionFailed)
			return
		}
		server.ServeHTTP(w, r)
	}))
	for range 2 {
		_, err := store.Update(t.Context(), b, key, func(n *int) error { *n++; return nil })
		testenv.Must(t, err)
	}
	if got, _, err := store.Load[int](t.Context(), b, key); err != nil || got != 2 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWriteIsMadeOnceWhateverBecomesOfItsReply(t *testing.T) {
	testenv.LogIn(t)
	for fault, want := range map[string]error{"lost request": nil, "lost reply": nil, "repeated by a proxy": nil, "lost reply, then overwritten": store.ErrUnsure} {
		s, struck := newSite(t, false), atomic.Bool{}
		other := s.established(s.Endpoint)
		b := s.open(s.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodPut && strings.Contains(r.URL.Path, string(key)) && !struck.Swap(true) {
				body, _ := io.ReadAll(r.Body)
				if r.Body = io.NopCloser(bytes.NewReader(body)); fault != "lost request" {
					server.ServeHTTP(httptest.NewRecorder(), r)
				}
				if want != nil && store.Save(r.Context(), other, key, 1, store.Any) != nil {
					t.Error("the other writer failed")
				}
				if r.Body = io.NopCloser(bytes.NewReader(body)); fault != "repeated by a proxy" {
					panic(http.ErrAbortHandler)
				}
			}
			server.ServeHTTP(w, r)
		}))
		_, err := store.Update(t.Context(), b, key, func(n *int) error { *n++; return nil })
		if got, _, _ := store.Load[int](t.Context(), other, key); !errors.Is(err, want) || got != 1 {
			t.Errorf("%s: %v, and the count is %d", fault, err, got)
		}
	}
}

func TestReadingWritesNothingAndFetchesOnlyWhatChanged(t *testing.T) {
	testenv.LogIn(t)
	ctx, s := t.Context(), newSite(t, false)
	writer := s.established(s.Endpoint)
	for n := range 40 {
		testenv.Must(t, store.Save(ctx, writer, parent.Child(fmt.Sprint(n)), n, store.Absent))
	}
	endpoint, requests := s.counted()
	reader := s.established(endpoint)
	_, err := reader.GetAll(ctx, parent)
	if sent := requests(); err != nil || slices.ContainsFunc(sent, func(r string) bool { return !strings.HasPrefix(r, "GET") }) {
		t.Errorf("%v, after %q", err, sent)
	}
	testenv.Must(t, store.Save(ctx, writer, parent.Child("7"), 77, store.Any))
	got, err := store.LoadAll[int](ctx, reader, parent)
	if sent := requests(); err != nil || len(got) != 40 || !slices.Contains(got, 77) || len(sent) != 2 {
		t.Errorf("got %v, %v, after %q", got, err, sent)
	}
}

func TestOldTombstonesAreClearedAndOldVersionsStayRefused(t *testing.T) {
	testenv.LogIn(t)
	ctx, s := t.Context(), newSite(t, false)
	b := s.established(s.Endpoint)
	saveAndDelete := func(key store.Key) store.Version {
		testenv.Must(t, store.Save(ctx, b, key, 1, store.Absent))
		_, version, err := b.Get(ctx, key)
		_, listErr := b.List(ctx, parent)
		testenv.Must(t, errors.Join(err, listErr, b.Delete(ctx, key, version)))
		return version
	}
	version := saveAndDelete(key)
	if saveAndDelete("default/client/other"); len(s.keys("store/"+string(parent))) != 1 {
		t.Fatal("a fresh tombstone was cleared")
	}
	b.graves.restTime = -restTime
	if saveAndDelete("default/client/other"); len(s.keys("store/"+string(parent))) != 0 {
		t.Fatal("an old tombstone stays")
	}
	if err := store.Save(ctx, b, key, 2, version); !errors.Is(err, store.ErrConflict) {
		t.Errorf("a write against the deleted version: %v", err)
	}
}

func TestRefusalsAreNotAMissingStore(t *testing.T) {
	testenv.LogIn(t)
	s := newSite(t, false)
	s.established(s.Endpoint)
	noBucket := site{s.S3Server, t, "no-such-bucket"}.open(s.Endpoint)
	gateway := s.open(s.Proxy(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) }))
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	for want, b := range map[string]*bucket{"does not exist": noBucket, "NotFound": gateway, "access denied": s.open(s.Endpoint)} {
		_, connectErr := store.Connect(t.Context(), b, "default")
		_, listErr := b.List(t.Context(), parent)
		for _, err := range []error{connectErr, listErr} {
			if err == nil || errors.Is(err, store.ErrNoStore) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

// MinIO may close a connection after a 412 without saying so, and the next write on it would be in doubt.
func TestRefusalCostsTheNextWriteNothing(t *testing.T) {
	testenv.LogIn(t)
	s := newSite(t, false)
	b := s.open("http://" + testenv.NewRelay(t, strings.TrimPrefix(s.Endpoint, "http://")).Address)
	_, err := b.objects.Write(t.Context(), "taken", []byte("first"), blob.Condition{})
	testenv.Must(t, err)
	for n := range 100 {
		if _, err := b.objects.Write(t.Context(), "taken", []byte("second"), blob.Condition{IfNoneMatch: "*"}); !errors.Is(err, blob.ErrCondition) {
			t.Fatalf("write %d: %v", n, err)
		}
	}
}
