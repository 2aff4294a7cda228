// Package review decides whether a restore may run, pins what was decided in a
// token, and keeps the requests and receipts that make it run at most once.
package review

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const (
	tokenPrefix  = "agecask-review-1."
	maxTokenSize = 4 << 20
)

// Actor is who acts through a client.
type Actor struct {
	Name string `json:"name"`
	// Bound is set when the name was configured, and not taken from the login.
	// A review by or for a bound actor serves that actor alone.
	Bound bool `json:"bound"`
}

// NewActor returns the actor of a configured name or, without one, of this login.
func NewActor(configured string) Actor {
	if configured != "" {
		return Actor{configured, true}
	}
	login := "uid " + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		login = current.Username
	}
	host, _ := os.Hostname() // the login alone still says something
	return Actor{Name: login + "@" + host}
}

// Review is a restore as someone saw it. It is not signed: whoever can request
// a restore is trusted with the workspace, and the runner checks it all again.
type Review struct {
	Nonce        string `json:"nonce"`
	Installation string `json:"installation"`
	Workspace    string `json:"workspace"`
	// Refusal says why there can be no restore. The fields below may then be empty.
	Refusal  string              `json:"refusal,omitzero"`
	Artifact Artifact            `json:"artifact"`
	Target   Target              `json:"target"`
	Options  spec.RestoreOptions `json:"options"`
	// NameGenerated is set when no one chose Options.Into.
	NameGenerated bool `json:"name_generated,omitzero"`
	// Unverified says which proof is missing and overridden.
	Unverified string    `json:"unverified,omitzero"`
	Actor      Actor     `json:"actor"`
	ReviewedAt time.Time `json:"reviewed_at"`
	ExpiresAt  time.Time `json:"expires_at"`
	Warnings   []string  `json:"warnings,omitempty"`
}

// Artifact pins the backup.
type Artifact struct {
	ID            string          `json:"id"`
	Schedule      string          `json:"schedule"`
	Source        string          `json:"source"`
	Engine        spec.EngineName `json:"engine"`
	CreatedAt     time.Time       `json:"created_at"`
	Size          int64           `json:"size"`
	SHA256        digest.SHA256   `json:"sha256"`
	SidecarSHA256 digest.SHA256   `json:"sidecar_sha256"`
	Recipients    []digest.SHA256 `json:"recipients"`
	Covers        []string        `json:"covers"`
	LeavesOut     []string        `json:"leaves_out"`
}

func pin(s archive.Sidecar, text string) Artifact {
	return Artifact{s.ID, s.Schedule, s.Source, s.Engine, s.CreatedAt, s.StoredSize(), s.SHA256, digest.Of(text), s.Recipients, s.Covers, s.LeavesOut}
}

// Target pins the source whose runner and settings do the restore.
type Target struct {
	Name     string `json:"name"`
	Revision int    `json:"revision"`
	Runner   string `json:"runner"`
	Location string `json:"location"`
	// Fingerprint is empty if the runner had not published one.
	Fingerprint string `json:"fingerprint"`
}

func begin(o spec.RestoreOptions, actor Actor, validity time.Duration) Review {
	now := time.Now().UTC()
	return Review{Nonce: rand.Text(), Options: o, Actor: actor, ReviewedAt: now, ExpiresAt: now.Add(validity)}
}

// Expired reports whether the review is too old to start a restore.
func (r Review) Expired() bool { return !time.Now().Before(r.ExpiresAt) }

// Age is how old the backup was at the review.
func (r Review) Age() time.Duration { return r.ReviewedAt.Sub(r.Artifact.CreatedAt).Round(time.Second) }

// RestoredTo is where the backup's data ends up.
func (r Review) RestoredTo() string {
	if r.Options.Swap {
		return r.Target.Location
	}
	return r.Options.Into
}

// SameRestore reports whether two reviews put the same data in the same place.
// A name that was generated does not count, as each review generates its own.
func (r Review) SameRestore(other Review) bool {
	return r.Artifact.ID == other.Artifact.ID && r.Target.Name == other.Target.Name &&
		(r.Options.Into == other.Options.Into || r.NameGenerated && other.NameGenerated) &&
		r.Options.Swap == other.Options.Swap && r.Options.KeepOwners == other.Options.KeepOwners && slices.Equal(r.Options.Only, other.Options.Only)
}

// Token encodes the review.
func (r Review) Token() (string, error) {
	data, err := json.Marshal(r)
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(data), err
}

// ParseToken decodes a review.
func ParseToken(token string) (Review, error) {
	var r Review
	if len(token) > maxTokenSize {
		return r, fmt.Errorf("a review's token is at most %d MiB", maxTokenSize>>20)
	}
	encoded, isToken := strings.CutPrefix(strings.TrimSpace(token), tokenPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !isToken || err != nil || json.Unmarshal(data, &r) != nil || r.Nonce == "" {
		return Review{}, errors.New("this is not the token of an agecask_restore_review")
	}
	return r, nil
}

// Refusal is a reason not to restore. Any other error means that the store could not be read.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// ForStoreless reviews a restore from a destination alone, of an artifact whose signature is genuine.
func ForStoreless(a catalog.Artifact, target spec.Settings, o spec.RestoreOptions, actor Actor) (Review, error) {
	r := begin(o, actor, 0)
	r.Artifact, r.Target.Location = pin(a.Facts, a.Sidecar), target.Location()
	if err := o.Validate().Err(); err != nil {
		return r, err
	}
	var err error
	if r.Unverified, err = override(a, o); err != nil {
		return r, err
	}
	r.Warnings, err = o.Review(target, nil)
	r.warnOfProof(a)
	r.Warnings = append(r.Warnings, "Without a store, the signature alone proves this backup, and the restore is not written to any audit trail.")
	return r, err
}
