package spec

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// Staging is the bucket through which a database server hands over and takes
// back its data, in clear. Its key is the only one that the server is given.
type Staging struct {
	Bucket          string  `json:"bucket,omitzero"`
	Prefix          string  `json:"prefix,omitzero"`
	Region          string  `json:"region,omitzero"`
	Endpoint        string  `json:"endpoint,omitzero"`
	ServerEndpoint  string  `json:"server_endpoint,omitzero"`
	PathStyle       *bool   `json:"path_style,omitzero"`
	AllowHTTP       *bool   `json:"allow_http,omitzero"`
	CAFile          string  `json:"ca_file,omitzero"`
	AccessKeyID     *Secret `json:"access_key_id,omitzero"`
	SecretAccessKey *Secret `json:"secret_access_key,omitzero"`
}

// Destination is how the runner opens the bucket.
func (s Staging) Destination() Destination {
	return Destination{Name: "staging", S3: &S3{
		Bucket: s.Bucket, Prefix: s.Prefix, Region: s.Region, Endpoint: s.Endpoint, PathStyle: s.PathStyle, AllowHTTP: s.AllowHTTP,
		CAFile: s.CAFile, AccessKeyID: s.AccessKeyID, SecretAccessKey: s.SecretAccessKey,
	}}
}

// ServerURL is how the database server reaches a key below a location.
func (s Staging) ServerURL(in Location, key string) (string, error) {
	place, isS3 := strings.CutPrefix(in.URL, "s3://")
	if !isS3 || in.Endpoint != s.Destination().Location().Endpoint {
		return "", fmt.Errorf("the server cannot use %s: it has only the staging's key, so the two must be at one endpoint", in)
	}
	u, err := url.Parse(cmp.Or(s.ServerEndpoint, s.Endpoint, "https://s3."+cmp.Or(s.Region, "us-east-1")+".amazonaws.com"))
	if err != nil {
		return "", err
	}
	if !valueOr(s.PathStyle, true) {
		bucket, prefix, _ := strings.Cut(place, "/")
		u.Host, place = bucket+"."+u.Host, prefix
	}
	return u.JoinPath(path.Join(place, key)).String(), nil
}

// CheckApart refuses a destination that shares keys with the staging.
func (s Staging) CheckApart(d Destination) error {
	here, there := s.Destination().Location(), d.Location()
	if here.Endpoint == there.Endpoint && (strings.HasPrefix(here.URL+"/", there.URL+"/") || strings.HasPrefix(there.URL+"/", here.URL+"/")) {
		return fmt.Errorf("the staging %s overlaps destination %q at %s: staging holds plaintext, and whoever can use a destination is not trusted; keep the two apart", here.URL, d.Name, there.URL)
	}
	return nil
}

var serverPrefixPattern = regexp.MustCompile(`^[A-Za-z0-9._/-]*$`)

// serverPrefix keeps to what a server reads in a URL just as the runner does in a key.
func serverPrefix(prefix string) error {
	if !serverPrefixPattern.MatchString(prefix) {
		return fmt.Errorf("the database server is given %q in a URL, so it may hold only letters, digits and . _ / -", prefix)
	}
	return nil
}

func (s Staging) check(c checker) {
	if s.AccessKeyID == nil || s.SecretAccessKey == nil {
		c.failf("access_key_id and secret_access_key are required: they are sent to the database server, so staging has a key of its own")
		return
	}
	bucket := *s.Destination().S3
	bucket.check(c)
	c.optional("prefix", s.Prefix, serverPrefix)
	c.optional("server_endpoint", s.ServerEndpoint, bucket.checkEndpoint)
}

// stager is the Settings of a source whose server writes its own backups to a bucket.
type stager interface {
	staging() (_ Staging, direct bool)
}

func (s Source) staging() (_ Staging, direct, ok bool) {
	settings, ok := s.Settings().(stager)
	if !ok {
		return Staging{}, false, false
	}
	staging, direct := settings.staging()
	return staging, direct, true
}

// IsDirect reports whether a validated source's server writes straight into the destination.
func (s Source) IsDirect() bool {
	_, direct, _ := s.staging()
	return direct
}

// CheckApart refuses a destination that overlaps a validated source's staging.
func (s Source) CheckApart(d Destination) error {
	if staging, _, ok := s.staging(); ok {
		return staging.CheckApart(d)
	}
	return nil
}

// CheckDirect refuses, for a source that IsDirect, the destinations whose settings its server could not honour.
func (s Source) CheckDirect(destinations []Destination) error {
	staging, direct, _ := s.staging()
	if !direct {
		return nil
	}
	refuse := func(format string, args ...any) error {
		return fmt.Errorf("source %q is in direct mode, where its server writes the backup itself: %s", s.Name, fmt.Sprintf(format, args...))
	}
	if len(destinations) != 1 {
		return refuse("that takes exactly one destination")
	}
	d := destinations[0]
	switch {
	case d.S3 == nil || d.Location().Endpoint != staging.Destination().Location().Endpoint || d.S3.Region != staging.Region:
		return refuse("destination %q must be an s3 one with the staging's endpoint and region, as the server uses the staging's key", d.Name)
	case d.S3.ObjectLock != nil || d.S3.ServerSideEncryption != "" || d.S3.StorageClass != "":
		return refuse("it would ignore object_lock, server_side_encryption and storage_class of destination %q; set these on the bucket", d.Name)
	case !d.Readable():
		return refuse("the runner must read what it wrote, which read_back = false of destination %q rules out", d.Name)
	}
	if err := serverPrefix(d.S3.Prefix); err != nil {
		return refuse("%v", err)
	}
	return nil
}

// HasStaging reports whether a validated source's data passes through a bucket of its own.
func (s Source) HasStaging() bool {
	_, _, ok := s.staging()
	return ok
}
