package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// printable keeps a file name or a server's message from driving the terminal.
func printable(text, allowed string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 || !unicode.IsGraphic(r) && !strings.ContainsRune(allowed, r) {
			for _, b := range []byte(text[:size]) {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		} else {
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

func (a *app) sayf(format string, args ...any) {
	fmt.Fprintln(a.stdout, printable(fmt.Sprintf(format, args...), "\n"))
}

func (a *app) warnf(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...), "\n"))
}

// show prints a value as JSON if that was asked for, and otherwise for people.
func (a *app) show[T any](value T, forPeople func() error) error {
	if !a.asJSON {
		return forPeople()
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// showTable is show for a list, which people get as columns.
func (a *app) showTable[T any](items []T, header []string, row func(T) []string) error {
	return a.show(items, func() error {
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, strings.Join(header, "\t"))
		for _, item := range items {
			cells := row(item)
			for i, cell := range cells {
				cells[i] = printable(strings.ReplaceAll(cell, "\n", "; "), "")
			}
			fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
		}
		return table.Flush()
	})
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func moment(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}

// progressBar draws on a terminal, and is silent elsewhere.
func (a *app) progressBar() (draw func(queue.Progress), erase func()) {
	if file, ok := a.stderr.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func(queue.Progress) {}, func() {}
	}
	const width, clearLine = 30, "\r\x1b[K"
	draw = func(p queue.Progress) {
		if p.Total == 0 && p.Done > 0 {
			fmt.Fprintf(a.stderr, "%s%s: %s", clearLine, p.Phase, size(p.Done))
			return
		}
		if p.Total == 0 {
			fmt.Fprintf(a.stderr, "%s%s…", clearLine, p.Phase)
			return
		}
		done := int(min(p.Done, p.Total) * width / p.Total)
		fmt.Fprintf(a.stderr, "%s%-11s [%s%s] %s of %s", clearLine, p.Phase, strings.Repeat("=", done), strings.Repeat(" ", width-done), size(p.Done), size(p.Total))
	}
	return draw, func() { fmt.Fprint(a.stderr, clearLine) }
}

// confirm has the person type a name, which a habit of saying yes does not.
func (a *app) confirm(ctx context.Context, prompt, want string) error {
	fmt.Fprintf(a.stderr, "%s (%s): ", prompt, printable(want, ""))
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // an end of input confirms nothing
		typed <- strings.TrimRight(line, "\r\n")
	}()
	select {
	case <-ctx.Done():
	case line := <-typed:
		if line == want {
			return nil
		}
	}
	fmt.Fprintln(a.stderr)
	return errors.New("not confirmed, so nothing was done; in a script, use --yes")
}
