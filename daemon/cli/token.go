package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func (a *app) token() *cobra.Command {
	return group("token", "Manage a workspace's tokens for the API and the dashboard", a.tokenCreate(), a.tokenList(), a.tokenRevoke())
}

func (a *app) tokenCreate() *cobra.Command {
	var wish token.Wish
	command := &cobra.Command{
		Use: "create --role ROLE", Short: "Make a token and print it, once",
		Long: "A reader looks. An operator also backs up, verifies, holds, downloads, restores and cancels.\n" +
			"An admin also changes declarations, deletes backups and manages tokens.",
		Example: "  agecask token create --role admin --workspace shop --name ci", Args: cobra.NoArgs,
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error {
			if err := wish.Validate(); err != nil {
				return usageError{err}
			}
			t, secret, err := token.Create(ctx, w, wish, a.actor().Name)
			if err != nil {
				return err
			}
			return a.show(token.Issued{Token: t, Secret: secret}, func() error {
				a.warnf("Token %s is %s in workspace %s. Only its hash is kept, so it is not shown again.", t.ID, t.Role, t.Workspace)
				_, err := fmt.Fprintln(a.stdout, secret)
				return err
			})
		}),
	}
	command.Flags().StringVar((*string)(&wish.Role), "role", "", "reader, operator or admin")
	command.Flags().StringVar(&wish.Name, "name", "", "who or what it is for; it starts the token's id (default the role)")
	command.Flags().StringVar((*string)(&wish.ValidFor), "valid-for", "", "how long it lasts, such as 90d (default until it is revoked)")
	return a.withJSON(command)
}

func (a *app) tokenList() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "list", Short: "List the workspace's tokens", Args: cobra.NoArgs,
		Example: "  agecask token list",
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error {
			tokens, err := token.List(ctx, w)
			if tokens == nil {
				return err
			}
			return errors.Join(err, a.showTable(tokens, []string{"ID", "ROLE", "CREATED", "BY", "STATE"}, func(t token.Token) []string {
				return []string{t.ID, string(t.Role), moment(t.CreatedAt), t.CreatedBy, tokenState(t)}
			}))
		}),
	})
}

func tokenState(t token.Token) string {
	switch {
	case t.Revoked != nil:
		return fmt.Sprintf("revoked %s by %s", moment(t.Revoked.At), t.Revoked.By)
	case t.ExpiresAt.IsZero():
		return "valid"
	case time.Now().Before(t.ExpiresAt):
		return "valid until " + moment(t.ExpiresAt)
	}
	return "expired " + moment(t.ExpiresAt)
}

func (a *app) tokenRevoke() *cobra.Command {
	return &cobra.Command{
		Use: "revoke TOKEN_ID", Short: "End a token, stop its jobs and suspend the schedules that it wrote", Args: cobra.ExactArgs(1),
		Example: "  agecask token revoke operator-3f2a91c4",
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) error {
			t, err := token.Revoke(ctx, w, args[0], a.actor().Name)
			if errors.Is(err, token.ErrUnknown) {
				err = fmt.Errorf("%w; see: agecask token list --workspace NAME", err)
			}
			if err != nil {
				return err
			}
			a.sayf("Revoked %s. See what it has done with: agecask audit log --by '%s'", t.ID, t.Actor())
			if t.Actor() == a.actor().Name { // it can read no more
				return nil
			}
			return a.printAftermath(ctx, w, t)
		}),
	}
}

func (a *app) printAftermath(ctx context.Context, w store.Workspace, revoked token.Token) error {
	set, setErr := declared.Load(ctx, w)
	for _, s := range set.Suspended {
		if s.Actor == revoked.Actor() {
			a.sayf("Suspended: %s %s. To resume it, apply it again with another token.", s.Kind, s.Name)
		}
	}
	tokens, err := token.List(ctx, w)
	for _, t := range tokens {
		if t.CreatedBy == revoked.Actor() && t.Revoked == nil {
			a.sayf("Not revoked: token %s, which it made.", t.ID)
		}
	}
	if err := errors.Join(setErr, err); err != nil {
		return fmt.Errorf("the token is revoked, but what follows from that cannot be read: %w", err)
	}
	return nil
}
