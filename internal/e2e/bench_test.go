package e2e

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const (
	benchRounds = 5
	treeBytes   = 1_000_000_000
)

// copyUnique copies up to quota bytes from real directories, and no content
// twice, so that a peer that deduplicates gains nothing by accident.
func copyUnique(w *world, into string, quota int64, seen map[[32]byte]bool, dirs ...string) (copied int64) {
	for i, dir := range dirs {
		must(w, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(name)
			if sum := sha256.Sum256(content); err == nil && !seen[sum] && copied+int64(len(content)) <= quota {
				seen[sum], copied = true, copied+int64(len(content))
				w.write(filepath.Join(into, fmt.Sprint(i), filepath.Base(dir), strings.TrimPrefix(name, dir)), string(content))
			}
			return err
		}))
	}
	return copied
}

// writeMixedTree makes "tree" of a third each of source code, programs and generated logs.
func writeMixedTree(w *world, programs ...string) {
	goOutput := func(args ...string) []string {
		cmd := exec.Command("go", args...)
		cmd.Dir = testenv.Root()
		output, err := cmd.Output()
		must(w, err)
		return slices.Compact(slices.Sorted(strings.FieldsSeq(string(output))))
	}
	goroot, seen := goOutput("env", "GOROOT")[0], map[[32]byte]bool{}
	modules := goOutput("list", "-deps", "-f", "{{if and .Module (not .Module.Main)}}{{.Module.Dir}}{{end}}", "./...")
	left := int64(treeBytes)
	left -= copyUnique(w, "tree/source", treeBytes/3, seen, append([]string{filepath.Join(goroot, "src")}, modules...)...)
	left -= copyUnique(w, "tree/programs", treeBytes/3, seen, append(programs, w.bin, filepath.Join(goroot, "bin"), filepath.Join(goroot, "pkg"))...)
	random := rand.New(rand.NewPCG(1, 2))
	for file := 0; left > 0; file++ {
		var log strings.Builder
		for size := min(left, random.Int64N(8<<20)); int64(log.Len()) < size; {
			fmt.Fprintf(&log, "%s client=%08x %s /api/%s/%d status=%d bytes=%d took=%.3fs\n",
				time.Unix(1.8e9+int64(log.Len()), 0).UTC().Format(time.RFC3339), random.Uint32N(5000)*2654435761,
				[]string{"GET", "GET", "POST", "PUT"}[random.IntN(4)], []string{"orders", "users", "carts", "items", "search"}[random.IntN(5)],
				random.IntN(1e6), []int{200, 200, 200, 304, 404, 500}[random.IntN(6)], random.IntN(1e5), random.Float64())
		}
		w.write(fmt.Sprintf("tree/logs/%d/%d.log", file%10, file), log.String())
		left -= int64(log.Len())
	}
}

func treeSize(w *world, dir string) (bytes, files int64) {
	must(w, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes, files = bytes+info.Size(), files+1
		}
		return err
	}))
	return bytes, files
}

// peakMiB follows a process's own high-water mark: its rusage would count the
// memory of this process, from which it was forked.
func peakMiB(pid int, ended <-chan struct{}) (peak float64) {
	for {
		if status, err := os.Open(fmt.Sprintf("/proc/%d/status", pid)); err == nil {
			for lines := bufio.NewScanner(status); lines.Scan(); {
				var kib float64
				if n, _ := fmt.Sscanf(lines.Text(), "VmHWM: %f", &kib); n == 1 {
					peak = kib / 1024
				}
			}
			_ = status.Close()
		}
		select {
		case <-ended:
			return peak
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// contestant prepares one round, and returns what starts its timed process.
type contestant struct {
	name    string
	prepare func(round int) (start func() *process)
}

// race has the contestants take turns, after a round that only warms the cache.
func race(b *testing.B, w *world, contestants ...contestant) {
	seconds, peaks := make([][]float64, len(contestants)), make([]float64, len(contestants))
	for round := range benchRounds + 1 {
		for i, c := range contestants {
			w.TB = b
			start := c.prepare(round)
			syscall.Sync()
			runtime.GC()
			began, p, ended, peak := time.Now(), start(), make(chan struct{}), make(chan float64)
			go func() { peak <- peakMiB(p.cmd.Process.Pid, ended) }()
			p.ok()
			took := time.Since(began)
			close(ended)
			if peaks[i] = max(peaks[i], <-peak); round > 0 {
				seconds[i] = append(seconds[i], took.Seconds())
			}
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(seconds[i]))[benchRounds/2] }
	b.ReportMetric(0, "ns/op")
	for i, c := range contestants {
		b.ReportMetric(median(i), c.name+"-s")
		b.ReportMetric(peaks[i], c.name+"-MiB")
		if i > 0 {
			b.ReportMetric(median(i)/median(0), "x-"+c.name)
		}
	}
}

func (w *world) backupContestant(schedule string) contestant {
	return contestant{"agecask", func(int) func() *process {
		w.agecask("backup", schedule).ok()
		return func() *process { return w.once() }
	}}
}

func BenchmarkMixedTree(b *testing.B) {
	w, minio, restic := newWorld(b, "terraform"), testenv.MinIO(b), testenv.Tool(b, "restic")
	writeMixedTree(w, restic, testenv.Tool(b, "minio"), testenv.Tool(b, "terraform"))
	bucket := minio.NewBucket(b, false)
	w.env = append(w.env, "RESTIC_PASSWORD=bench", "AWS_ACCESS_KEY_ID="+testenv.AccessKey, "AWS_SECRET_ACCESS_KEY="+testenv.SecretKey)
	w.declare(w.directoryHCL("disk"), bucketHCL("bucket", bucket), w.filesHCL("tree"),
		scheduleHCL("disk", "tree", "disk", "paused = true"), scheduleHCL("bucket", "tree", "bucket", "paused = true"))
	w.once().ok()
	resticTo := func(repositories string) contestant {
		return contestant{"restic", func(round int) func() *process {
			repository := fmt.Sprintf("--repo=%s-%d", repositories, round)
			w.run(restic, repository, "init").ok()
			return func() *process { return w.run(restic, repository, "backup", "--quiet", "tree") }
		}}
	}
	b.Run("BackupToDirectory", func(b *testing.B) {
		race(b, w, w.backupContestant("disk"), resticTo(w.path("restic")))
		bytes, files := treeSize(w, w.path("tree"))
		stored, _ := treeSize(w, w.path("restic-0"))
		b.Logf("%d MB in %d files; stored: agecask %d MB, restic %d MB", bytes/1e6, files, w.latest().Size/1e6, stored/1e6)
	})
	b.Run("Restore", func(b *testing.B) {
		w.TB = b
		id := w.latest().ID
		race(b, w, contestant{"agecask", func(round int) func() *process {
			return func() *process {
				return w.agecask("restore", id, "--from=disk", "--signer=runner.key.pub", "--identity=ops.identity", fmt.Sprint("--into=ours-", round), "--yes")
			}
		}}, contestant{"restic", func(round int) func() *process {
			return func() *process {
				return w.run(restic, "--repo=restic-0", "restore", "--quiet", "latest", fmt.Sprint("--target=theirs-", round))
			}
		}})
		w.run("diff", "-r", "tree", "ours-0").ok()
	})
	b.Run("BackupToMinIO", func(b *testing.B) {
		race(b, w, w.backupContestant("bucket"), resticTo("s3:"+bucket.Endpoint+"/"+bucket.Bucket+"/restic"))
	})
}

func BenchmarkPostgres(b *testing.B) {
	w, server := newWorld(b, "terraform"), testenv.Postgres(b, 18)
	shop := server.NewDatabase(b, "shop", `CREATE TABLE orders AS SELECT n AS id, md5(n::text) AS token, 'customer ' || n % 50000 AS customer,
		timestamp '2027-01-01' + n * interval '1 second' AS placed, (random() * 1e4)::numeric(9, 2) AS total,
		repeat('deliver to door ' || n % 97 || '; ', 1 + n % 5) AS note FROM generate_series(1, 3000000) n`)
	w.prependPath(server.Bin)
	w.env = append(w.env, "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", server.Port), "PGUSER=admin", "PGPASSWORD="+testenv.Password)
	w.declare(w.directoryHCL("disk"), postgresHCL("shop", shop), scheduleHCL("shop", "shop", "disk", "paused = true"))
	shell := func(name, script string) contestant {
		return contestant{name, func(int) func() *process {
			return func() *process { return w.run("bash", "-o", "pipefail", "-c", script) }
		}}
	}
	race(b, w, w.backupContestant("shop"), shell("bare-dump", "pg_dump -Fc -Z0 shop >/dev/null"),
		shell("dump-to-age", fmt.Sprintf("pg_dump -Fc shop | %s -r %s >shop.age", testenv.Tool(b, "age"), w.ops)))
	b.Logf("the dump has %d MB", w.latest().DataSize/1e6)
}
