package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestBackupUnderWritesHoldsWholeInserts(t *testing.T) {
	f := newFixture(t)
	enrich(t, f.settings.Database)
	f.run("CREATE TABLE written (n UInt64) ENGINE = MergeTree ORDER BY n")
	insert := "INSERT INTO written SELECT number FROM numbers(100)"
	f.run(insert)
	var during atomic.Int64
	f.onServerRequests(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut && during.Add(1) < 10 {
			if _, err := f.server.Try(f.settings.Database, insert); err != nil {
				t.Error(err)
			}
		}
		server.ServeHTTP(w, r)
	})
	into := f.copy()
	enginetest.Equal(t, "contents", contents(t, into), contents(t, f.settings.Database))
	rows, err := strconv.Atoi(f.server.Run(t, into, "SELECT count() FROM written"))
	if err != nil || rows < 100 || rows%100 != 0 || f.run("SELECT count() FROM written") != "1000" {
		t.Errorf("the copy has %d rows: %v", rows, err)
	}
}

func TestUnsafeStagingIsRefused(t *testing.T) {
	for want, change := range map[string]func(f *fixture){
		"keeps versions": func(f *fixture) { f.settings.Staging.Bucket = testenv.MinIO(t).NewBucket(t, true).Bucket },
		`overlaps destination "main"`: func(f *fixture) {
			d := f.settings.Staging.Destination()
			d.Name, d.S3.Prefix = "main", ""
			f.Env.Destinations = []spec.Destination{d}
		},
	} {
		f := newFixture(t)
		backup := f.BackUp(f.open())
		change(f)
		enginetest.WantError(t, f.tryBackUp(), want)
		enginetest.WantError(t, f.Restore(f.open(), backup, spec.RestoreOptions{Into: testenv.UniqueName("copy")}), want)
		f.wantEmptyStaging()
	}
}

// ordered returns an engine whose server has made a backup, and the key of one of its data files.
func (f *fixture) ordered() (_ engine.Delegator, key string) {
	source := f.open().(engine.Delegator)
	testenv.Must(f.t, source.Order(f.t.Context(), nil))
	_, err := source.Await(f.t.Context(), nil)
	testenv.Must(f.t, err)
	return source, fmt.Sprintf("staging/%s/tree/data/%s/t/all_1_1_0/data.bin", f.Env.Errand.ID, f.settings.Database)
}

func TestTreeThatIsNotWholeFails(t *testing.T) {
	minio := testenv.MinIO(t)
	remove := func(bucket, key string) error {
		_, err := minio.Client.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &bucket, Key: &key})
		return err
	}
	put := func(bucket, key string) error {
		_, err := minio.Client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader("x")})
		return err
	}
	for name, c := range map[string]struct {
		damage             func(bucket, key string) error
		want, afterRestart string
	}{
		"untouched":  {func(string, string) error { return nil }, "", ""},
		"lost":       {remove, "and the bucket has", "data.bin has 0 bytes"},
		"cut short":  {put, "data.bin has 1 bytes", "data.bin has 1 bytes"},
		"added":      {func(bucket, key string) error { return put(bucket, key+"2") }, "and the bucket has", "its index lists"},
		"unfinished": {func(bucket, key string) error { return remove(bucket, strings.Split(key, "data/")[0]+indexName) }, "and the bucket has", "it was restarted"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			source, key := f.ordered()
			testenv.Must(t, c.damage(f.settings.Staging.Bucket, key))
			f.settings.URL = f.server.Proxy(t, func(http.ResponseWriter, string, func()) {}) // it knows of no backup
			restarted, err := New(*f.settings, f.Env)
			testenv.Must(t, err)
			for i, source := range []engine.Delegator{source, restarted.(engine.Delegator)} {
				if _, err := source.Await(t.Context(), nil); c.want == "" {
					testenv.Must(t, err)
				} else {
					enginetest.WantError(t, err, []string{c.want, c.afterRestart}[i])
				}
			}
		})
	}
}

func TestServerThatCannotWriteFailsInOurWords(t *testing.T) {
	f := newFixture(t)
	f.onServerRequests(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "data.bin") {
			http.Error(w, "<Error><Code>AccessDenied</Code><Message>echo "+testenv.SecretKey+"</Message></Error>", http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})
	err := f.tryBackUp()
	enginetest.WantError(t, err, "the server's backup failed", "error 499 (S3_ERROR)", "the staging key")
	enginetest.Equal(t, "echoes", strings.Contains(err.Error(), "echo"), false)
	f.wantEmptyStaging()
}

func TestSyntaxErrorDoesNotRepeatTheKey(t *testing.T) {
	f := newFixture(t)
	statement := fmt.Sprintf("BACKUP DATABASE d INTO S3('k', %s)", literal(testenv.SecretKey))
	_, raw := f.server.Try("", statement)
	enginetest.Equal(t, "the server repeats the key", strings.Count(raw.Error(), testenv.SecretKey) > 1, true)
	_, err := f.open().(server).ask(t.Context(), 1, statement)
	enginetest.Equal(t, "error", err.Error(), "ClickHouse error 62 (SYNTAX_ERROR): the server does not understand the statement")
}

func TestAnswerOverTheLimitIsRefused(t *testing.T) {
	const longest = 16<<20 - len("\n")
	f := newFixture(t)
	ask := func(size int) (string, error) {
		return f.open().(server).Query(t.Context(), f.settings.Database, fmt.Sprintf("SELECT substring(repeat(repeat('x', 4096), 4096), 1, %d)", size))
	}
	value, err := ask(longest)
	testenv.Must(t, err)
	enginetest.Equal(t, "length", len(value), longest)
	_, err = ask(longest + 1)
	enginetest.WantError(t, err, "the answer of", "is over 16 MiB")
}

func TestCancelStopsTheServerAndEmptiesStaging(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE parts (n UInt64) ENGINE = MergeTree PARTITION BY n ORDER BY n", "INSERT INTO parts SELECT number FROM numbers(30)")
	ctx, cancel := context.WithCancel(t.Context())
	killed := make(chan struct{})
	f.settings.URL = f.server.Proxy(t, func(_ http.ResponseWriter, statement string, passOn func()) {
		if passOn(); strings.HasPrefix(statement, "KILL") {
			close(killed)
		}
	})
	f.onServerRequests(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.URL.Path, "/data/") && r.Method == http.MethodPut {
			cancel()
			<-killed
		}
		server.ServeHTTP(w, r)
	})
	if _, err := f.TryBackUp(ctx, f.open()); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	enginetest.Equal(t, "status", f.run("SELECT status FROM system.backups WHERE id = 'agecask-"+f.Env.Errand.ID+"'"), "BACKUP_CANCELLED")
	enginetest.Equal(t, "notes", f.Notes, "")
	f.wantEmptyStaging()
}

func TestClearAbortsWhatAKilledWriterLeftUnfinished(t *testing.T) {
	f := newFixture(t)
	source, key := f.ordered()
	minio, bucket := testenv.MinIO(t), f.settings.Staging.Bucket
	for _, key := range []string{key + "2", "staging/another-errand/data.bin"} {
		_, err := minio.Client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: &bucket, Key: aws.String(key)})
		testenv.Must(t, err)
	}
	testenv.Must(t, source.Clear(t.Context()))
	enginetest.Equal(t, "left", fmt.Sprint(minio.Keys(t, bucket)), "[staging/another-errand/data.bin]")
}

func TestDeletionThatIsNotConfirmedIsNoted(t *testing.T) {
	f := newFixture(t)
	f.settings.Staging.Endpoint = testenv.MinIO(t).Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "data.bin") {
			w.WriteHeader(http.StatusNoContent) // and the object stays
			return
		}
		server.ServeHTTP(w, r)
	})
	f.BackUp(f.open())
	f.WantNote("plaintext may remain below s3://"+f.settings.Staging.Bucket+"/staging/"+f.Env.Errand.ID, "cannot be confirmed")
}

func TestDatabaseWithoutTablesOfItsOwnIsRefused(t *testing.T) {
	f := newFixture(t)
	f.settings.Database = testenv.UniqueName("files")
	f.server.Run(t, "", "CREATE DATABASE "+f.settings.Database+" ENGINE = Filesystem")
	enginetest.WantError(t, f.tryBackUp(), "engine Filesystem", "no rows")
}

func TestOtherServerIsNamedAndNeverQuoted(t *testing.T) {
	f := newFixture(t)
	for _, status := range []int{http.StatusOK, http.StatusTemporaryRedirect, http.StatusBadGateway} {
		f.settings.URL = f.server.Proxy(t, func(w http.ResponseWriter, statement string, _ func()) {
			w.Header().Set("Location", f.server.URL)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "<html>"+statement)
		})
		err := f.tryBackUp()
		enginetest.WantError(t, err, "url must be ClickHouse's HTTP interface")
		enginetest.Equal(t, "quotes", strings.Contains(err.Error(), "SELECT"), false)
	}
}
