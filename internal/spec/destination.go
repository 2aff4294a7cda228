package spec

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// Destination is a place that holds artifacts. Exactly one of its blocks is set.
type Destination struct {
	Name            string     `json:"name"`
	Directory       *Directory `json:"directory,omitzero"`
	S3              *S3        `json:"s3,omitzero"`
	ReadBack        *bool      `json:"read_back,omitzero"`
	ScrubEvery      Duration   `json:"scrub_every,omitzero"`
	ForgetOnDestroy *bool      `json:"forget_on_destroy,omitzero"`
}

// Directory is a destination on the runner's file system.
type Directory struct {
	Path string `json:"path,omitzero"`
}

// Location identifies where a destination's objects lie, however it was spelled.
type Location struct {
	// URL is a path, or s3://bucket/prefix.
	URL      string `json:"url"`
	Endpoint string `json:"endpoint,omitzero"`
}

func (l Location) String() string {
	if l.Endpoint != "" {
		return l.URL + " at " + l.Endpoint
	}
	return l.URL
}

// Kind implements Declaration.
func (Destination) Kind() Kind { return KindDestination }

// DeclaredName implements Declaration.
func (d Destination) DeclaredName() string { return d.Name }

// Location returns where a validated destination is.
func (d Destination) Location() Location {
	if d.Directory != nil {
		return Location{URL: path.Clean(d.Directory.Path)}
	}
	return Location{URL: "s3://" + path.Join(d.S3.Bucket, d.S3.CleanPrefix()), Endpoint: strings.TrimRight(d.S3.Endpoint, "/")}
}

// Needs implements Needy.
func (d Destination) Needs() Needs {
	if d.Directory != nil {
		return Needs{Paths: []string{d.Directory.Path}}
	}
	return d.S3.needs()
}

// Readable reports whether the runner's credentials may read what they wrote.
func (d Destination) Readable() bool { return valueOr(d.ReadBack, true) }

// Forgettable reports whether the declaration may go while artifacts are there.
func (d Destination) Forgettable() bool { return valueOr(d.ForgetOnDestroy, false) }

// LockDuration is how long new objects are locked against deletion, or zero.
func (d Destination) LockDuration() time.Duration {
	if d.S3 == nil || d.S3.ObjectLock == nil {
		return 0
	}
	return d.S3.ObjectLock.Duration.Or(0)
}

// Validate implements Declaration.
func (d Destination) Validate() Problems {
	return validate(func(c checker) {
		c.required("name", d.Name, CheckName)
		c.optional("scrub_every", string(d.ScrubEvery), lasting("1s", "3660d"))
		if given(string(d.ScrubEvery)) && !d.Readable() {
			c.at("scrub_every").failf("scrubbing reads copies, which read_back = false rules out")
		}
		if (d.Directory == nil) == (d.S3 == nil) {
			c.failf("a destination needs exactly one block of: directory, s3")
		}
		if d.Directory != nil {
			c.at("directory").required("path", d.Directory.Path, absolutePath)
		}
		if d.S3 != nil {
			d.S3.check(c.at("s3"))
		}
	})
}

// ErrPasswordInURL refuses a URL that would show a password in the process list.
var ErrPasswordInURL = errors.New("a URL with a password in it is refused, as others can read a command line")

// ParseDestinationURL reads a path or s3://bucket/prefix from a command line.
func ParseDestinationURL(text string) (Destination, error) {
	d := Destination{Name: text}
	if !strings.Contains(text, "://") {
		dir, err := filepath.Abs(text)
		d.Directory = &Directory{Path: dir}
		return d, err
	}
	rest, isS3 := strings.CutPrefix(text, "s3://")
	if u, err := url.Parse(text); err == nil && u.User != nil || err != nil && strings.Contains(text, "@") {
		return d, fmt.Errorf("%w; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", ErrPasswordInURL)
	}
	bucket, prefix, _ := strings.Cut(rest, "/")
	if !isS3 || !bucketPattern.MatchString(bucket) {
		return d, errors.New("a destination is a path or s3://bucket/prefix")
	}
	// The endpoint is the one that this person has put in AWS_ENDPOINT_URL, and is only read.
	d.S3 = &S3{Bucket: bucket, Prefix: prefix, AllowHTTP: new(true)}
	return d, checkPrefix(prefix)
}
