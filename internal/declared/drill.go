package declared

import (
	"cmp"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// DrillJob is a drill with all that it refers to.
type DrillJob struct {
	Drill          spec.Drill
	Record         Record[spec.Drill]
	Target         spec.Source
	TargetRevision int
	// Recipients are the hashes of those that the schedule encrypts to.
	Recipients []digest.SHA256
	// Generation grows whenever the drill or its target changes.
	Generation int
}

// DrillJob resolves a drill. Target is set even with an error, if it is known.
func (s Set) DrillJob(name string) (job DrillJob, err error) {
	job.Record = s.Drills[name]
	if job.Drill, err = s.Drills.Find(name); err != nil {
		return job, err
	}
	if job.Target, err = s.Sources.Find(job.Drill.Target); err != nil {
		return job, err
	}
	job.TargetRevision = s.Sources[job.Target.Name].Revision()
	job.Generation = job.Record.Revision()<<24 + job.TargetRevision
	if _, err := s.Runners.Find(job.Target.Runner); err != nil {
		return job, err
	}
	schedule, err := s.Schedules.Find(job.Drill.Schedule)
	if err != nil {
		return job, err
	}
	for _, recipient := range schedule.Keys() {
		job.Recipients = append(job.Recipients, recipient.Hash())
	}
	if source, ok := s.Sources[schedule.Source].Current(); ok && source.Settings().Engine() != job.Target.Settings().Engine() {
		return job, fmt.Errorf("schedule %q backs up %s, and the target %q is %s", schedule.Name, source.Settings().Engine(), job.Target.Name, job.Target.Settings().Engine())
	}
	return job, cmp.Or(s.CheckActive(job.Drill), s.CheckListed(job.Drill), s.CheckListed(job.Target))
}
