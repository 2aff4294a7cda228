package access

import (
	"context"

	"github.com/agecask/terraform-provider-agecask/internal/kinds"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// ActionOfDeclaring returns what it takes to change a kind of declaration.
func ActionOfDeclaring(kind kinds.Kind) token.Action {
	if kind.Zero().Kind() == spec.KindRunner {
		return token.DeclareRunners
	}
	return token.Declare
}

// Declare makes one change, and returns its revision and what it costs. It refuses to delete
// what others refer to. Runners put each revision in the trail.
func (s *Session) Declare(ctx context.Context, kind kinds.Kind, change kinds.Write) (revision int, warnings []string, err error) {
	if err := s.Token.Allow(ActionOfDeclaring(kind)); err != nil {
		return 0, nil, err
	}
	if change.Expected > 0 {
		var current kinds.Current
		if current, err = kind.Get(ctx, s.Workspace, change.Name); err == nil && change.Spec == nil {
			err = s.checkUnreferred(ctx, current.Spec)
		}
		if err != nil {
			return 0, nil, err
		}
	}
	return kind.Apply(ctx, s.Workspace, change, s.Token.Actor())
}

func (s *Session) checkUnreferred(ctx context.Context, target spec.Declaration) error {
	workspaces := []store.Workspace{s.Workspace}
	if target.Kind() == spec.KindRunner {
		names, err := s.Workspace.List(ctx, store.Root)
		if err != nil {
			return err
		}
		for _, name := range names {
			if w := s.Workspace; name != w.Name && spec.CheckName(name) == nil {
				w.Name = name
				workspaces = append(workspaces, w)
			}
		}
	}
	return kinds.CheckUnreferred(ctx, target, workspaces)
}

// CreateToken makes a token of the session's workspace. Runners put that in the trail.
func (s *Session) CreateToken(ctx context.Context, wish token.Wish) (issued token.Issued, err error) {
	if err = s.Token.Allow(token.ManageTokens); err == nil {
		issued.Token, issued.Secret, err = token.Create(ctx, s.Workspace, wish, s.Token.Actor())
	}
	return issued, err
}

// RevokeToken ends a token of the session's workspace. Runners put that in the trail.
func (s *Session) RevokeToken(ctx context.Context, id string) (token.Token, error) {
	if err := s.Token.Allow(token.ManageTokens); err != nil {
		return token.Token{}, err
	}
	return token.Revoke(ctx, s.Workspace, id, s.Token.Actor())
}
