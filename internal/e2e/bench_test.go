package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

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

// busySeconds is the CPU time of the whole machine, so that it counts servers and child processes too.
func busySeconds(w *world) float64 {
	stat, err := os.ReadFile("/proc/stat")
	must(w, err)
	var user, nice, system float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f", &user, &nice, &system)
	must(w, err)
	return (user + nice + system) / 100
}

// contestant prepares one round, and returns what starts its timed process.
type contestant struct {
	name    string
	prepare func(round int) (start func() *process)
}

// race has the contestants take turns. Several rounds follow one that is not counted. It returns the first one's median.
func race(b *testing.B, w *world, rounds int, contestants ...contestant) float64 {
	seconds, busy, peaks := make([][]float64, len(contestants)), make([][]float64, len(contestants)), make([]float64, len(contestants))
	uncounted := min(rounds-1, 1)
	for round := range uncounted + rounds {
		for i, c := range contestants {
			w.TB = b
			start := c.prepare(round)
			syscall.Sync()
			runtime.GC()
			busyBefore := busySeconds(w)
			began, p, ended, peak := time.Now(), start(), make(chan struct{}), make(chan float64)
			go func() { peak <- peakMiB(p.cmd.Process.Pid, ended) }()
			p.ok()
			took := time.Since(began)
			close(ended)
			if peaks[i] = max(peaks[i], <-peak); round >= uncounted {
				seconds[i], busy[i] = append(seconds[i], took.Seconds()), append(busy[i], busySeconds(w)-busyBefore)
			}
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[rounds/2] }
	b.ReportMetric(0, "ns/op")
	for i, c := range contestants {
		b.ReportMetric(median(seconds[i]), c.name+"-s")
		b.ReportMetric(median(busy[i]), c.name+"-cpu-s")
		b.ReportMetric(peaks[i], c.name+"-MiB")
		if i > 0 {
			ratios := make([]float64, rounds) // within a round, as the machine's speed drifts
			for round := range ratios {
				ratios[round] = seconds[i][round] / seconds[0][round]
			}
			b.ReportMetric(median(ratios), "x-"+c.name)
			b.Logf("x-%s ranges from %.2f to %.2f", c.name, slices.Min(ratios), slices.Max(ratios))
		}
	}
	return median(seconds[0])
}

func (w *world) backupContestant(schedule string) contestant {
	return contestant{"agecask", func(int) func() *process {
		w.agecask("backup", schedule).ok()
		return func() *process { return w.once() }
	}}
}

// script is a contestant that finds its round in $1. The memory reported is the shell's alone.
func (w *world) script(name, text string) contestant {
	return contestant{name, func(round int) func() *process {
		return func() *process { return w.run("bash", "-o", "pipefail", "-ec", text, name, fmt.Sprint(round)) }
	}}
}

// command is a contestant with "ROUND" in its arguments replaced.
func (w *world) command(name, program string, args ...string) contestant {
	return contestant{name, func(round int) func() *process {
		numbered := strings.Split(strings.ReplaceAll(strings.Join(args, "\x00"), "ROUND", fmt.Sprint(round)), "\x00")
		return func() *process { return w.run(program, numbered...) }
	}}
}

// after has a contestant's rounds each begin with another's, which is not timed.
func (c contestant) after(setUp contestant) contestant {
	return contestant{c.name, func(round int) func() *process {
		setUp.prepare(round)().ok()
		return c.prepare(round)
	}}
}

// reading has a contestant find its input in the cache, from which the others' output may have pushed it.
func (c contestant) reading(w *world, dir string) contestant {
	return c.after(w.script("warm", "find "+dir+" -type f -exec cat {} + >/dev/null"))
}

// cold has a contestant find the contents of some files on the disk alone.
func (c contestant) cold(w *world, pattern string) contestant {
	return contestant{c.name, func(round int) func() *process {
		syscall.Sync()
		for _, path := range w.glob(pattern) {
			f, err := os.Open(path)
			must(w, err)
			fsys.DropCache(int(f.Fd()), 0, 0)
			must(w, f.Close())
		}
		return c.prepare(round)
	}}
}

func (w *world) restoreContestant(from, into string, more ...string) contestant {
	return w.command("agecask", filepath.Join(w.bin, "agecask"),
		append(more, "restore", w.latest().ID, "--from="+from, "--signer=runner.key.pub", "--identity=ops.identity", "--into="+into, "--yes")...)
}
