package spec

import (
	"errors"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

var (
	namePattern       = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
	artifactIDPattern = regexp.MustCompile(`^\d{8}T\d{6}Z-[0-9a-f]{16}$`)
	durationPattern   = regexp.MustCompile(`^(\d+[smhdw])+$`)
	durationPart      = regexp.MustCompile(`(\d+)([smhdw])`)
)

// CheckName is the rule for names of declarations and workspaces.
func CheckName(name string) error {
	if keys.HoldsPrivateKey(name) {
		return keys.ErrPrivate
	}
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a name: use up to 63 of a-z, 0-9, - and _, starting with a letter or digit", name)
	}
	return nil
}

// CheckID is the rule for ids of artifacts and runs.
func CheckID(id string) error {
	if !artifactIDPattern.MatchString(id) {
		return fmt.Errorf("%q is not an id, which looks like 20270102T023000Z-9f2c41d07be3a856", id)
	}
	return nil
}

func plainText(text string) error {
	if strings.ContainsRune(text, 0) {
		return errors.New("it contains a NUL character")
	}
	return nil
}

func absolutePath(p string) error {
	if !path.IsAbs(p) {
		return fmt.Errorf("%q is not an absolute path; it is read on the runner's host, so use abspath() for a local one", p)
	}
	return plainText(p)
}

// Within reports whether inner is the path outer or lies below it.
func Within(outer, inner string) bool {
	outer, inner = path.Clean(outer), path.Clean(inner)
	return inner == outer || strings.HasPrefix(inner, strings.TrimSuffix(outer, "/")+"/")
}

func oneOf(choices ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(choices, value) {
			return fmt.Errorf("%q is not one of %s", value, strings.Join(choices, ", "))
		}
		return nil
	}
}

// parses turns a parser into a rule.
func parses[T any](parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		_, err := parse(text)
		return err
	}
}

// Duration is a length of time as users write it: "90s", "1h30m", "14d", "2w".
type Duration string

const (
	day     = 24 * time.Hour
	year    = 366 * day
	century = 100 * year
)

var durationUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day}

// Parse returns the length of time.
func (d Duration) Parse() (time.Duration, error) {
	if !durationPattern.MatchString(string(d)) {
		return 0, fmt.Errorf("%q is not a duration: use whole numbers with s, m, h, d or w, as in 90s, 1h30m or 14d", d)
	}
	var total time.Duration
	for _, part := range durationPart.FindAllStringSubmatch(string(d), -1) {
		unit := durationUnits[part[2]]
		count, err := strconv.ParseInt(part[1], 10, 64)
		if err != nil || count > int64((century-total)/unit) {
			return 0, fmt.Errorf("%q is more than 100 years", d)
		}
		total += time.Duration(count) * unit
	}
	return total, nil
}

// Or returns the length of a validated duration, or fallback when it is left out.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if length, err := d.Parse(); err == nil {
		return length
	}
	return fallback
}

func lasting(low, high Duration) func(string) error {
	return func(text string) error {
		length, err := Duration(text).Parse()
		if err == nil && (length < low.Or(0) || length > high.Or(0)) {
			return fmt.Errorf("%s is not between %s and %s", text, low, high)
		}
		return err
	}
}

// Size is a number of bytes as users write it: "16MiB", "2 TB", "1048576".
type Size string

// Or returns the bytes of a validated size, or fallback when it is left out.
func (s Size) Or(fallback int64) int64 {
	if bytes, err := humanize.ParseBytes(string(s)); err == nil && bytes <= math.MaxInt64 {
		return int64(bytes)
	}
	return fallback
}

func sized(low, high Size) func(string) error {
	return func(text string) error {
		bytes := Size(text).Or(-1)
		if bytes < 0 || strings.Contains(text, ",") { // "1,5GB" would be read as 15GB
			return fmt.Errorf("%q is not a size, such as 16MiB or 2TB", text)
		}
		if bytes < low.Or(0) || bytes > high.Or(0) {
			return fmt.Errorf("%s is not between %s and %s", text, low, high)
		}
		return nil
	}
}
