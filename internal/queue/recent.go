package queue

import "time"

// MaxRecent is how many outcomes a slot keeps.
const MaxRecent = 30

// Outcome is a run in brief. A slot keeps the last ones, so that a schedule's
// recent past takes one read, however many runs the others have had.
type Outcome struct {
	Run       string        `json:"run"`
	Status    Status        `json:"status"`
	StartedAt time.Time     `json:"started_at"`
	Took      time.Duration `json:"took"`
	Size      int64         `json:"size,omitzero"`
	Suspect   bool          `json:"suspect,omitzero"`
}

func (s *Slot) remember(run Run) {
	s.Recent = append(s.Recent, Outcome{run.ID, run.Status, run.StartedAt, run.FinishedAt.Sub(run.StartedAt), run.Size, run.Suspect != ""})
	s.Recent = s.Recent[max(0, len(s.Recent)-MaxRecent):]
}
