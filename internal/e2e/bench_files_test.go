package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// newTreeBench declares the schedule "disk", which backs up "tree" when asked.
func newTreeBench(b *testing.B, fill func(*world), more ...string) *world {
	w := newWorld(b, "terraform")
	fill(w)
	w.env = append(w.env, "RESTIC_PASSWORD=bench", "BORG_PASSPHRASE=bench", "AWS_ACCESS_KEY_ID="+testenv.AccessKey, "AWS_SECRET_ACCESS_KEY="+testenv.SecretKey)
	w.declare(append(more, w.directoryHCL("disk"), w.filesHCL("tree"), scheduleHCL("disk", "tree", "disk", "paused = true"))...)
	w.once().ok()
	return w
}

// tree is where "tree" really is.
func (w *world) tree() string {
	dir, err := filepath.EvalSymlinks(w.path("tree"))
	must(w, err)
	return dir
}

// resticContestant backs up into a new repository each round, as every backup of agecask's is a full one.
func (w *world) resticContestant(repositories string) contestant {
	restic, repository := testenv.Tool(w, "restic"), "--repo="+repositories+"-ROUND"
	return w.command("restic", restic, repository, "backup", "--quiet", w.tree()).after(w.command("init", restic, repository, "init"))
}

func (w *world) resticRestoreContestant() contestant {
	return w.command("restic", testenv.Tool(w, "restic"), "--repo=restic-0", "restore", "--quiet", "latest", "--target=theirs-ROUND").reading(w, "restic-0")
}

func reportStored(b *testing.B, w *world, peers ...string) {
	b.ReportMetric(float64(w.latest().Size)/1e6, "agecask-storedMB")
	for _, peer := range peers {
		bytes, _ := treeSize(w, w.path(peer+"-0"))
		b.ReportMetric(float64(bytes)/1e6, peer+"-storedMB")
	}
	bytes, files := treeSize(w, w.tree())
	b.Logf("%d MB in %d files", bytes/1e6, files)
}

func BenchmarkMixedTree(b *testing.B) {
	borg, bucket := testenv.Tool(b, "borg"), testenv.MinIO(b).NewBucket(b, false)
	w := newTreeBench(b, func(w *world) {
		writeMixedTree(w, testenv.Tool(b, "restic"), testenv.Tool(b, "minio"), testenv.Tool(b, "terraform"))
	}, bucketHCL("bucket", bucket), scheduleHCL("bucket", "tree", "bucket", "paused = true"))
	b.Run("BackupToDirectory", func(b *testing.B) {
		race(b, w, 5, w.backupContestant("disk").reading(w, "tree"), w.resticContestant("restic").reading(w, "tree"),
			w.command("borg", borg, "create", "--compression=zstd", "borg-ROUND::tree", "tree").reading(w, "tree").
				after(w.command("init", borg, "init", "--encryption=repokey", "borg-ROUND")))
		reportStored(b, w, "restic", "borg")
	})
	b.Run("Restore", func(b *testing.B) {
		w.TB = b
		object := "disk/" + w.latest().Copies[0].Key
		race(b, w, 5, w.restoreContestant("disk", "ours-ROUND").reading(w, object), w.resticRestoreContestant(),
			w.script("age-tar", fmt.Sprintf("mkdir stock-$1; %s -d -i ops.identity %s | tar xz -C stock-$1", testenv.Tool(b, "age"), object)).reading(w, object))
		w.run("diff", "-r", "tree", "ours-0").ok()
	})
	b.Run("BackupToMinIO", func(b *testing.B) {
		race(b, w, closeRace, w.backupContestant("bucket").reading(w, "tree"), w.resticContestant("s3:"+bucket.Endpoint+"/"+bucket.Bucket+"/restic").reading(w, "tree"))
	})
	b.Run("TenGigabytes", func(b *testing.B) {
		w.TB = b
		w.remove(slices.Concat(w.names("ours-*"), w.names("theirs-*"), w.names("stock-*"))...)
		w.run("bash", "-ec", "mv tree one; mkdir tree; for n in {1..10}; do cp -r one tree/$n; done").ok()
		b.Run("Backup", func(b *testing.B) { race(b, w, 1, w.backupContestant("disk")) })
		b.Run("BackupToMinIO", func(b *testing.B) { race(b, w, 1, w.backupContestant("bucket")) })
		b.Run("Restore", func(b *testing.B) {
			w.TB = b
			w.remove("tree")
			w.env = append(w.env, "AWS_ENDPOINT_URL="+bucket.Endpoint)
			race(b, w, 1, w.restoreContestant("s3://"+bucket.Bucket+"/prod", "ours-ROUND"))
		})
	})
}

func (w *world) names(pattern string) (names []string) {
	for _, path := range w.glob(pattern) {
		names = append(names, filepath.Base(path))
	}
	return names
}

// "copy" is what the disk alone takes to store the bytes and read them back.
func BenchmarkIncompressible(b *testing.B) {
	w := newTreeBench(b, writeNoise)
	race(b, w, closeRace, w.backupContestant("disk").reading(w, "tree"), w.resticContestant("restic").reading(w, "tree"),
		w.script("copy", "cat tree/* >copy-$1; sync copy-$1; dd if=copy-$1 of=/dev/null bs=4M iflag=direct status=none").reading(w, "tree"))
	reportStored(b, w, "restic")
}

// The files lie in memory, as no machine promises to keep a million in its cache.
func BenchmarkMillionFiles(b *testing.B) {
	inMemory, err := os.MkdirTemp("/dev/shm", "agecask-bench-")
	must(b, err)
	b.Cleanup(func() { must(b, os.RemoveAll(inMemory)) })
	w := newTreeBench(b, func(w *world) {
		must(w, os.Symlink(inMemory, w.path("tree")))
		writeTinyFiles(w, 1_000_000)
	})
	b.Run("Backup", func(b *testing.B) {
		race(b, w, 3, w.backupContestant("disk"), w.resticContestant("restic"))
		reportStored(b, w, "restic")
	})
	b.Run("Restore", func(b *testing.B) {
		w.TB = b
		race(b, w, 1, w.restoreContestant("disk", "ours-ROUND"))
	})
}

// Most nightly backups find their files on the disk, and not in the cache.
func BenchmarkColdFiles(b *testing.B) {
	w := newTreeBench(b, func(w *world) { writeTinyFiles(w, 100_000) })
	race(b, w, 3, w.backupContestant("disk").cold(w, "tree/*/*"), w.resticContestant("restic").cold(w, "tree/*/*"))
}

const (
	slowLatency = 50 * time.Millisecond
	slowRate    = 10e6 // bytes a second, on each connection
)

// pace holds one request's bytes to slowRate. HTTP/1.1 has one request on a connection at a time.
type pace struct {
	began time.Time
	bytes int
}

func (p *pace) Write(data []byte) (int, error) {
	p.bytes += len(data)
	time.Sleep(time.Until(p.began.Add(time.Duration(float64(p.bytes) / slowRate * float64(time.Second)))))
	return len(data), nil
}

type pacedResponse struct {
	http.ResponseWriter
	pace *pace
}

func (r pacedResponse) Write(data []byte) (int, error) {
	return io.MultiWriter(r.pace, r.ResponseWriter).Write(data)
}

// The whole command counts. The upload is not read back, so that each direction is measured alone.
func BenchmarkSlowS3(b *testing.B) {
	minio := testenv.MinIO(b)
	bucket := minio.NewBucket(b, false)
	bucket.Endpoint = minio.Proxy(b, func(out http.ResponseWriter, r *http.Request, server http.Handler) {
		time.Sleep(slowLatency)
		p := &pace{began: time.Now()}
		r.Body = io.NopCloser(io.TeeReader(r.Body, p))
		server.ServeHTTP(pacedResponse{out, p}, r)
	})
	w := newTreeBench(b, writeNoise, strings.Replace(bucketHCL("bucket", bucket), "s3 {", "read_back = false\ns3 {", 1), scheduleHCL("bucket", "tree", "bucket", "paused = true"))
	w.env = append(w.env, "AWS_ENDPOINT_URL="+bucket.Endpoint)
	for _, direction := range []string{"Up", "Down"} {
		b.Run(direction, func(b *testing.B) {
			w.TB = b
			c := w.backupContestant("bucket")
			if direction == "Down" {
				c = w.restoreContestant("s3://"+bucket.Bucket+"/prod", "ours-ROUND")
			}
			b.ReportMetric(gigabyte/race(b, w, 1, c)/slowRate, "x-one-connection")
		})
	}
}
