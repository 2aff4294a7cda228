package declared

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// purpose is sealed with a secret, so that it can be neither moved to another
// declaration nor sent to another server by someone who only has the ciphertext.
type purpose struct {
	Installation string    `json:"installation"`
	Workspace    string    `json:"workspace"`
	Kind         spec.Kind `json:"kind"`
	Name         string    `json:"name"`
	Path         string    `json:"path"`
	Address      string    `json:"address"`
}

type sealedMessage struct {
	Purpose purpose        `json:"purpose"`
	Value   spec.Cleartext `json:"value"`
}

func purposeOf(w store.Workspace, d spec.Declaration, s spec.PlacedSecret) purpose {
	p := purpose{Installation: w.Installation, Workspace: w.Name, Kind: d.Kind(), Name: d.DeclaredName(), Path: s.Path}
	if needy, ok := d.(spec.Needy); ok {
		p.Address = needy.Needs().Address
	}
	return p
}

// seal returns a valid declaration as it may be stored.
func seal[T spec.Declaration](ctx context.Context, w store.Workspace, d T) (T, error) {
	return spec.WithSecrets(d, func(s spec.PlacedSecret) error {
		if s.Value == "" {
			return nil
		}
		s.Sealed = &spec.Sealed{}
		for _, name := range s.Runners {
			_, runner, err := Find[spec.Runner](ctx, w, name)
			if err != nil {
				return fmt.Errorf("%s cannot be sealed: %w; in Terraform, write runners = [agecask_runner.LABEL.name], so that the runner comes first", s.Path, err)
			}
			s.Sealed.To = append(s.Sealed.To, keysInUse(runner)...)
		}
		message, err := json.Marshal(sealedMessage{purposeOf(w, d, s), s.Value})
		if s.Value = ""; err == nil {
			s.Sealed.Ciphertext, err = keys.Seal(message, s.Sealed.To)
		}
		return err
	})
}

// keysInUse are those that a daemon of the runner may have now: during an overlap, the former one too.
func keysInUse(runner Record[spec.Runner]) []keys.PublicKey {
	return slices.DeleteFunc(KeyHistory(runner), func(key keys.PublicKey) bool {
		_, err := RunnerOf(Records[spec.Runner]{runner.Name: runner}, key, time.Now())
		return err != nil
	})
}

// Unseal returns a declaration with its sealed secrets in clear. key is nil for a process that is no runner.
func Unseal[T spec.Declaration](w store.Workspace, d T, key *keys.Signer) (T, error) {
	return spec.WithSecrets(d, func(s spec.PlacedSecret) error {
		if s.Sealed == nil {
			return nil
		}
		where := fmt.Sprintf("%s of %s %q", s.Path, d.Kind(), d.DeclaredName())
		if key == nil {
			return fmt.Errorf("%s is sealed, so only a daemon of the runners %q can use it", where, s.Runners)
		}
		text, err := key.Unseal(s.Sealed.Ciphertext)
		if err != nil {
			return fmt.Errorf("%s cannot be opened: %w; name this runner in its runners, and apply", where, err)
		}
		var message sealedMessage
		if json.Unmarshal(text, &message) != nil || message.Purpose != purposeOf(w, d, s) {
			return fmt.Errorf("%s was sealed for another declaration or server; raise its value_wo_version, and apply", where)
		}
		s.Value, s.Sealed = message.Value, nil
		return nil
	})
}

// Unsealed returns a declaration as it was typed, less its write-only values.
func Unsealed[T spec.Declaration](d T) (T, error) {
	return spec.WithSecrets(d, func(s spec.PlacedSecret) error {
		s.Value, s.Sealed = "", nil
		return nil
	})
}

// NeedsReseal reports whether a stored declaration has a secret that a runner's
// key does not open, or that a revoked key does. planned are runners as they are about to be.
func NeedsReseal[T spec.Declaration](ctx context.Context, w store.Workspace, name string, planned func(name string) (spec.Runner, bool)) (bool, error) {
	stored, _, err := Find[T](ctx, w, name)
	if err != nil {
		return false, err
	}
	for _, s := range spec.Secrets(stored) {
		for _, name := range s.Runners {
			record, err := Get[spec.Runner](ctx, w, name)
			if err != nil {
				return false, err
			}
			runner, exists := planned(name)
			if !exists {
				runner, exists = record.Current()
			}
			stolen := func(r spec.RevokedKey) bool { return slices.Contains(s.Sealed.To, r.Key()) }
			if exists && (!slices.Contains(s.Sealed.To, runner.Key()) || slices.ContainsFunc(runner.RevokedKeys, stolen)) {
				return true, nil
			}
		}
	}
	return false, nil
}

func checkSealed(d spec.Declaration) error {
	if slices.ContainsFunc(spec.Secrets(d), func(s spec.PlacedSecret) bool { return s.Value != "" }) {
		return errors.New("it holds a secret that is not sealed")
	}
	return nil
}
