package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
)

// logFlags say how a runner logs. The zero value is text from info on.
type logFlags struct{ format, level string }

func addLogFlags(command *cobra.Command, f *logFlags) {
	command.Flags().StringVar(&f.format, "log-format", "text", "text or json, one line for each event")
	command.Flags().StringVar(&f.level, "log-level", "info", "the least that is logged: debug, info, warn or error")
}

func (f logFlags) check() error {
	if !slices.Contains([]string{"text", "json"}, f.format) {
		return usagef("--log-format is text or json, and not %q", f.format)
	}
	if !slices.Contains([]string{"debug", "info", "warn", "error"}, f.level) {
		return usagef("--log-level is debug, info, warn or error, and not %q", f.level)
	}
	return nil
}

func (f logFlags) logger(out io.Writer) hclog.Logger {
	log := hclog.New(&hclog.LoggerOptions{Output: out, Level: hclog.LevelFromString(f.level), JSONFormat: f.format == "json"})
	if f.format == "json" {
		return log
	}
	front := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	front.RegisterSink(oneLine{log})
	return front
}

// oneLine keeps a file's name or a tool's error from forging a line: hclog's text spreads either over several.
type oneLine struct{ hclog.Logger }

func (o oneLine) Accept(_ string, level hclog.Level, message string, fields ...any) {
	fields = slices.Clone(fields)
	for i, field := range fields {
		if text := fmt.Sprint(field); printable(text, "") != text {
			fields[i] = hclog.Quote(text)
		}
	}
	o.Log(level, printable(message, ""), fields...)
}
