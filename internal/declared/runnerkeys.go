package declared

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// KeyHistory returns every key that a runner has had, oldest first.
func KeyHistory(runner Record[spec.Runner]) []keys.PublicKey {
	var history []keys.PublicKey
	for _, revision := range runner.History {
		if revision.Spec != nil && !slices.Contains(history, revision.Spec.Key()) {
			history = append(history, revision.Spec.Key())
		}
	}
	return history
}

// Revocations maps each key that was ever revoked to the last trusted records
// that were named for it. Removing a revoked_key block undoes nothing.
func Revocations(runners Records[spec.Runner]) map[keys.PublicKey][]digest.SHA256 {
	revoked := map[keys.PublicKey][]digest.SHA256{}
	for _, runner := range runners {
		for _, revision := range runner.History {
			if revision.Spec == nil {
				continue
			}
			for _, r := range revision.Spec.RevokedKeys {
				if !slices.Contains(revoked[r.Key()], r.LastTrustedRecord) {
					revoked[r.Key()] = append(revoked[r.Key()], r.LastTrustedRecord)
				}
			}
		}
	}
	return revoked
}

// ErrKeyRetired refuses a key that was revoked, or replaced and its overlap is over.
var ErrKeyRetired = errors.New("this key is retired")

// RunnerOf returns the name of the runner that a key may act as now.
func RunnerOf(runners Records[spec.Runner], key keys.PublicKey, now time.Time) (string, error) {
	if _, revoked := Revocations(runners)[key]; revoked {
		return "", fmt.Errorf("%w: it has been revoked; start the daemon with the runner's current key", ErrKeyRetired)
	}
	var names []string
	refusal := fmt.Errorf("no runner has the key %s; declare an agecask_runner with it, and apply", key)
	for runner := range runners.Current() {
		if runner.Key() == key {
			names = append(names, runner.Name)
		}
	}
	for runner := range runners.Current() {
		replaced := replacedAt(runners[runner.Name], key)
		if end := replaced.Add(runner.Overlap()); len(names) == 0 && now.Before(end) {
			names = append(names, runner.Name)
		} else if !replaced.IsZero() {
			refusal = fmt.Errorf("%w: runner %q has had a new key since %s, and the overlap ended at %s; start the daemon with the new key",
				ErrKeyRetired, runner.Name, replaced.Format(time.RFC3339), end.Format(time.RFC3339))
		}
	}
	switch len(names) {
	case 0:
		return "", refusal
	case 1:
		return names[0], nil
	}
	return "", fmt.Errorf("the runners %q have the same key; give each its own", names)
}

// replacedAt is when the runner's current declaration last stopped naming key, or zero.
func replacedAt(runner Record[spec.Runner], key keys.PublicKey) time.Time {
	since := runner.Since(func(r spec.Runner) bool { return r.Key() != key })
	if _, had := runner.At(since.Revision - 1); had {
		return since.At
	}
	return time.Time{}
}
