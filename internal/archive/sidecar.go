// Package archive reads and writes format 1: a PAX tar in independent gzip
// blocks, encrypted with age, and the sidecar that describes it.
// docs/guides/format.md specifies it.
package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Format is the version of the format that this release writes.
const Format = 1

// MaxSidecarSize is the limit on a sidecar, and on its signature.
const MaxSidecarSize = 64 << 10

const (
	objectSuffix    = ".tar.gz.age"
	sidecarSuffix   = ".json"
	signatureSuffix = ".json.sig"
)

// Stem is what the three keys of one artifact start with: workspace/schedule/id.
type Stem string

// NewStem returns the stem of an artifact.
func NewStem(workspace, schedule, id string) Stem { return Stem(path.Join(workspace, schedule, id)) }

// StemOfSidecar reports whether key is where a sidecar would be.
func StemOfSidecar(key string) (Stem, bool) {
	stem, ok := strings.CutSuffix(key, sidecarSuffix)
	return Stem(stem), ok && strings.Count(stem, "/") == 2 && spec.CheckID(path.Base(stem)) == nil
}

// ID is the artifact's id.
func (s Stem) ID() string { return path.Base(string(s)) }

// Object is the key of the encrypted archive.
func (s Stem) Object() string { return string(s) + objectSuffix }

// Sidecar is the key of the sidecar.
func (s Stem) Sidecar() string { return string(s) + sidecarSuffix }

// Signature is the key of the sidecar's signature.
func (s Stem) Signature() string { return string(s) + signatureSuffix }

// Origin is what both the manifest and the sidecar say about a backup.
type Origin struct {
	Format       int             `json:"format"`
	Installation string          `json:"installation"`
	ID           string          `json:"id"`
	Workspace    string          `json:"workspace"`
	Schedule     string          `json:"schedule"`
	Source       string          `json:"source"`
	Runner       string          `json:"runner"`
	Engine       spec.EngineName `json:"engine"`
	// Versions maps programs, such as "agecask" and "server", to their versions.
	Versions  map[string]string `json:"versions"`
	CreatedAt time.Time         `json:"created_at"`
	Covers    []string          `json:"covers"`
	LeavesOut []string          `json:"leaves_out"`
}

// Stem is where the backup belongs in a destination.
func (o Origin) Stem() Stem { return NewStem(o.Workspace, o.Schedule, o.ID) }

// Manifest is the archive's first member.
type Manifest struct {
	Origin
	// Location is the path or database that was backed up.
	Location string `json:"location"`
	// Settings is what the engine needs to recreate the target.
	Settings map[string]string `json:"settings,omitempty"`
	ByHand   []string          `json:"restore_by_hand"`
	// Salt keeps the sidecar's hashes of plaintext from confirming a guess at the contents.
	Salt string `json:"salt"`
}

// Sidecar is the public, signed description of an artifact.
type Sidecar struct {
	Origin
	ScheduleRevision int  `json:"schedule_revision"`
	SourceRevision   int  `json:"source_revision"`
	Manual           bool `json:"manual"`
	// Suspect says why the backup was too small to believe when it was made, which the worst day must know too.
	Suspect    string    `json:"suspect,omitzero"`
	FinishedAt time.Time `json:"finished_at"`
	Key        string    `json:"key"`
	Contents
	Recipients []digest.SHA256 `json:"recipients"`
	TrailHead  TrailHead       `json:"trail_head"`
}

// Contents is what is known of an object once it has been written.
type Contents struct {
	Size   int64         `json:"size"`
	SHA256 digest.SHA256 `json:"sha256"`
	// DataSize is the bytes of the files or dump, without holes.
	DataSize int64 `json:"data_size"`
	// DataMembers counts the members below data/.
	DataMembers int64         `json:"data_members"`
	Index       ClosingMember `json:"index"`
	Checksums   ClosingMember `json:"checksums"`
	Tree        Tree          `json:"tree,omitzero"`
}

// ClosingMember locates a member that starts a block, in the decrypted gzip stream.
type ClosingMember struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
	// Size and SHA256 are those of the member's contents.
	Size   int64         `json:"size"`
	SHA256 digest.SHA256 `json:"sha256"`
}

// TrailHead names the last record of a runner's audit trail. It is zero for an empty one.
type TrailHead struct {
	Sequence int64         `json:"sequence"`
	Hash     digest.SHA256 `json:"hash"`
}

// Encode returns the bytes that are signed and stored.
func (s Sidecar) Encode() ([]byte, error) {
	data, err := encodeJSON(s)
	if len(data) > MaxSidecarSize {
		return nil, fmt.Errorf("the sidecar would be over %d KiB, which no restore accepts; use fewer recipients", MaxSidecarSize>>10)
	}
	return data, err
}

func encodeJSON[T Sidecar | Manifest](value T) ([]byte, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return []byte(text.String()), err
}

// ParseSidecar reads a sidecar and checks its form. It proves nothing.
func ParseSidecar(data []byte) (Sidecar, error) {
	var s Sidecar
	if len(data) > MaxSidecarSize {
		return s, fmt.Errorf("the sidecar is over %d KiB", MaxSidecarSize>>10)
	}
	if json.Unmarshal(data, &s) != nil {
		return s, errors.New("the sidecar is not valid JSON of the expected form")
	}
	if s.Format != Format {
		return s, fmt.Errorf("the sidecar has format %d, and this release reads format %d", s.Format, Format)
	}
	err := errors.Join(spec.CheckID(s.ID), spec.CheckName(s.Workspace), spec.CheckName(s.Schedule),
		spec.CheckName(s.Source), spec.CheckName(s.Runner), spec.CheckName(string(s.Engine)))
	if err != nil || s.Size <= 0 || s.DataSize < 0 || s.Tree.Size < 0 || s.Tree.ListingSize < 0 || !s.SHA256.Valid() {
		return s, errors.New("the sidecar has a malformed name, size or hash")
	}
	if s.Key != s.Stem().Object() || !strings.HasPrefix(s.ID, s.CreatedAt.UTC().Format("20060102T150405Z")) {
		return s, errors.New("the sidecar's key or time does not match its id")
	}
	return s, nil
}

// ErrDamaged marks stored bytes that are not the ones that were signed.
var ErrDamaged = errors.New("the object is damaged")

// CheckSize compares the size of a stored object with the signed one.
func (c Contents) CheckSize(size int64) error {
	if size != c.Size {
		return fmt.Errorf("%w: it has %d bytes, and should have %d", ErrDamaged, size, c.Size)
	}
	return nil
}

// CheckHash compares the hash of a stored object with the signed one.
func (c Contents) CheckHash(sum digest.SHA256) error {
	if sum != c.SHA256 {
		return fmt.Errorf("%w: its SHA-256 is %s, and should be %s", ErrDamaged, sum, c.SHA256)
	}
	return nil
}
