package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/retention"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Decision is retention's verdict on one copy.
type Decision struct {
	Artifact    string            `json:"artifact"`
	Schedule    string            `json:"schedule"`
	Destination string            `json:"destination"`
	Keep        bool              `json:"keep"`
	Reasons     retention.Verdict `json:"reasons"`
	// Counted is set for a copy that retention counts on, as opposed to one that it leaves alone.
	Counted bool `json:"-"`
}

// Decide applies a policy to a schedule's artifacts on each of its
// destinations, newest first. It changes nothing.
func (c *Catalog) Decide(ctx context.Context, job declared.Job, policy retention.Policy) ([]Decision, error) {
	var artifacts []Artifact
	for a, err := range c.All(ctx, spec.Selector{Schedule: job.Schedule.Name}) {
		if err != nil {
			return nil, err
		}
		a.Sidecar, a.Signature = "", "" // there may be many, and they have been judged
		artifacts = append(artifacts, a)
	}
	return DecideNewest(job, policy, artifacts), nil
}

// DecideNewest is Decide for the start of a schedule's listing: no verdict depends on an older artifact.
func DecideNewest(job declared.Job, policy retention.Policy, artifacts []Artifact) []Decision {
	series := job.Series()
	var stopped string
	accepted := false
	for _, a := range artifacts {
		if a.Series == series && a.Listed() && !accepted {
			if accepted = a.Counts(); a.Suspect != "" && stopped == "" {
				stopped = fmt.Sprintf("pruning is stopped until the size recovers or someone runs: agecask accept %s", a.ID)
			}
		}
	}
	decisions := []Decision{}
	for _, d := range job.Destinations {
		var ids []string
		var backups []retention.Backup
		for _, a := range artifacts {
			if a.Keeps(d.Location()) {
				stored := a.CopyAt(d.Location())
				b := retention.Backup{Time: a.Facts.CreatedAt, Recipients: a.Facts.Recipients, Exempt: exemption(a, *stored, job, series), Protected: stopped}
				if why := Protection(a.Entry, *stored); why != "" {
					b.Protected = why
				}
				ids, backups = append(ids, a.ID), append(backups, b)
			}
		}
		for i, verdict := range retention.Decide(policy, backups) {
			decisions = append(decisions, Decision{ids[i], job.Schedule.Name, d.Name, verdict.Keep(), append(retention.Verdict{}, verdict...), backups[i].Exempt == ""})
		}
	}
	return decisions
}

func exemption(a Artifact, stored Copy, job declared.Job, series digest.SHA256) string {
	switch {
	case !a.Proof.Genuine():
		return "not proven: " + a.Proof.Reason
	case a.Series == "":
		return "adopted"
	case a.Series != series:
		return "of an earlier source location or an earlier schedule of this name"
	case job.IncludesOtherData(a.Facts.Source, a.Facts.SourceRevision):
		return "made when the source included other data"
	case a.Suspicion() != "":
		return "suspect: " + a.Suspicion()
	case stored.Status != Good:
		return "this copy is " + string(stored.Status)
	case a.Facts.Manual:
		return "a manual backup"
	}
	return ""
}

// Protection says why a copy cannot be deleted now, pins aside, or is empty.
func Protection(e Entry, stored Copy) string {
	if len(e.Holds) > 0 {
		return fmt.Sprintf("on hold by %s: %s", e.Holds[0].Actor, e.Holds[0].Reason)
	}
	if stored.LockedUntil.After(time.Now()) {
		return "under Object Lock until " + stored.LockedUntil.UTC().Format(time.RFC3339)
	}
	return ""
}
