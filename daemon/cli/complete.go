package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

const (
	maxCompletions = 100
	// completionPatience keeps a store that does not answer from freezing the shell.
	completionPatience = 10 * time.Second
)

// completer offers words, among them those that start with typed. It has no one to report an error to.
type completer func(ctx context.Context, w store.Workspace, typed string) []cobra.Completion

// completers go by the placeholder in a command's Use.
var completers = map[string]completer{
	"ID": artifactIDs, "RUN": runIDs, "TOKEN_ID": tokenIDs,
	"SCHEDULE": namesOf[spec.Schedule], "DESTINATION": namesOf[spec.Destination], "DRILL": namesOf[spec.Drill],
}

var flagCompleters = map[string]completer{
	"artifact": artifactIDs, "schedule": namesOf[spec.Schedule], "source": namesOf[spec.Source], "target": namesOf[spec.Source], "runner": namesOf[spec.Runner],
}

var flagChoices = map[string][]string{
	"role":    {string(token.Reader), string(token.Operator), string(token.Admin)},
	"require": {string(spec.RequireReadBack), string(spec.RequireRestored)},
}

func (a *app) addCompletion(command *cobra.Command) {
	words := append(strings.Fields(command.Use), "")
	if placeholder := strings.Trim(words[1], "[]"); placeholder != "FILE" && command.ValidArgsFunction == nil {
		var sources []completer
		for alternative := range strings.SplitSeq(placeholder, "|") {
			if source, ok := completers[alternative]; ok {
				sources = append(sources, source)
			}
		}
		command.ValidArgsFunction = func(c *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 || len(sources) == 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return a.fromStore(sources...)(c, args, typed)
		}
	}
	// Registering fails for a flag that this command does not have.
	for name, source := range flagCompleters {
		_ = command.RegisterFlagCompletionFunc(name, a.fromStore(source))
	}
	for name, choices := range flagChoices {
		_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
}

func (a *app) fromStore(sources ...completer) cobra.CompletionFunc {
	return func(c *cobra.Command, _ []string, typed string) (offers []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(c.Context(), completionPatience)
		defer cancel()
		if w, err := a.workspace(ctx); err == nil {
			for _, source := range sources {
				offers = append(offers, source(ctx, w, typed)...)
			}
		}
		return slices.DeleteFunc(offers, func(offer string) bool { return !strings.HasPrefix(offer, typed) || printable(offer, "\t") != offer }),
			cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func namesOf[T spec.Declaration](ctx context.Context, w store.Workspace, _ string) (names []cobra.Completion) {
	records, _ := declared.All[T](ctx, w)
	for declaration := range records.Current() {
		names = append(names, declaration.DeclaredName())
	}
	return names
}

func artifactIDs(ctx context.Context, w store.Workspace, typed string) (ids []cobra.Completion) {
	newest, _ := catalog.IDs(ctx, w, typed, maxCompletions)
	for _, id := range newest {
		source, _ := catalog.SourceOf(ctx, w, id)
		ids = append(ids, cobra.CompletionWithDesc(id, source))
	}
	return ids
}

func runIDs(ctx context.Context, w store.Workspace, _ string) (ids []cobra.Completion) {
	runs, _ := queue.Runs(ctx, w, "", maxCompletions)
	for _, run := range runs {
		ids = append(ids, cobra.CompletionWithDesc(run.ID, strings.Join([]string{string(run.Kind), run.Schedule, string(run.Status)}, " ")))
	}
	return ids
}

func tokenIDs(ctx context.Context, w store.Workspace, _ string) (ids []cobra.Completion) {
	tokens, _ := token.List(ctx, w)
	for _, t := range tokens {
		if t.Revoked == nil {
			ids = append(ids, cobra.CompletionWithDesc(t.ID, string(t.Role)))
		}
	}
	return ids
}
