package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
)

func (a *app) keygen() *cobra.Command {
	runner := &cobra.Command{
		Use: "runner FILE", Short: "Write a runner's private key to FILE, and its public key to FILE.pub and the output",
		Example: "  agecask keygen runner runner.key", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			private, public, err := keys.NewRunnerKey()
			if err != nil {
				return err
			}
			if err := createKeyFile(args[0], private, 0o600); err != nil {
				return err
			}
			if err := createKeyFile(args[0]+".pub", []byte(public+"\n"), 0o644); err != nil {
				return errors.Join(err, os.Remove(args[0]))
			}
			a.sayf("%s", public)
			return nil
		},
	}
	var postQuantum bool
	identity := &cobra.Command{
		Use: "identity FILE", Short: "Write an age identity to FILE, and its recipient to the output",
		Example: "  agecask keygen identity ops.identity > ops.recipient", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			private, recipient, err := keys.NewIdentity(postQuantum)
			if err != nil {
				return err
			}
			if err := createKeyFile(args[0], private, 0o600); err != nil {
				return err
			}
			a.sayf("%s", recipient)
			return nil
		},
	}
	identity.Flags().BoolVar(&postQuantum, "pq", false, "make a post-quantum identity")
	return group("keygen", "Make a runner's key or an age identity", runner, identity)
}

func createKeyFile(name string, content []byte, perm fs.FileMode) error {
	err := fsys.CreateFile(name, content, perm)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already, and a key is never overwritten", name)
	}
	return err
}

func readKeyFile[T any](flag, name string, parse func([]byte) (T, error)) (key T, err error) {
	content, err := secret.ReadFile(name)
	if err != nil {
		return key, fmt.Errorf("%s: %w", flag, err)
	}
	if key, err = parse(content); err != nil {
		return key, fmt.Errorf("%s %s: %w", flag, name, err)
	}
	return key, nil
}

// readKeyFiles joins the keys of all the files that a flag was given.
func readKeyFiles[S ~[]K, K any](flag string, names []string, parse func([]byte) (S, error)) (all S, err error) {
	for _, name := range names {
		list, err := readKeyFile(flag, name, parse)
		if err != nil {
			return nil, err
		}
		all = append(all, list...)
	}
	return all, nil
}
