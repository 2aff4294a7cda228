// Package queue holds what clients ask of runners, who is doing what, and what came of it.
package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// LeaseTime is how long a silent process keeps its work.
const LeaseTime = 30 * time.Second

// Lease is one running process. All that it has claimed is held by this one record.
type Lease struct {
	Process string `json:"process"`
	Runner  string `json:"runner"`
	Host    string `json:"host"`
	// StagingRoot lets a process on the same host see at once that this one died.
	StagingRoot string `json:"staging_root"`
	// Identities are the hashes of the recipients whose backups it can open.
	Identities []digest.SHA256 `json:"identities"`
	// Serving is set for a daemon that takes new requests.
	Serving   bool      `json:"serving"`
	ExpiresAt time.Time `json:"expires_at"`
}

func leasesKey(w store.Workspace) store.Key { return w.Runner("process") }

// Renew extends the lease.
func (l Lease) Renew(ctx context.Context, w store.Workspace) error {
	l.ExpiresAt = time.Now().Add(LeaseTime).UTC()
	return store.Save(ctx, w, leasesKey(w).Child(l.Process), l, store.Any)
}

// End gives up the lease.
func (l Lease) End(ctx context.Context, w store.Workspace) error {
	return w.Delete(ctx, leasesKey(w).Child(l.Process), store.Any)
}

// EndIfExpired ends another's lease, unless it has been renewed since it was read.
func (l Lease) EndIfExpired(ctx context.Context, w store.Workspace) (ended bool, err error) {
	key := leasesKey(w).Child(l.Process)
	now, version, err := store.LoadOrZero[Lease](ctx, w, key)
	if err != nil || !now.Expired() {
		return false, err
	}
	if err = w.Delete(ctx, key, version); errors.Is(err, store.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

// Expired reports whether the process has been silent for too long. A lease
// that was renewed under a wrong clock would otherwise block its work for years.
func (l Lease) Expired() bool {
	left := time.Until(l.ExpiresAt)
	return left <= 0 || left > wrongClock
}

// Opens reports whether the process holds the identity of one of the recipients.
func (l Lease) Opens(recipients []digest.SHA256) bool {
	return slices.ContainsFunc(recipients, func(r digest.SHA256) bool { return slices.Contains(l.Identities, r) })
}

func leaseOf(ctx context.Context, w store.Workspace, process string) (Lease, error) {
	lease, _, err := store.LoadOrZero[Lease](ctx, w, leasesKey(w).Child(process))
	return lease, err
}

// Alive reports whether a process holds its lease.
func Alive(ctx context.Context, w store.Workspace, process string) (bool, error) {
	lease, err := leaseOf(ctx, w, process)
	return !lease.Expired(), err
}

// Gone reports whether a process's lease has been ended. One that has only run out
// may yet be renewed, after an outage of the store or a jump of the clock.
func Gone(ctx context.Context, w store.Workspace, process string) (bool, error) {
	lease, err := leaseOf(ctx, w, process)
	return err == nil && lease.Process == "", err
}

// Vigil follows one process's lease for a client, whose clock may differ from the runner's.
type Vigil struct{ expiresAt, changedAt time.Time }

// Silent reports whether the process is gone, or has been seen to leave an expired lease as it is.
func (v *Vigil) Silent(ctx context.Context, w store.Workspace, process string) (bool, error) {
	lease, err := leaseOf(ctx, w, process)
	if err != nil {
		return false, err
	}
	if !lease.ExpiresAt.Equal(v.expiresAt) {
		v.expiresAt, v.changedAt = lease.ExpiresAt, time.Now()
	}
	return lease.Process == "" || lease.Expired() && time.Since(v.changedAt) >= LeaseTime, nil
}

// Leases returns all leases, expired ones too.
func Leases(ctx context.Context, w store.Workspace) ([]Lease, error) {
	leases, err := store.LoadAll[Lease](ctx, w, leasesKey(w))
	if errors.Is(err, store.ErrBadRecord) {
		err = nil
	}
	return leases, err
}

// Daemons returns the processes that take a runner's requests, or any runner's if it is empty.
func Daemons(ctx context.Context, w store.Workspace, runner string) ([]Lease, error) {
	leases, err := Leases(ctx, w)
	return slices.DeleteFunc(leases, func(l Lease) bool { return l.Expired() || !l.Serving || runner != "" && l.Runner != runner }), err
}
