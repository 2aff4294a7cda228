package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const (
	// s3Retries replaces the server's 1,000, under which a bucket that is down looks like progress for an hour.
	s3Retries = "backup_restore_s3_retry_attempts = 10"
	// silenceLimit is how long a server may fail to say how its work stands.
	silenceLimit = 10 * time.Minute
	// stopPatience is how long a server gets to stop. It finishes the files in flight first.
	stopPatience = 30 * time.Second
	maxPause     = 5 * time.Second
)

// place is a folder as the runner and the server each reach it.
type place struct {
	blob.Folder
	url string
}

// The folders of an errand in staging.
const (
	treeFolder    = "tree/"
	overlayFolder = "overlay/"
)

func (s server) openStaging(ctx context.Context, folder string) (place, error) {
	d := s.Staging.Destination()
	bucket, err := s.env.OpenBucket(ctx, d)
	if err != nil {
		return place{}, fmt.Errorf("staging: %w", err)
	}
	return s.locate(blob.Folder{Bucket: bucket, Prefix: s.env.Errand.ID + "/" + folder}, d.Location())
}

// openTree opens the place of the server's own files.
func (s server) openTree(ctx context.Context, direct *engine.Direct) (place, error) {
	if direct != nil {
		return s.locate(direct.Folder, direct.Location)
	}
	return s.openStaging(ctx, treeFolder)
}

func (s server) locate(folder blob.Folder, in spec.Location) (place, error) {
	address, err := s.Staging.ServerURL(in, folder.Prefix)
	return place{folder, address}, err
}

// checkStaging refuses a bucket where plaintext would be seen by others, or could not be deleted.
func (s server) checkStaging(ctx context.Context) error {
	for _, d := range s.env.Destinations {
		if err := s.Staging.CheckApart(d); err != nil {
			return err
		}
	}
	staging, err := s.openStaging(ctx, "")
	if err != nil {
		return err
	}
	const probeKey = ".probe" // always the same, so that crashes leave no litter
	version, err := staging.Bucket.Put(ctx, probeKey, nil, time.Time{})
	if err == nil {
		err = staging.Bucket.Delete(ctx, blob.Ref{Key: probeKey, Version: version})
	}
	if err == nil {
		_, err = staging.Sizes(ctx)
	}
	if version != "" && version != "null" {
		return fmt.Errorf("the staging bucket %q keeps versions, which could keep plaintext after its deletion; use a bucket without versioning", s.Staging.Bucket)
	}
	if err != nil {
		return fmt.Errorf("staging: %w", err)
	}
	return nil
}

func (s server) operationID() string { return literal("agecask-" + s.env.Errand.ID) }

// start has the server begin `what S3(at) SETTINGS settings`. It is not cut short,
// since a statement that arrived after Clear would never be stopped.
func (s server) start(ctx context.Context, what string, at place, settings string) error {
	id, idErr := secret.Resolve(s.Staging.AccessKeyID)
	key, keyErr := secret.Resolve(s.Staging.SecretAccessKey)
	if err := cmp.Or(idErr, keyErr, context.Cause(ctx)); err != nil {
		return err
	}
	_, err := s.askRow(context.WithoutCancel(ctx), 2, fmt.Sprintf("%s S3(%s, %s, %s) SETTINGS id = %s, %s ASYNC",
		what, literal(at.url), literal(id.Reveal()), literal(key.Reveal()), s.operationID(), settings))
	return err
}

// operation is a row of system.backups. It is zero for one that the server does not know: it forgets all when it restarts.
type operation struct {
	status, failure, queryID string
	entries                  int
}

func (o operation) running() bool { return o.status == "CREATING_BACKUP" || o.status == "RESTORING" }

func (o operation) err() error {
	if o.status == "BACKUP_CREATED" || o.status == "RESTORED" {
		return nil
	}
	return parseException(o.failure)
}

var errForgotten = fmt.Errorf("%w: it was restarted, or url leads to more than one server", engine.ErrForgotten)

func (s server) look(ctx context.Context) (operation, error) {
	rows, err := s.ask(ctx, 4, "SELECT status, error, query_id, num_entries FROM system.backups WHERE id = "+s.operationID())
	if err != nil || len(rows) == 0 {
		return operation{}, err
	}
	entries, err := strconv.Atoi(rows[0][3])
	return operation{rows[0][0], rows[0][1], rows[0][2], entries}, err
}

func (s server) Rejoin(ctx context.Context) error {
	_, err := s.lookUntil(ctx, func(operation) bool { return true })
	return err
}

func (s server) wait(ctx context.Context) (operation, error) {
	return s.lookUntil(ctx, func(o operation) bool { return !o.running() })
}

// lookUntil outlasts a server that is busy or out of reach for a while.
func (s server) lookUntil(ctx context.Context, done func(operation) bool) (operation, error) {
	for began, heard := time.Now(), time.Now(); ; {
		o, err := s.look(ctx)
		if err == nil {
			heard = time.Now()
		}
		if err == nil && done(o) || time.Since(heard) > silenceLimit {
			return o, err
		}
		select {
		case <-ctx.Done():
			return o, context.Cause(ctx)
		case <-time.After(min(10*time.Millisecond+time.Since(began)/8, maxPause)):
		}
	}
}

// stop succeeds once the server is known to do nothing more for the errand.
func (s server) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stopPatience, errors.New("it is still at work"))
	defer cancel()
	o, err := s.look(ctx)
	if err != nil || !o.running() {
		return err
	}
	if _, err := s.run(ctx, url.Values{}, "KILL QUERY WHERE query_id = "+literal(o.queryID)+" ASYNC"); err != nil {
		return err
	}
	_, err = s.wait(ctx)
	return err
}

func (s server) Clear(ctx context.Context) error {
	stopErr := s.stop(ctx)
	if stopErr != nil {
		stopErr = fmt.Errorf("the server may not have stopped: %w", stopErr)
	}
	staging, err := s.openStaging(ctx, "")
	if err == nil {
		err = staging.Empty(ctx)
	}
	if err = cmp.Or(err, stopErr); err != nil {
		return fmt.Errorf("plaintext may remain below %s/%s/, as its deletion cannot be confirmed: %w", s.Staging.Destination().Location().URL, s.env.Errand.ID, err)
	}
	return nil
}
