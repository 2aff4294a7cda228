package queue

import (
	"context"
	"errors"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Slots returns by name all that were ever used, also those of schedules that
// are gone. It returns the usable ones also when it returns store.ErrBadRecord.
func Slots(ctx context.Context, w store.Workspace) (map[string]Slot, error) {
	records, err := store.GetAll(ctx, w, w.Runner("slot"))
	slots := make(map[string]Slot, len(records))
	for _, record := range records {
		slot, bad := store.Decode[Slot](slotKey(w, record.Name), record.Data)
		if err = errors.Join(err, bad); bad == nil {
			slots[record.Name] = slot
		}
	}
	return slots, err
}
