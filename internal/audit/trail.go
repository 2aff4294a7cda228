package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	trailsKey = store.InstallationRunner + "/trail"
	headsKey  = store.InstallationRunner + "/trail-head"
)

func recordKey(runner string, sequence int64) store.Key {
	return trailsKey.Child(runner).Child(fmt.Sprintf("%012d", sequence))
}

// position is where a record may be.
type position struct {
	Runner   string `json:"runner"`
	Sequence int64  `json:"sequence"`
}

// mentionsKey lists where to look for the records that vouch for an artifact.
// It is written before them, so it may name too many places but never too few.
func mentionsKey(w store.Workspace, artifact string) store.Key {
	return w.Runner("trail-index").Dated(artifact)
}

func read(ctx context.Context, w store.Workspace, runner string, sequence int64) (Record, error) {
	key := recordKey(runner, sequence)
	s, _, err := store.Load[signed](ctx, w, key)
	if err != nil {
		return Record{}, err
	}
	// Anywhere else, whoever writes the store could hide a record behind a link.
	if _, scoped := store.ScopeOf(w); scoped && s.Withheld != nil {
		return Record{Statement{Installation: s.Withheld.Installation, Runner: runner, Sequence: sequence, Previous: s.Withheld.Previous}, s.Withheld.Hash, s}, nil
	}
	r := Record{Hash: digest.Of(s.Statement), signed: s}
	if s.Withheld != nil || json.Unmarshal([]byte(s.Statement), &r.Statement) != nil || r.Runner != runner || r.Sequence != sequence {
		return Record{}, fmt.Errorf("%w %s: it is malformed, or belongs elsewhere", store.ErrBadRecord, key)
	}
	return r, nil
}

func readEach(ctx context.Context, w store.Workspace, runner string, list []int64) iter.Seq2[Record, error] {
	return store.ReadEach(list, func(sequence int64) (Record, error) { return read(ctx, w, runner, sequence) })
}

func sequences(ctx context.Context, w store.Workspace, runner string) ([]int64, error) {
	names, err := w.List(ctx, trailsKey.Child(runner))
	var list []int64
	for _, name := range names {
		if sequence, err := strconv.ParseInt(name, 10, 64); err == nil {
			list = append(list, sequence)
		}
	}
	return list, err
}

// Vouching returns the backup.completed and backup.adopted records of an artifact.
// It returns those that it can read also when it returns store.ErrBadRecord.
func Vouching(ctx context.Context, w store.Workspace, artifact string) ([]Record, error) {
	positions, _, err := store.LoadOrZero[[]position](ctx, w, mentionsKey(w, artifact))
	var records []Record
	for _, at := range positions {
		switch r, readErr := read(ctx, w, at.Runner, at.Sequence); {
		case readErr == nil && r.Backup != nil && r.Artifact == artifact && r.Workspace == w.Name:
			records = append(records, r)
		case errors.Is(readErr, store.ErrBadRecord):
			err = readErr
		case readErr != nil && !errors.Is(readErr, store.ErrNotFound):
			return nil, readErr
		}
	}
	return records, err
}

// Trail appends to one runner's chain. Several processes may do so at once:
// creating the next record is what decides between them.
type Trail struct {
	workspace store.Workspace
	runner    string
	key       keys.Signer
	mu        sync.Mutex
}

// NewTrail returns the trail of a runner.
func NewTrail(w store.Workspace, runner string, key keys.Signer) *Trail {
	return &Trail{workspace: w, runner: runner, key: key}
}

// Head names the last record. It starts from a note of the head, so that a
// trail that was cut short gets a gap that shows, and not new records in the place of old.
func (t *Trail) Head(ctx context.Context) (archive.TrailHead, error) {
	return head(ctx, t.workspace, t.runner)
}

func head(ctx context.Context, w store.Workspace, runner string) (archive.TrailHead, error) {
	last, _, err := store.LoadOrZero[archive.TrailHead](ctx, w, headsKey.Child(runner))
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return last, err
	}
	for {
		r, err := read(ctx, w, runner, last.Sequence+1)
		if errors.Is(err, store.ErrNotFound) {
			return last, nil
		}
		if err != nil && !errors.Is(err, store.ErrBadRecord) {
			return last, err
		}
		last = archive.TrailHead{Sequence: last.Sequence + 1, Hash: r.Hash}
	}
}

// Append durably adds an event. Of all processes that add the completion of one backup, only the first does.
func (t *Trail) Append(ctx context.Context, event Event) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		err := t.tryAppend(ctx, event)
		if err == nil || errors.Is(err, errOnRecord) {
			return nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("writing the audit trail: %w", err)
		}
	}
}

func (t *Trail) tryAppend(ctx context.Context, event Event) error {
	w := t.workspace
	head, err := t.Head(ctx)
	if err != nil {
		return err
	}
	at := position{t.runner, head.Sequence + 1}
	if event.Backup != nil {
		if err := t.mention(ctx, event, at); err != nil {
			return err
		}
	}
	text, err := json.Marshal(Statement{w.Installation, t.runner, at.Sequence, head.Hash, time.Now().UTC(), w.Name, event})
	if err != nil {
		return err
	}
	signature, err := t.key.Sign(keys.AuditNamespace, text)
	if err != nil {
		return err
	}
	if err := store.Save(ctx, w, recordKey(t.runner, at.Sequence), signed{Statement: string(text), Signature: signature}, store.Absent); err != nil {
		return err
	}
	// The record stands without the note, which Head reads past.
	_ = store.Save(ctx, w, headsKey.Child(t.runner), archive.TrailHead{Sequence: at.Sequence, Hash: digest.Of(text)}, store.Any)
	return nil
}

var errOnRecord = errors.New("the trail has this record already")

// mention notes where an artifact's record is about to go. The places before it
// are taken for good, so it sees each that holds the record, and forgets those that went to another.
func (t *Trail) mention(ctx context.Context, event Event, next position) error {
	w := t.workspace
	_, err := store.Update(ctx, w, mentionsKey(w, event.Artifact), func(positions *[]position) error {
		var kept []position
		for _, at := range *positions {
			if at.Runner == next.Runner && at.Sequence < next.Sequence {
				r, err := read(ctx, w, at.Runner, at.Sequence)
				switch {
				case errors.Is(err, store.ErrBadRecord), errors.Is(err, store.ErrNotFound):
				case err != nil:
					return err
				case r.Backup == nil || r.Artifact != event.Artifact:
					continue
				case event.Type == BackupCompleted && t.hasSaid(r, event):
					return errOnRecord
				}
			}
			kept = append(kept, at)
		}
		if slices.Contains(kept, next) {
			return store.ErrUnchanged
		}
		*positions = append(kept, next)
		return nil
	})
	return err
}

func (t *Trail) hasSaid(r Record, event Event) bool {
	signer, err := keys.SignedBy(keys.AuditNamespace, []byte(r.signed.Statement), r.signed.Signature)
	return err == nil && signer == t.key.Public() && r.Installation == t.workspace.Installation && reflect.DeepEqual(r.Event, event)
}
