package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/restore"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

type copyVerdict struct {
	Destination string `json:"destination"`
	Version     string `json:"version,omitzero"`
	Good        bool   `json:"good"`
	Detail      string `json:"detail"`
}

func (a *app) verify() *cobra.Command {
	var f readFlags
	command := &cobra.Command{
		Use: "verify ID", Short: "Check a backup's proof and hash each copy; with --identity, also every file in it",
		Long:    "It reads the copies from this host, with this user's access. A bad one is reported to its runner, which flags and repairs it.\nWhen the store is a daemon's API, the backup's runner hashes them, and --identity checks a download.",
		Example: "  agecask verify 20270102T023000Z-9f2c41d07be3a856 --from /srv/backups --signer kit.txt", Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if f.from == "" && len(f.identities)+len(f.signers) == 0 {
				w, err := a.workspace(c.Context())
				if err != nil {
					return err
				}
				if _, scoped := store.ScopeOf(w); scoped {
					return a.request(c.Context(), w, queue.Request{Kind: queue.Verify, Artifact: args[0]}, alwaysWait)
				}
			}
			l, err := a.locate(c.Context(), f, args[0])
			if err != nil {
				return err
			}
			passed := l.Verified()
			if len(f.identities) > 0 {
				passed += "; decrypts; every member matches SHA256SUMS"
			}
			var verdicts []copyVerdict
			newlyBad := false
			err = a.reading(l, f, func(stored restore.Stored) error {
				for _, r := range l.copies {
					verdict := copyVerdict{r.Destination, r.Versions.Object, true, passed}
					if err := stored.Verify(c.Context(), r); c.Context().Err() != nil {
						return context.Cause(c.Context())
					} else if err != nil {
						_, isBad := replica.Verdict(err)
						verdict.Good, verdict.Detail, newlyBad = false, err.Error(), newlyBad || isBad && r.Status == catalog.Good
					}
					if verdicts = append(verdicts, verdict); verdict.Good && f.from != "" {
						verdicts = verdicts[len(verdicts)-1:] // the others were only candidates for this one
						break
					}
				}
				return nil
			})
			if err != nil {
				return err
			}
			if failed := slices.IndexFunc(verdicts, func(v copyVerdict) bool { return !v.Good }); failed >= 0 {
				err = fmt.Errorf("%s failed verification: %s", l.ID, verdicts[failed].Detail)
			}
			if newlyBad && f.from == "" {
				err = errors.Join(err, a.reportBadCopy(c.Context(), l.ID))
			}
			return errors.Join(a.showTable(verdicts, []string{"DESTINATION", "RESULT", "DETAIL"}, func(v copyVerdict) []string {
				return []string{v.Destination, map[bool]string{true: "good", false: "FAILED"}[v.Good], v.Detail}
			}), err, l.unopened)
		},
	}
	f.addIdentityTo(command)
	return a.withJSON(a.withConfig(command))
}

// reportBadCopy has the runner look too, as only its verdict reaches the catalogue.
func (a *app) reportBadCopy(ctx context.Context, id string) error {
	w, err := a.workspace(ctx)
	if err != nil {
		return err
	}
	r, err := ask.Submit(ctx, w, queue.Request{Kind: queue.Verify, Artifact: id, Actor: a.actor().Name})
	if err != nil {
		return fmt.Errorf("it is still listed as good, as its runner could not be asked to look: %w", err)
	}
	a.warnf("Its runner is asked to check it too, and to flag and repair what is bad: agecask runs %s", r.ID)
	return nil
}

type listedMember struct {
	Name     string    `json:"name"`
	Type     string    `json:"type"`
	Mode     string    `json:"mode"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Link     string    `json:"link,omitzero"`
}

func (a *app) ls() *cobra.Command {
	var f readFlags
	command := &cobra.Command{
		Use: "ls ID --identity FILE", Short: "List what a backup holds, from its signed index alone", Args: cobra.ExactArgs(1),
		Example: "  agecask ls 20270102T023000Z-9f2c41d07be3a856 --identity ops.identity",
		RunE: func(c *cobra.Command, args []string) error {
			if len(f.identities) == 0 {
				return usagef("--identity is required: names are encrypted too")
			}
			l, err := a.locate(c.Context(), f, args[0])
			if err != nil {
				return err
			}
			// Both forms stream, as there may be millions of members.
			out, separator := bufio.NewWriter(a.stdout), "["
			err = a.reading(l, f, func(stored restore.Stored) error {
				return stored.List(c.Context(), func(m archive.Member) error {
					if !a.asJSON {
						return printMember(out, m)
					}
					line, err := json.Marshal(listedMember{m.Name, m.Type.String(), fmt.Sprintf("%04o", m.Mode), m.Size, m.ModTime.UTC(), m.Link})
					fmt.Fprintf(out, "%s\n  %s", separator, line)
					separator = ","
					return err
				})
			})
			if a.asJSON && err == nil {
				fmt.Fprintln(out, "\n]")
			}
			return errors.Join(err, out.Flush())
		},
	}
	f.addIdentityTo(command)
	return a.withJSON(a.withConfig(command))
}

func printMember(out *bufio.Writer, m archive.Member) error {
	name := m.Name
	if m.Link != "" {
		name += " -> " + m.Link
	}
	_, err := fmt.Fprintf(out, "%-8s %s %12d  %s  %s\n", m.Type, fs.FileMode(m.Mode).Perm().String()[1:], m.Size, moment(m.ModTime), printable(name, ""))
	return err
}
