package spec

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// S3 is a destination in an existing bucket.
type S3 struct {
	Bucket               string      `json:"bucket,omitzero"`
	Prefix               string      `json:"prefix,omitzero"`
	Region               string      `json:"region,omitzero"`
	Endpoint             string      `json:"endpoint,omitzero"`
	PathStyle            *bool       `json:"path_style,omitzero"`
	AllowHTTP            *bool       `json:"allow_http,omitzero"`
	CAFile               string      `json:"ca_file,omitzero"`
	StorageClass         string      `json:"storage_class,omitzero"`
	PartSize             Size        `json:"part_size,omitzero"`
	MaxParts             *int        `json:"max_parts,omitzero"`
	ServerSideEncryption string      `json:"server_side_encryption,omitzero"`
	KMSKeyID             string      `json:"kms_key_id,omitzero"`
	ObjectLock           *ObjectLock `json:"object_lock,omitzero"`
	AssumeRole           *AssumeRole `json:"assume_role,omitzero"`
	AccessKeyID          *Secret     `json:"access_key_id,omitzero"`
	SecretAccessKey      *Secret     `json:"secret_access_key,omitzero"`
}

// ObjectLock is the retention that S3 enforces on each new object.
type ObjectLock struct {
	Mode     string   `json:"mode,omitzero"`
	Duration Duration `json:"duration,omitzero"`
}

// AssumeRole exchanges the destination's credentials for those of a role.
type AssumeRole struct {
	RoleARN     string `json:"role_arn,omitzero"`
	ExternalID  string `json:"external_id,omitzero"`
	STSEndpoint string `json:"sts_endpoint,omitzero"`
}

// CleanPrefix is the prefix without slashes at its ends.
func (s S3) CleanPrefix() string { return strings.Trim(s.Prefix, "/") }

// HTTPAllowed reports whether requests may go out unencrypted.
func (s S3) HTTPAllowed() bool { return valueOr(s.AllowHTTP, false) }

// UsesPathStyle reports whether the bucket goes in the URL's path. That is the
// default with a custom endpoint, which seldom has a wildcard name.
func (s S3) UsesPathStyle(customEndpoint bool) bool { return valueOr(s.PathStyle, customEndpoint) }

// MinPartBytes is the size of a part, unless the object needs larger ones.
func (s S3) MinPartBytes() int64 { return s.PartSize.Or(8 << 20) }

// PartLimit is the most parts that one upload may have.
func (s S3) PartLimit() int { return valueOr(s.MaxParts, 10000) }

func (s S3) needs() Needs {
	role := valueOr(s.AssumeRole, AssumeRole{})
	return Needs{
		Paths: present(s.CAFile), AWSChain: s.AccessKeyID == nil,
		Address: fmt.Sprintf("%q", []string{s.Endpoint, s.Region, s.Bucket, s.CleanPrefix(), s.CAFile, role.RoleARN, role.STSEndpoint}),
	}
}

var bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,254}$`)

func (s S3) check(c checker) {
	c.required("bucket", s.Bucket, func(bucket string) error {
		if strings.Contains(bucket, "@") {
			return fmt.Errorf("give the bucket's name alone, and credentials in the access_key_id and secret_access_key blocks: %w", ErrNotAReference)
		}
		if !bucketPattern.MatchString(bucket) {
			return fmt.Errorf("%q is not a bucket name; give the name alone, and any path as prefix", bucket)
		}
		return nil
	})
	c.optional("prefix", s.Prefix, checkPrefix)
	c.optional("region", s.Region, plainText)
	c.optional("endpoint", s.Endpoint, s.checkEndpoint)
	c.optional("ca_file", s.CAFile, absolutePath)
	c.optional("storage_class", s.StorageClass, func(class string) error {
		if slices.Contains([]string{"GLACIER", "DEEP_ARCHIVE"}, strings.ToUpper(class)) {
			return fmt.Errorf("objects in %s cannot be read until they are thawed, so they could be neither checked nor restored; use GLACIER_IR", class)
		}
		return plainText(class)
	})
	c.optional("part_size", string(s.PartSize), sized("5MiB", "5GiB"))
	c.between("max_parts", s.MaxParts, 1, 10000)
	c.optional("server_side_encryption", s.ServerSideEncryption, oneOf("AES256", "aws:kms", "aws:kms:dsse"))
	if given(s.KMSKeyID) && (s.ServerSideEncryption == "" || s.ServerSideEncryption == "AES256") {
		c.at("kms_key_id").failf(`it needs server_side_encryption = "aws:kms"`)
	}
	if lock := s.ObjectLock; lock != nil {
		c.at("object_lock").required("mode", lock.Mode, func(mode string) error {
			return oneOf("GOVERNANCE", "COMPLIANCE")(strings.ToUpper(mode))
		})
		c.at("object_lock").required("duration", string(lock.Duration), lasting("1s", "36500d"))
	}
	if role := s.AssumeRole; role != nil {
		c.at("assume_role").required("role_arn", role.RoleARN, plainText)
		c.at("assume_role").optional("sts_endpoint", role.STSEndpoint, s.checkEndpoint)
	}
	s.AccessKeyID.check(c.at("access_key_id"))
	s.SecretAccessKey.check(c.at("secret_access_key"))
	if (s.AccessKeyID == nil) != (s.SecretAccessKey == nil) {
		c.failf("set both access_key_id and secret_access_key, or neither for the AWS credential chain")
	}
}

func checkPrefix(prefix string) error {
	clean := S3{Prefix: prefix}.CleanPrefix()
	for part := range strings.SplitSeq(clean, "/") {
		if clean != "" && (part == "" || part == "." || part == "..") {
			return fmt.Errorf(`%q has an empty, "." or ".." element, which S3 servers do not treat alike`, prefix)
		}
	}
	return plainText(prefix)
}

func (s S3) checkEndpoint(endpoint string) error {
	if strings.ContainsAny(endpoint, "@?") {
		return fmt.Errorf("an endpoint cannot carry credentials or a query; use the access_key_id and secret_access_key blocks: %w", ErrNotAReference)
	}
	u, err := url.Parse(endpoint)
	switch {
	case err != nil || u.Host == "" || (u.Scheme != "https" && u.Scheme != "http"):
		return fmt.Errorf("%q is not a URL such as https://s3.example.com", endpoint)
	case u.Scheme == "http" && !s.HTTPAllowed():
		return errors.New("the endpoint is not HTTPS; set allow_http = true only on a network that you trust")
	}
	return nil
}
