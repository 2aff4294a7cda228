package blob

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
}

func TestPrefixSpellingsAreOnePlace(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	for prefix, stored := range map[string]string{"prod": "prod/", "prod/": "prod/", "/prod": "prod/", "/": "", "": ""} {
		settings.Prefix = prefix
		put(t, openBucket(t, settings), key, prefix+"!")
		out, err := server.Client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &settings.Bucket, Key: new(stored + key)})
		must(t, err)
		got, err := io.ReadAll(out.Body)
		must(t, errors.Join(err, out.Body.Close()))
		if string(got) != prefix+"!" {
			t.Errorf("prefix %q did not write below %q", prefix, stored)
		}
	}
	settings.Prefix = "pro"
	wantKeys(t, openBucket(t, settings), "")
}

// pagedBucket holds five keys, listed two a page. second stands in for the
// second page, and is given the markers that would have asked for it.
func pagedBucket(t *testing.T, versions bool, second func(w http.ResponseWriter, markers string)) (Bucket, []string) {
	var pages atomic.Int32
	b := openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		query := r.URL.Query()
		switch {
		case query.Has("versions") && !versions:
			refuse(w, http.StatusNotImplemented, "NotImplemented", "")
		case r.Method == http.MethodGet && pages.Add(1) == 2:
			second(w, fmt.Sprintf("<NextKeyMarker>%s</NextKeyMarker><NextVersionIdMarker>%s</NextVersionIdMarker><NextContinuationToken>%s</NextContinuationToken>",
				query.Get("key-marker"), query.Get("version-id-marker"), query.Get("continuation-token")))
		case r.Method == http.MethodGet:
			query.Set("max-keys", "2")
			r.URL.RawQuery = query.Encode()
			must(t, testenv.Resign(r))
			fallthrough
		default:
			server.ServeHTTP(w, r)
		}
	}))
	keys := []string{"ws/1", "ws/2", "ws/3", "ws/4", "ws/5"}
	for _, key := range keys {
		put(t, b, key, "x")
	}
	return b, keys
}

func TestListingIsWholeOrAnError(t *testing.T) {
	t.Parallel()
	page := func(body string) func(http.ResponseWriter, string) {
		return func(w http.ResponseWriter, _ string) { fmt.Fprint(w, body) }
	}
	for _, versions := range []bool{true, false} {
		b, keys := pagedBucket(t, versions, func(w http.ResponseWriter, markers string) {
			fmt.Fprintf(w, "<Result><IsTruncated>true</IsTruncated>%s</Result>", markers)
		})
		wantKeys(t, b, "ws/", keys...)

		for name, second := range map[string]func(http.ResponseWriter, string){
			"denied":    func(w http.ResponseWriter, _ string) { refuse(w, http.StatusForbidden, "AccessDenied", "") },
			"no marker": page("<Result><IsTruncated>true</IsTruncated></Result>"),
			"no body":   page(""),
			"web page":  page("<html>Back soon</html>"),
		} {
			b, _ := pagedBucket(t, versions, second)
			if objects, err := b.List(t.Context(), "ws/"); err == nil || objects != nil {
				t.Errorf("%s, versions %t: got %v, %v", name, versions, objects, err)
			}
		}
	}
}

func TestListingThatNeverAdvancesIsAnError(t *testing.T) {
	t.Parallel()
	b := openBucket(t, proxied(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, "<Result><IsTruncated>true</IsTruncated><NextKeyMarker>a</NextKeyMarker></Result>")
	}))
	_, err := b.List(t.Context(), "")
	wantError(t, err, "incomplete")
}

func TestOldVersionsAreListedAsHidden(t *testing.T) {
	t.Parallel()
	b := openBucket(t, testenv.MinIO(t).NewBucket(t, true))
	deleted, first, second := put(t, b, "ws/a", "deleted"), put(t, b, "ws/b", "first"), put(t, b, "ws/b", "second")
	must(t, b.Delete(t.Context(), Ref{Key: deleted.Key}))

	got, err := b.List(t.Context(), "ws/")
	want := []Object{{Ref: deleted, Size: 7, Hidden: true}, {Ref: second, Size: 6}, {Ref: first, Size: 5, Hidden: true}}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v, want %v", got, err, want)
	}
	wantObject(t, b, deleted, []byte("deleted"))
	wantObject(t, b, first, []byte("first"))
	must(t, b.Delete(t.Context(), first))
	for _, gone := range []Ref{first, {Key: deleted.Key}} {
		_, statErr := b.Stat(t.Context(), gone)
		if _, getErr := readAll(t, b, gone, 0, 1); !errors.Is(statErr, ErrNotFound) || !errors.Is(getErr, ErrNotFound) {
			t.Errorf("%v: Stat: %v; Get: %v", gone, statErr, getErr)
		}
	}
}

func TestAnotherVersionDoesNotStandInForAMissingOne(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	settings := server.NewBucket(t, true)
	settings.Endpoint = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("versions") {
			refuse(w, http.StatusForbidden, "AccessDenied", "")
			return
		}
		server.ServeHTTP(w, r)
	})
	b := openBucket(t, settings)
	original := put(t, b, key, "good")
	put(t, b, key, "evil")
	must(t, b.Delete(t.Context(), original))
	if stored, err := b.Stat(t.Context(), original); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %+v, %v", stored, err)
	}
}

func TestMissingBucketIsNeverCreated(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	settings.Bucket += "-typo"
	for _, err := range everyCall(t, openBucket(t, settings)) {
		wantError(t, err, "never creates one")
	}
	if _, err := server.Client.HeadBucket(t.Context(), &s3.HeadBucketInput{Bucket: &settings.Bucket}); err == nil {
		t.Error("the bucket exists now")
	}
}

func TestGatewayNotFoundSaysNothingAboutObjects(t *testing.T) {
	t.Parallel()
	b := openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) }))
	for call, err := range everyCall(t, b) {
		if err == nil || errors.Is(err, ErrNotFound) {
			t.Errorf("%s: %v", call, err)
		}
	}
}

func TestBrokenDownloadResumes(t *testing.T) {
	t.Parallel()
	var breaks atomic.Int32
	roundTrip(t, openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodGet {
			server.ServeHTTP(w, r)
			return
		}
		// No reply gets past its first MiB, so starting over would never finish.
		whole := httptest.NewRecorder()
		server.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		if _, _ = w.Write(whole.Body.Next(mib)); whole.Body.Len() > 0 {
			breaks.Add(1)
			panic(http.ErrAbortHandler)
		}
	})), 9*mib)
	if breaks.Load() == 0 {
		t.Error("no download broke")
	}
}

func TestIgnoredRangeIsAnErrorAndNotWrongBytes(t *testing.T) {
	t.Parallel()
	b := openBucket(t, proxied(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "0123456789") }))
	_, err := readAll(t, b, Ref{Key: key}, 5, 2)
	wantError(t, err, "range")
}

func TestProbeCatchesAServerThatAltersObjects(t *testing.T) {
	t.Parallel()
	for want, alter := range map[string]func(w http.ResponseWriter, r *http.Request) bool{
		"alters objects": func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodHead {
				w.Header().Set("Content-Length", "65600")
			}
			return r.Method == http.MethodHead
		},
		"differ from those written": func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Range") != "" {
				fmt.Fprint(w, strings.Repeat("x", 64<<10))
			}
			return r.Header.Get("Range") != ""
		},
	} {
		b := openBucket(t, proxied(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !alter(w, r) {
				server.ServeHTTP(w, r)
			}
		}))
		_, err := Probe(t.Context(), b, spec.Destination{}, "ws", "test")
		wantError(t, err, want)
		wantKeys(t, b, "")
	}
}
