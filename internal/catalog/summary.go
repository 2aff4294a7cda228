package catalog

import (
	"cmp"
	"iter"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Summary is an artifact as every interface shows it.
type Summary struct {
	ID        string          `json:"id"`
	Schedule  string          `json:"schedule"`
	Source    string          `json:"source"`
	Engine    spec.EngineName `json:"engine"`
	CreatedAt time.Time       `json:"created_at"`
	Size      int64           `json:"size"`
	DataSize  int64           `json:"data_size"`
	SHA256    digest.SHA256   `json:"sha256"`
	Manual    bool            `json:"manual"`
	Held      bool            `json:"held"`
	Proven    bool            `json:"proven"`
	Direct    bool            `json:"direct"`
	Suspect   bool            `json:"suspect"`
	// Problem says why the artifact is unproven or suspect.
	Problem    *string       `json:"problem"`
	ReadBackAt *time.Time    `json:"read_back_at"`
	RestoredAt *time.Time    `json:"restored_at"`
	Copies     []CopySummary `json:"copies"`
}

// CopySummary is a copy as every interface shows it.
type CopySummary struct {
	Destination string `json:"destination"`
	Key         string `json:"key"`
	Status      Status `json:"status"`
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func (a Artifact) problem() string {
	if a.Proof.Standing == Signed && a.Suspicion() != "" {
		return a.Proof.Reason + "; and it is suspect: " + a.Suspicion()
	}
	return cmp.Or(a.Proof.Reason, a.Suspicion())
}

// Summary returns what is shown of the artifact.
func (a Artifact) Summary() Summary {
	f := a.Facts
	s := Summary{
		ID: a.ID, Schedule: f.Schedule, Source: f.Source, Engine: f.Engine, CreatedAt: f.CreatedAt.Truncate(time.Second),
		Size: f.StoredSize(), Direct: f.Direct(), DataSize: f.DataSize, SHA256: f.SHA256, Manual: f.Manual, Held: len(a.Holds) > 0,
		Proven: a.Proof.Standing == Proven, Suspect: a.Suspicion() != "", Problem: unlessZero(a.problem()),
		ReadBackAt: unlessZero(a.ReadBackAt().Truncate(time.Second)), RestoredAt: unlessZero(a.RestoredAt.Truncate(time.Second)),
		Copies: []CopySummary{},
	}
	for _, c := range a.Copies {
		s.Copies = append(s.Copies, CopySummary{c.Destination, f.Key, c.Status})
	}
	return s
}

// Page is the newest artifacts of a listing.
type Page struct {
	Artifacts []Summary `json:"artifacts"`
	// Latest is found even when it lies beyond the page.
	Latest *Summary `json:"latest"`
	// Unlisted are those that were left out for want of proof or a good copy.
	Unlisted []Summary `json:"-"`
	// More is set when the limit cut the page short.
	More bool `json:"-"`
}

// Paginate takes up to limit artifacts, given newest first. With all, it also
// takes those that are unproven or have no good copy.
func Paginate(artifacts iter.Seq2[Artifact, error], limit int, all bool) (Page, error) {
	page := Page{Artifacts: []Summary{}}
	for a, err := range artifacts {
		if err != nil {
			return Page{}, err
		}
		if page.Latest == nil && a.Eligible() {
			page.Latest = new(a.Summary())
		}
		switch {
		case !a.Listed() && !all:
			page.Unlisted = append(page.Unlisted, a.Summary())
		case len(page.Artifacts) < limit:
			page.Artifacts = append(page.Artifacts, a.Summary())
		default:
			page.More = true
		}
		if page.More && page.Latest != nil {
			break
		}
	}
	return page, nil
}

// Verified says what is known of a genuine artifact's copy that has been read without fault.
func (a Artifact) Verified() string {
	if a.Facts.Direct() {
		return "signed, and not proven; its tree has every object at its size, and is not hashed"
	}
	return "proven; size and SHA-256 match"
}
