package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// undeclaredPatience is how long an errand is tried whose source has been moved or removed, and may never answer again.
const undeclaredPatience = 7 * 24 * time.Hour

// clearErrands fails while plaintext may remain, so that status shows it.
func (k *keeper) clearErrands(ctx context.Context) error {
	errands, err := queue.AbandonedErrands(ctx, k.Workspace, k.Name())
	for _, e := range errands {
		now, declaredNow := k.set.Sources[e.Source.Name].Current()
		if declaredNow = declaredNow && now.Needs().Address == e.Source.Needs().Address; declaredNow {
			e.Source = now // its secrets may have been replaced
		}
		var trouble queue.Notes
		switch {
		case k.ClearErrand(ctx, e, &trouble):
			k.notes.Add("deleted what an earlier run had left in the staging of source %q", e.Source.Name)
		case !declaredNow && time.Since(e.Since) > undeclaredPatience:
			k.notes.Add("this is not tried again, as source %q has been changed or removed: %s", e.Source.Name, trouble.List()[0])
			err = errors.Join(err, e.Forget(ctx, k.Workspace))
		default:
			err = errors.Join(err, fmt.Errorf("source %q: %s", e.Source.Name, trouble.List()[0]))
		}
	}
	return err
}
