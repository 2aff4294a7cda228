// Package engine is what a backup and a restore ask of each kind of source.
package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/staging"
)

// Engine reaches one declared source.
type Engine interface {
	// Fingerprint identifies the server or path, and never its contents. It
	// works when the data itself is gone, as that is when restores happen.
	Fingerprint(ctx context.Context) (string, error)
	// Prepare checks that the source can be dumped, and changes nothing.
	Prepare(ctx context.Context) (Dump, error)
	// CheckTarget refuses a restore that cannot succeed, and changes nothing.
	CheckTarget(ctx context.Context, o spec.RestoreOptions, backup archive.Sidecar) error
	// Load restores an archive that has been checked.
	Load(ctx context.Context, job Load) error
}

// Tree is an Engine whose members are what `only` chooses, so that a restore
// of a few needs to fetch only those.
type Tree interface {
	Engine
	ChoosesMembers()
}

// Server is an Engine whose source is one of several databases.
type Server interface {
	Engine
	// Databases lists, in order, those that hold users' data. It works when the declared one is gone.
	Databases(ctx context.Context) ([]string, error)
}

// Remover is an Engine that can take back a restore, as a drill must.
type Remover interface {
	Engine
	// Remove drops what Load made, or began to make, under a name. It succeeds if nothing is there.
	Remove(ctx context.Context, name string) error
}

// Querier is an Engine whose restores hold tables.
type Querier interface {
	Engine
	// CountRows counts exactly, for each table of what Load made under a name.
	CountRows(ctx context.Context, name string) (map[string]int64, error)
	// Query runs one statement there, read-only, and returns the first column of
	// its first row as text. NULL and no row are both empty.
	Query(ctx context.Context, name, statement string) (string, error)
}

// Env is what the runner's host gives one job.
type Env struct {
	Scratch staging.Dir
	// ToolDirs are searched for client programs before PATH.
	ToolDirs []string
	Commands host.Commands
	// Confined is set for a workspace that may use no login which the host keeps for its own user.
	Confined bool
	// Own are paths that belong to agecask, and to no backup or swap.
	Own []OwnPath
	// Note tells the person who reads the run of something short of a failure.
	Note    func(format string, args ...any)
	Records Records
	// OpenBucket, Destinations and Errand are for a Delegator. Its staging may overlap none of the destinations.
	OpenBucket   blob.Opener
	Destinations []spec.Destination
	Errand       Errand
}

// SomeOf keeps a list in a note or an error short.
func SomeOf(names []string) string {
	const shown = 20
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// CheckPlaintextRoom refuses a restore that stages the data beside the ciphertext, if both do not fit.
func (e Env) CheckPlaintextRoom(backup archive.Sidecar) error {
	return staging.CheckRoom(string(e.Scratch), backup.Size+backup.DataSize)
}

// OwnPath is a file or directory of agecask's.
type OwnPath struct {
	Path string
	// What completes "left out …, which is".
	What string
	// BackedUp is set for one that may be in a backup, but must not be moved.
	BackedUp bool
}

// Dump is a source that is ready to be read.
type Dump struct {
	// Versions, Covers and LeavesOut are public: they must name no file or table.
	Versions          map[string]string
	Covers, LeavesOut []string
	// Settings come back to Load in the manifest.
	Settings map[string]string
	// ByHand are the commands that load the unpacked archive.
	ByHand []string
	// Estimate guesses the size before compression. It may be slow.
	Estimate func() int64
	// Write adds the data, and fails unless all of it was read.
	Write func(ctx context.Context, w *archive.Writer) error
}

// Load is one restore.
type Load struct {
	Options spec.RestoreOptions
	// Open reads the archive from its start, as often as needed.
	Open func() (*archive.Reader, error)
	// SetTouched must succeed with true before the target is first changed.
	// An engine that has undone its change sets it back.
	SetTouched func(bool) error
	// Direct is set for a backup whose data is not in the archive, and must be left as it is.
	Direct *Direct
}

// ErrExists refuses a name that is taken.
var ErrExists = errors.New("exists already, and a restore never overwrites; choose another name")
