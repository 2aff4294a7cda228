package kinds

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// maxReferrersNamed keeps the refusal short.
const maxReferrersNamed = 10

// Referred refuses the deletion of a declaration that others need.
type Referred struct {
	Target spec.Declaration
	By     []string
}

func (r Referred) Error() string {
	named := strings.Join(r.By[:min(len(r.By), maxReferrersNamed)], ", ")
	if more := len(r.By) - maxReferrersNamed; more > 0 {
		named += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s %q is still referred to by %s; change or delete those first", r.Target.Kind(), r.Target.DeclaredName(), named)
}

// CheckUnreferred returns Referred if a declaration of one of the workspaces needs the target.
func CheckUnreferred(ctx context.Context, target spec.Declaration, workspaces []store.Workspace) error {
	refusal := Referred{Target: target}
	for _, w := range workspaces {
		for _, kind := range All {
			list, err := kind.List(ctx, w)
			if err != nil {
				return err
			}
			for _, other := range list {
				if standsIn(other.Spec, target) {
					return nil
				}
				if refers(other.Spec, target) {
					refusal.By = append(refusal.By, fmt.Sprintf("%s %s/%s", other.Spec.Kind(), w.Name, other.Spec.DeclaredName()))
				}
			}
		}
	}
	if len(refusal.By) > 0 {
		return refusal
	}
	return nil
}

// standsIn reports whether d declares the target's key too: schedules name a recipient by its key.
func standsIn(d, target spec.Declaration) bool {
	other, isRecipient := d.(spec.Recipient)
	recipient, ok := target.(spec.Recipient)
	return isRecipient && ok && other.Name != recipient.Name && other.Key().Hash() == recipient.Key().Hash()
}

func refers(d, target spec.Declaration) bool {
	names := map[spec.Kind][]string{}
	switch d := d.(type) {
	case spec.Source:
		names[spec.KindRunner] = []string{d.Runner}
	case spec.Schedule:
		if recipient, ok := target.(spec.Recipient); ok {
			return slices.ContainsFunc(d.Keys(), func(key keys.Recipient) bool { return key.Hash() == recipient.Key().Hash() })
		}
		names[spec.KindSource], names[spec.KindDestination] = []string{d.Source}, d.Destinations
	case spec.Drill:
		names[spec.KindSchedule], names[spec.KindSource] = []string{d.Schedule}, []string{d.Target}
	case spec.Notification:
		names[spec.KindRunner], names[spec.KindSchedule] = []string{d.Runner}, d.Schedules
	}
	for _, secret := range spec.Secrets(d) {
		names[spec.KindRunner] = append(names[spec.KindRunner], secret.Runners...)
	}
	return slices.Contains(names[target.Kind()], target.DeclaredName())
}
