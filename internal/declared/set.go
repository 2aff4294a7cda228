package declared

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Records are the records of one kind, by name.
type Records[T spec.Declaration] map[string]Record[T]

// All reads every record of one kind. It returns the usable ones also when it
// returns store.ErrBadRecord for others.
func All[T spec.Declaration](ctx context.Context, w store.Workspace) (Records[T], error) {
	list, err := store.LoadAll[Record[T]](ctx, w, Parent[T](w))
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return nil, err
	}
	records := Records[T]{}
	for _, record := range list {
		if invalid := record.check(); invalid != nil {
			err = errors.Join(err, invalid)
		} else {
			records[record.Name] = record
		}
	}
	return records, err
}

// Current yields the declarations that exist now, in order of their names.
func (rs Records[T]) Current() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, name := range slices.Sorted(maps.Keys(rs)) {
			if current, ok := rs[name].Current(); ok && !yield(current) {
				return
			}
		}
	}
}

// Find returns a declaration that exists now.
func (rs Records[T]) Find(name string) (T, error) {
	current, ok := rs[name].Current()
	if !ok {
		return current, Undeclared{current.Kind(), name}
	}
	return current, nil
}

// Seniors counts the current declarations that were made before the named one.
func (rs Records[T]) Seniors(name string) (count int) {
	created := rs[name].Created().At
	for _, other := range rs {
		if _, exists := other.Current(); exists && cmp.Or(other.Created().At.Compare(created), cmp.Compare(other.Name, name)) < 0 {
			count++
		}
	}
	return count
}

// Set is everything that one workspace has declared, and the runners.
type Set struct {
	Runners       Records[spec.Runner]
	Recipients    Records[spec.Recipient]
	Destinations  Records[spec.Destination]
	Sources       Records[spec.Source]
	Schedules     Records[spec.Schedule]
	Holds         Records[spec.Hold]
	Drills        Records[spec.Drill]
	Notifications Records[spec.Notification]
	// Suspended are those whose author has been revoked, by kind and name.
	Suspended []Suspended
	// Unusable names the records that were left out, or is nil.
	Unusable error

	storeAddress  string
	recipientKeys recipientKeys
	// sifting is nil unless Only has made the set.
	sifting *sifting
}

// Load reads a Set. It fails if the store cannot be read, and not for one bad record.
func Load(ctx context.Context, w store.Workspace) (Set, error) {
	s := Set{storeAddress: w.String()}
	var errs [8]error
	s.Runners, errs[0] = All[spec.Runner](ctx, w)
	s.Recipients, errs[1] = All[spec.Recipient](ctx, w)
	s.Destinations, errs[2] = All[spec.Destination](ctx, w)
	s.Sources, errs[3] = All[spec.Source](ctx, w)
	s.Schedules, errs[4] = All[spec.Schedule](ctx, w)
	s.Holds, errs[5] = All[spec.Hold](ctx, w)
	s.Notifications, errs[6] = All[spec.Notification](ctx, w)
	s.Drills, errs[7] = All[spec.Drill](ctx, w)
	for _, err := range errs {
		if err != nil && !errors.Is(err, store.ErrBadRecord) {
			return Set{}, fmt.Errorf("reading the declarations: %w", err)
		}
	}
	s.Unusable = errors.Join(errs[:]...)
	s.recipientKeys = keysOf(s.Recipients)
	if err := s.loadSuspended(ctx, w); err != nil {
		return Set{}, fmt.Errorf("reading the revoked tokens: %w", err)
	}
	return s, nil
}

// DestinationAt returns the destination that is declared at a location,
// preferring the one of that name. A renamed one keeps its artifacts.
func DestinationAt(destinations Records[spec.Destination], name string, location spec.Location) (spec.Destination, bool) {
	if d, ok := destinations[name].Current(); ok && d.Location() == location {
		return d, true
	}
	for d := range destinations.Current() {
		if d.Location() == location {
			return d, true
		}
	}
	return spec.Destination{}, false
}

// Job is a schedule with all that it refers to.
type Job struct {
	Schedule       spec.Schedule
	Record         Record[spec.Schedule]
	Source         spec.Source
	SourceRevision int
	Destinations   []spec.Destination
	Recipients     []keys.Recipient
	// Generation grows whenever one of these declarations changes.
	Generation int

	sources Records[spec.Source]
}

// Job resolves a schedule. It never drops a recipient or destination: a
// reference that dangles is an error. Source is set even then, if it is known.
func (s Set) Job(schedule string) (job Job, err error) {
	job.Record = s.Schedules[schedule]
	if job.Schedule, err = s.Schedules.Find(schedule); err != nil {
		return job, err
	}
	if job.Source, err = s.Sources.Find(job.Schedule.Source); err != nil {
		return job, err
	}
	job.SourceRevision, job.sources = s.Sources[job.Source.Name].Revision(), s.Sources
	// The schedule's revision outweighs the rest, whose sum can fall when it names other ones.
	job.Generation = job.Record.Revision()<<24 + job.SourceRevision
	if _, err := s.Runners.Find(job.Source.Runner); err != nil {
		return job, err
	}
	for _, name := range job.Schedule.Destinations {
		d, err := s.Destinations.Find(name)
		if err != nil {
			return job, err
		}
		for _, other := range job.Destinations {
			if other.Location() == d.Location() {
				return job, fmt.Errorf("the destinations %q and %q are the same place", other.Name, name)
			}
		}
		if err := CheckApart(d, s.storeAddress); err != nil {
			return job, err
		}
		job.Destinations, job.Generation = append(job.Destinations, d), job.Generation+s.Destinations[name].Revision()
	}
	if err := job.Source.CheckDirect(job.Destinations); err != nil {
		return job, err
	}
	job.Recipients = job.Schedule.Keys()
	return job, cmp.Or(s.CheckActive(job.Schedule), s.recipientKeys.cover(job.Recipients), s.checkJobListed(job))
}

type recipientKeys map[digest.SHA256]bool

func keysOf(recipients Records[spec.Recipient]) recipientKeys {
	known := recipientKeys{}
	for recipient := range recipients.Current() {
		known[recipient.Key().Hash()] = true
	}
	return known
}

func (known recipientKeys) cover(recipients []keys.Recipient) error {
	for _, r := range recipients {
		if !known[r.Hash()] {
			return fmt.Errorf("the recipient %.62s is not declared as an agecask_recipient", r)
		}
	}
	return nil
}

// CheckRecipients refuses a schedule that encrypts to a key which is not declared.
func CheckRecipients(ctx context.Context, w store.Workspace, s spec.Schedule) error {
	recipients, err := All[spec.Recipient](ctx, w)
	if err != nil {
		return err
	}
	return keysOf(recipients).cover(s.Keys())
}

// Series identifies the backups that retention and the shrink check may
// compare: those of one declaration of a schedule, of one source location.
func (j Job) Series() digest.SHA256 {
	return digest.Of(fmt.Sprintf("%s %d %s %s", j.Schedule.Name, j.Record.Created().Revision, j.Source.Settings().Engine(), j.Source.Place()))
}

// IncludesOtherData compares the job's source with a revision that an earlier backup of its Series was made from.
func (j Job) IncludesOtherData(source string, revision int) bool {
	earlier, known := j.sources[source].At(revision)
	return known && j.Source.IncludesOtherData(earlier)
}
