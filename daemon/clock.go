package daemon

import (
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// clock says what is due. The view and each claim ask the same one.
type clock struct {
	// once is the start of a single pass, which is also its idea of now. It is zero for a daemon that stays.
	once time.Time
	seed string
}

func (c clock) now() time.Time {
	if c.once.IsZero() {
		return time.Now()
	}
	return c.once
}

// due leaves out the backoff in a single pass: whoever starts one wants it tried now.
func (c clock) due(job declared.Job, slot queue.Slot) time.Time {
	if !c.once.IsZero() {
		slot.Failures = 0
	}
	return queue.Due(job, slot, c.seed, c.now())
}

func (c clock) drillDue(job declared.DrillJob, slot queue.Slot) time.Time {
	return queue.DrillDue(job, slot, c.seed, c.now())
}
