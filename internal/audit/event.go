// Package audit is the trail: an append-only chain of signed records for each runner.
package audit

import (
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Type says what happened.
type Type string

// The types of event.
const (
	BackupCompleted      Type = "backup.completed"
	BackupAdopted        Type = "backup.adopted"
	BackupFailed         Type = "backup.failed"
	BackupSuspect        Type = "backup.suspect"
	BackupAccepted       Type = "backup.accepted"
	BackupDeleted        Type = "backup.deleted"
	BackupDownloaded     Type = "backup.downloaded"
	CopyDamaged          Type = "copy.damaged"
	CopyMade             Type = "copy.made"
	DrillCompleted       Type = "drill.completed"
	DrillFailed          Type = "drill.failed"
	HoldPlaced           Type = "hold.placed"
	HoldReleased         Type = "hold.released"
	DeclarationCreated   Type = "declaration.created"
	DeclarationUpdated   Type = "declaration.updated"
	DeclarationDeleted   Type = "declaration.deleted"
	DeclarationSuspended Type = "declaration.suspended"
	RunRequested         Type = "run.requested"
	RunCancelled         Type = "run.cancelled"
	TokenCreated         Type = "token.created"
	TokenRevoked         Type = "token.revoked"
	RestoreRequested     Type = "restore.requested"
	RestoreOverride      Type = "restore.override"
	RestoreStarted       Type = "restore.started"
	RestoreCompleted     Type = "restore.completed"
	RestoreFailed        Type = "restore.failed"
	RestoreWithdrawn     Type = "restore.withdrawn"
)

// Event is something that a runner did or saw.
type Event struct {
	Type Type `json:"type"`
	// Actor is the person who asked, or the schedule or runner that acted on its own.
	Actor       string `json:"actor"`
	Artifact    string `json:"artifact,omitzero"`
	Schedule    string `json:"schedule,omitzero"`
	Destination string `json:"destination,omitzero"`
	Detail      string `json:"detail,omitzero"`

	Backup      *Backup      `json:"backup,omitzero"`
	Restore     *Restore     `json:"restore,omitzero"`
	Declaration *Declaration `json:"declaration,omitzero"`
}

// Backup is what backup.completed and backup.adopted vouch for.
type Backup struct {
	Key           string          `json:"key"`
	Size          int64           `json:"size"`
	SHA256        digest.SHA256   `json:"sha256"`
	SidecarSHA256 digest.SHA256   `json:"sidecar_sha256"`
	Recipients    []digest.SHA256 `json:"recipients"`
	// Signer made the sidecar's signature.
	Signer keys.PublicKey `json:"signer"`
}

// BackupOf returns the facts of a sidecar, given with its exact bytes.
func BackupOf(s archive.Sidecar, text string, signer keys.PublicKey) *Backup {
	return &Backup{s.Key, s.Size, s.SHA256, digest.Of(text), s.Recipients, signer}
}

// Restore describes a restore in each of its records.
type Restore struct {
	RequestID string   `json:"request_id"`
	Target    string   `json:"target"`
	Into      string   `json:"into"`
	Only      []string `json:"only,omitempty"`
	Swap      bool     `json:"swap,omitzero"`
	// Unverified says which proof was missing and overridden.
	Unverified string `json:"unverified,omitzero"`
	Touched    bool   `json:"target_touched"`
}

// Declaration names one revision.
type Declaration struct {
	Kind     spec.Kind `json:"kind"`
	Name     string    `json:"name"`
	Revision int       `json:"revision"`
	At       time.Time `json:"at"`
}

// Statement is the part of a record that is signed.
type Statement struct {
	Installation string        `json:"installation"`
	Runner       string        `json:"runner"`
	Sequence     int64         `json:"sequence"`
	Previous     digest.SHA256 `json:"previous"`
	Time         time.Time     `json:"time"`
	Workspace    string        `json:"workspace"`
	Event
}

// Record is a statement as it was read. Checker says whether to believe it.
type Record struct {
	Statement
	Hash   digest.SHA256 `json:"hash"`
	signed signed
}

// signed keeps the statement as text, since those exact bytes are what is signed and hashed.
type signed struct {
	Statement string `json:"statement"`
	Signature string `json:"signature"`
	// Withheld is never stored: a daemon's API gives it in the place of another workspace's record.
	Withheld *link `json:"withheld,omitzero"`
}
