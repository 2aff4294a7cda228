package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// The database is made beforehand, so that it is known to be ours, and never a replica of the original.
const restoreSettings = s3Retries + ", use_same_s3_credentials_for_base_backup = 1, create_database = 'must-exist', allow_different_database_def = 1"

func errExists(database string) error {
	return fmt.Errorf("the database %q %w", database, engine.ErrExists)
}

func (s server) CheckTarget(ctx context.Context, o spec.RestoreOptions, _ archive.Sidecar) error {
	exists, err := s.exists(ctx, o.Into)
	if exists {
		err = errExists(o.Into)
	}
	if err != nil {
		return err
	}
	return s.checkStaging(ctx)
}

func (s server) Load(ctx context.Context, job engine.Load) error {
	if err := s.env.Errand.Begin(ctx); err != nil {
		return err
	}
	defer s.env.EndErrand(ctx, s)
	staged, manifest, err := s.stage(ctx, job)
	if err != nil {
		return err
	}
	if err := s.create(ctx, job, manifest.Settings[commentSetting]); err != nil {
		return err
	}
	err = s.restore(ctx, manifest.Settings[databaseSetting], job.Options.Into, staged)
	if err == nil {
		return nil
	}
	// What a direct restore has loaded may have taken days, and is for a person to drop.
	if ctx = context.WithoutCancel(ctx); job.Direct == nil && s.stop(ctx) == nil && s.Remove(ctx, job.Options.Into) == nil {
		err = errors.Join(err, job.SetTouched(false))
	}
	return err
}

func (s server) create(ctx context.Context, job engine.Load, comment string) error {
	if err := cmp.Or(context.Cause(ctx), job.SetTouched(true)); err != nil {
		return err
	}
	statement := "CREATE DATABASE " + identifier(job.Options.Into)
	if comment != "" {
		statement += " COMMENT " + literal(comment)
	}
	_, err := s.run(ctx, url.Values{}, statement)
	refusal, refused := errors.AsType[exception](err)
	if refusal.name == "DATABASE_ALREADY_EXISTS" {
		err = errExists(job.Options.Into)
	}
	if refused {
		err = errors.Join(err, job.SetTouched(false))
	}
	return err
}

func (s server) restore(ctx context.Context, from, into string, staged place) error {
	if err := s.start(ctx, "RESTORE DATABASE "+identifier(from)+" AS "+identifier(into)+" FROM", staged, restoreSettings); err != nil {
		return fmt.Errorf("starting the restore: %w", err)
	}
	o, err := s.wait(ctx)
	if err == nil && o == (operation{}) {
		err = errForgotten
	}
	if err = cmp.Or(err, o.err()); err != nil {
		return fmt.Errorf("the server's restore failed: %w", err)
	}
	return nil
}

// stage puts the overlay in staging and, unless the backup is direct, the tree beside it. It returns the overlay's place.
func (s server) stage(ctx context.Context, job engine.Load) (staged place, _ archive.Manifest, err error) {
	tree, err := s.openTree(ctx, job.Direct)
	if err == nil {
		staged, err = s.openStaging(ctx, overlayFolder)
	}
	if err != nil {
		return staged, archive.Manifest{}, err
	}
	x, definitions, manifest, err := readSchema(job)
	if err != nil {
		return staged, manifest, err
	}
	o, err := newOverlay(x, tree.url, definitions, job.Options.Only, separation{manifest.Settings[databaseSetting], job.Options.Into, s.env.Errand.ID})
	if err != nil {
		return staged, manifest, err
	}
	for _, change := range o.changes {
		s.env.Note("%s", change)
	}
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(filesInFlight)
	put := func(to blob.Folder, name string, data []byte) {
		uploads.Go(func() error {
			_, err := to.Bucket.Put(ctx, to.Ref(name).Key, data, time.Time{})
			return err
		})
	}
	for name, data := range o.objects {
		put(staged.Folder, name, data)
	}
	if job.Direct == nil {
		err = stageTree(ctx, job, tree.Folder, o.needed, put)
	}
	return staged, manifest, cmp.Or(uploads.Wait(), err)
}

// readSchema reads the members that come before the data.
func readSchema(job engine.Load) (x index, definitions map[string]string, _ archive.Manifest, err error) {
	r, err := job.Open()
	if err != nil {
		return x, nil, archive.Manifest{}, err
	}
	for definitions = map[string]string{}; err == nil; {
		var m archive.Member
		var text []byte
		switch m, err = r.Next(); {
		case errors.Is(err, io.EOF) || err == nil && rank(m.Name) == dataRank:
			if x.UUID == "" {
				return x, nil, r.Manifest, errors.New("the backup does not start with " + indexName)
			}
			return x, definitions, r.Manifest, nil
		case err == nil && m.Name == indexName:
			x, err = parseIndex(r)
		case err == nil:
			text, err = io.ReadAll(r)
			definitions[m.Name] = string(text)
		}
	}
	return x, nil, r.Manifest, err
}

func stageTree(ctx context.Context, job engine.Load, tree blob.Folder, needed map[string]bool, put func(blob.Folder, string, []byte)) error {
	r, err := job.Open()
	for err == nil {
		var m archive.Member
		var data []byte
		switch m, err = r.Next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil || !needed[m.Name] && m.Name != indexName:
		case m.Size > smallFile:
			_, err = tree.Bucket.Upload(ctx, blob.Upload{Key: tree.Ref(m.Name).Key, Body: r, Estimate: func() int64 { return m.Size }})
		default:
			if data, err = io.ReadAll(r); err == nil {
				put(tree, m.Name, data)
			}
		}
		err = cmp.Or(err, context.Cause(ctx))
	}
	return err
}
