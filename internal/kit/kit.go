// Package kit makes the recovery kit: all that is needed, beside a destination
// and an identity, when the store and the hosts are gone. It holds no secret.
package kit

import (
	"context"
	_ "embed"
	"io"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Kit is the facts of one workspace.
type Kit struct {
	Installation string        `json:"installation"`
	Workspace    string        `json:"workspace"`
	PrintedAt    time.Time     `json:"printed_at"`
	Destinations []Destination `json:"destinations"`
	RunnerKeys   []RunnerKey   `json:"runner_keys"`
	Recipients   []Recipient   `json:"recipients"`
	Schedules    []Schedule    `json:"schedules"`
}

// Destination is a place that has held backups.
type Destination struct {
	Name string `json:"name"`
	spec.Location
	Region  string `json:"region,omitzero"`
	Retired bool   `json:"retired"`
}

// RunnerKey is a key that has signed backups.
type RunnerKey struct {
	Runner    string         `json:"runner"`
	PublicKey keys.PublicKey `json:"public_key"`
	Revoked   bool           `json:"revoked"`
}

// Recipient is a key that backups have been encrypted to.
type Recipient struct {
	Name      string        `json:"name"`
	PublicKey string        `json:"public_key"`
	Hash      digest.SHA256 `json:"hash"`
}

// Schedule says what the backups under one name hold.
type Schedule struct {
	Name         string          `json:"name"`
	Engine       spec.EngineName `json:"engine"`
	Location     string          `json:"location"`
	Destinations []string        `json:"destinations"`
}

// everDeclared yields every valid revision, since old backups outlive the declarations that made them.
func everDeclared[T spec.Declaration](records declared.Records[T]) []T {
	var all []T
	for _, name := range slices.Sorted(maps.Keys(records)) {
		for _, revision := range slices.Backward(records[name].History) {
			if revision.Spec != nil && (*revision.Spec).Validate().Err() == nil {
				all = append(all, *revision.Spec)
			}
		}
	}
	return all
}

// Read gathers the kit. A record that cannot be read fails it: a kit with a gap would be found out too late.
func Read(ctx context.Context, w store.Workspace) (Kit, error) {
	k := Kit{w.Installation, w.Name, time.Now().UTC().Truncate(time.Second), []Destination{}, []RunnerKey{}, []Recipient{}, []Schedule{}}
	set, err := declared.Load(ctx, w)
	if err != nil {
		return k, err
	}
	for _, d := range everDeclared(set.Destinations) {
		if slices.ContainsFunc(k.Destinations, func(known Destination) bool { return known.Location == d.Location() }) {
			continue
		}
		current, inUse := declared.DestinationAt(set.Destinations, d.Name, d.Location())
		if inUse {
			d = current
		}
		entry := Destination{Name: d.Name, Location: d.Location(), Retired: !inUse}
		if d.S3 != nil {
			entry.Region = d.S3.Region
		}
		k.Destinations = append(k.Destinations, entry)
	}
	revocations := declared.Revocations(set.Runners)
	for _, name := range slices.Sorted(maps.Keys(set.Runners)) {
		for _, key := range declared.KeyHistory(set.Runners[name]) {
			k.RunnerKeys = append(k.RunnerKeys, RunnerKey{name, key, len(revocations[key]) > 0})
		}
	}
	for _, r := range everDeclared(set.Recipients) {
		if entry := (Recipient{r.Name, r.Key().String(), r.Key().Hash()}); !slices.Contains(k.Recipients, entry) {
			k.Recipients = append(k.Recipients, entry)
		}
	}
	for s := range set.Schedules.Current() {
		if source, ok := set.Sources[s.Source].Current(); ok {
			k.Schedules = append(k.Schedules, Schedule{s.Name, source.Settings().Engine(), source.Settings().Location(), s.Destinations})
		}
	}
	return k, set.Unusable
}

//go:embed kit.tmpl
var text string

// Print writes the kit for people. Only the runners' keys stand outside
// comments, so the same file serves as --signer.
func (k Kit) Print(w io.Writer) error {
	// A line break in a path must not start a line that would be read as a key.
	oneLine := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace
	return template.Must(template.New("kit").Funcs(template.FuncMap{"line": oneLine}).Parse(text)).Execute(w, k)
}
