package e2e

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const gigabyte = 1_000_000_000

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
	left := int64(gigabyte)
	left -= copyUnique(w, "tree/source", gigabyte/3, seen, append([]string{filepath.Join(goroot, "src")}, modules...)...)
	left -= copyUnique(w, "tree/programs", gigabyte/3, seen, append(programs, w.bin, filepath.Join(goroot, "bin"), filepath.Join(goroot, "pkg"))...)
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

// writeNoise makes "tree" of a gigabyte that does not compress.
func writeNoise(w *world) {
	random, data := rand.NewChaCha8([32]byte{}), make([]byte, gigabyte/50)
	for file := range 50 {
		_, _ = random.Read(data)
		w.write(fmt.Sprintf("tree/%d.bin", file), string(data))
	}
}

func writeTinyFiles(w *world, count int) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range count {
		w.write(fmt.Sprintf("tree/%03d/%d.json", n/1000, n), fmt.Sprintf(`{"id":%d,"token":"%016x","seen":%d}`, n, random.Uint64(), 1.8e9+random.Int64N(1e7)))
	}
}
