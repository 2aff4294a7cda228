package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/engine/engines"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/restore"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

type restoreFlags struct {
	readFlags
	wish      spec.Restore
	requestID string
	jobs      int
	yes       bool
}

func (a *app) restore() *cobra.Command {
	var f restoreFlags
	command := &cobra.Command{
		Use: "restore ID", Short: "Review a restore, and run it once confirmed",
		Long: "With a store, the target's runner does the restore, in a daemon that holds a matching identity.\nWith --from, this command does it, and writes nothing to the destination.",
		Example: "  agecask restore 20270102T023000Z-9f2c41d07be3a856 --into shop_copy\n" +
			"  agecask restore 20270102T023000Z-9f2c41d07be3a856 --from s3://backups/prod --signer kit.txt \\\n" +
			"      --identity offline.identity --into postgres://admin@db:5432/shop",
		Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if c.Flags().Changed("jobs") {
				f.wish.Jobs = &f.jobs
			}
			if f.wish.Artifact = args[0]; f.from != "" {
				return a.restoreFrom(c.Context(), f)
			}
			return a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error { return a.restoreByRunner(ctx, w, f) })(c, args)
		},
	}
	f.addIdentityTo(command)
	flags := command.Flags()
	flags.StringVar(&f.wish.Into, "into", "", "the new path or database; with --from, a path, COMMAND/NEW_NAME, or postgres:// or mysql://USER@HOST:PORT/NEW_DATABASE")
	flags.StringArrayVar(&f.wish.Only, "only", nil, "restore only this path or table; may be repeated")
	flags.BoolVar(&f.wish.KeepOwners, "keep-owners", false, "restore a database's owners and privileges")
	flags.IntVar(&f.jobs, "jobs", 1, "load a PostgreSQL backup over this many connections; more than one is not one transaction")
	flags.BoolVar(&f.yes, "yes", false, "do not ask")
	flags.StringVar(&f.wish.Target, "target", "", "the declared source to restore with (default the backup's own)")
	flags.BoolVar(&f.wish.Swap, "swap", false, "replace the target's live path, and keep the old data as --into")
	flags.StringArrayVar(&f.wish.Recipients, "recipient", nil, "a public `KEY` that the backup must be encrypted to; may be repeated")
	flags.BoolVar(&f.wish.AllowUnverified, "allow-unverified", false, "override missing proof, or with --from accept a direct backup; needs --recipient")
	flags.BoolVar(&f.wish.AllowUnaudited, "allow-unaudited", false, "go on even if the override cannot be written to the audit trail")
	flags.StringVar((*string)(&f.wish.ValidFor), "valid-for", "", "how long the review holds (default 10m)")
	flags.StringVar(&f.requestID, "request-id", "", "your key for this one restore; given again, it rejoins and never repeats")
	for _, needsStore := range []string{"target", "swap", "allow-unaudited", "valid-for", "request-id"} {
		command.MarkFlagsMutuallyExclusive("from", needsStore)
	}
	return a.withConfig(command)
}

func (a *app) confirmReview(ctx context.Context, r review.Review, yes bool) error {
	a.sayf("%s", r.Text())
	if yes {
		return nil
	}
	if r.Options.Swap {
		return a.confirm(ctx, "To swap, type the old data's new name", r.Options.Into)
	}
	return a.confirm(ctx, "To restore, type the new name", r.Options.Into)
}

func (a *app) restoreFrom(ctx context.Context, f restoreFlags) error {
	if len(f.identities) == 0 || f.wish.Into == "" {
		return usagef("--from needs --identity and --into")
	}
	o, touched := f.wish.RestoreOptions, false
	l, err := a.locate(ctx, f.readFlags, f.wish.Artifact)
	if err != nil {
		return review.Failure(err, false, "")
	}
	settings, into, err := engines.Undeclared(l.Facts.Engine, o.Into)
	if o.Into = into; err != nil {
		return usagef("--into: %w", err)
	}
	r, err := review.ForStoreless(l.Artifact, settings, o, a.actor())
	if err != nil {
		return usageError{err}
	}
	if err := a.confirmReview(ctx, r, f.yes); err != nil {
		return err
	}
	err = a.reading(l, f.readFlags, func(stored restore.Stored) error {
		from, _ := spec.ParseDestinationURL(f.from) // locate has read it
		stored.Env.Destinations = []spec.Destination{from}
		target, err := engines.Open(settings, stored.Env)
		if err != nil {
			return err
		}
		return restore.Job{Stored: stored, Target: target, Options: o, SetTouched: func(t bool) error { touched = t; return nil }}.Run(ctx)
	})
	if err != nil {
		return review.Failure(err, touched, into)
	}
	a.sayf("Restored %s into %s", l.ID, into)
	return nil
}

func (a *app) restoreByRunner(ctx context.Context, w store.Workspace, f restoreFlags) error {
	if len(f.identities) > 0 {
		return usagef("with a store, the identity goes to the runner (agecask daemon --key FILE --once --identity FILE); to restore from here, use --from")
	}
	id := cmp.Or(f.requestID, "cli-"+store.NewID(time.Now()))
	_, used, err := review.Find(ctx, w, id)
	if err != nil {
		return err
	}
	if used {
		a.warnf("Request %q has been made before. Nothing new is started; this is what came of it.", id)
	} else if err := a.reviewAndSubmit(ctx, w, id, f); err != nil {
		return err
	}
	draw, erase := a.progressBar()
	receipt, err := review.Await(ctx, w, id, func(r review.Receipt) {
		draw(cmp.Or(r.Progress, queue.Progress{Phase: string(r.Status)}))
	})
	if erase(); ctx.Err() != nil {
		return fmt.Errorf("interrupted, and the restore goes on: rejoin it with --request-id %q, or stop it with agecask cancel", id)
	}
	if a.printNotes(receipt.Notes); err != nil || receipt.Err() != nil {
		return cmp.Or(err, receipt.Err())
	}
	a.sayf("Restored %s into %s", receipt.Review.Artifact.ID, receipt.Review.RestoredTo())
	return nil
}

func (a *app) reviewAndSubmit(ctx context.Context, w store.Workspace, id string, f restoreFlags) error {
	wish := f.wish
	signers, err := readKeyFiles("--signer", f.signers, keys.ParsePublicKeys)
	if err != nil {
		return err
	}
	for _, key := range signers {
		wish.Signers = append(wish.Signers, string(key))
	}
	if strings.Contains(wish.Into, "://") {
		return usagef("with a store, --into is a name on the target; a URL goes with --from")
	}
	if strings.HasPrefix(wish.Into, "./") || strings.HasPrefix(wish.Into, "../") {
		if wish.Into, err = filepath.Abs(wish.Into); err != nil {
			return err
		}
	}
	if wish.Target == "" {
		if wish.Target, err = catalog.SourceOf(ctx, w, wish.Artifact); err != nil {
			return err
		}
	}
	if err := wish.Validate().Err(); err != nil {
		return usageError{err}
	}
	r, err := review.Make(ctx, w, wish, a.actor())
	if err == nil && r.Refusal != "" {
		err = errors.New(r.Refusal)
	}
	if err == nil {
		err = a.confirmReview(ctx, r, f.yes)
	}
	if err == nil {
		_, err = review.Submit(ctx, w, id, r, a.actor())
	}
	if err != nil {
		return review.Failure(err, false, "")
	}
	return nil
}
