package change

import (
	"context"
	"errors"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// usable passes over bad records, which status reports.
func usable[T spec.Declaration](ctx context.Context, w store.Workspace) (declared.Records[T], error) {
	records, err := declared.All[T](ctx, w)
	if errors.Is(err, store.ErrBadRecord) {
		err = nil
	}
	return records, err
}

// checkStagings refuses a destination that overlaps a source's staging.
func checkStagings(ctx context.Context, w store.Workspace, d spec.Destination) error {
	if d.S3 == nil {
		return nil
	}
	sources, err := usable[spec.Source](ctx, w)
	for source := range sources.Current() {
		err = errors.Join(err, source.CheckApart(d))
	}
	return err
}

// costOfStaging refuses a source whose staging overlaps a destination, and warns of one that is direct.
func costOfStaging(ctx context.Context, w store.Workspace, source *spec.Source) (warnings []string, err error) {
	if source == nil || !source.HasStaging() {
		return nil, nil
	}
	destinations, err := usable[spec.Destination](ctx, w)
	for d := range destinations.Current() {
		err = errors.Join(err, source.CheckApart(d))
	}
	if source.IsDirect() {
		warnings = append(warnings, fmt.Sprintf("Source %q is in direct mode: the data of its backups is neither encrypted nor hashed by agecask. "+
			"Whoever can read the destination can read it, and whoever can write there can change it. The backups are never proven, and restoring one needs allow_unverified.", source.Name))
	}
	return warnings, err
}

// blockedByDirectMode only warns, as the source or a destination may be about to change too.
func blockedByDirectMode(ctx context.Context, w store.Workspace, s spec.Schedule) ([]string, error) {
	record, err := declared.Get[spec.Source](ctx, w, s.Source)
	source, exists := record.Current()
	if errors.Is(err, store.ErrBadRecord) || err == nil && (!exists || !source.IsDirect()) {
		return nil, nil
	}
	records, listErr := usable[spec.Destination](ctx, w)
	if err = errors.Join(err, listErr); err != nil {
		return nil, err
	}
	var destinations []spec.Destination
	for _, name := range s.Destinations {
		d, exists := records[name].Current()
		if !exists {
			return nil, nil
		}
		destinations = append(destinations, d)
	}
	if refusal := source.CheckDirect(destinations); refusal != nil {
		return []string{fmt.Sprintf("Schedule %q cannot run as things stand: %v.", s.Name, refusal)}, nil
	}
	return nil, nil
}
