package spec

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// ParseS3URL reads s3://bucket/prefix?options, as an operator gives it for a store
// or a state. The options are endpoint, region, path_style and ca_file.
func ParseS3URL(text string) (S3, error) {
	place, query, _ := strings.Cut(strings.TrimPrefix(text, "s3://"), "?")
	if strings.Contains(text, "@") {
		return S3{}, errors.New("an s3:// address cannot carry credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	options, err := url.ParseQuery(query)
	if err != nil {
		return S3{}, errors.New("the options of the s3:// address are not NAME=VALUE pairs joined by &")
	}
	// Whoever runs the process has chosen the endpoint, and no declaration.
	s := S3{AllowHTTP: new(true)}
	s.Bucket, s.Prefix, _ = strings.Cut(place, "/")
	for name := range options {
		switch value := options.Get(name); name {
		case "endpoint":
			s.Endpoint = value
		case "region":
			s.Region = value
		case "ca_file":
			s.CAFile = value
		case "path_style":
			pathStyle, parseErr := strconv.ParseBool(value)
			if s.PathStyle = &pathStyle; parseErr != nil {
				err = errors.New("path_style is true or false")
			}
		default:
			err = fmt.Errorf("an s3:// address has no option %q, only endpoint, region, path_style and ca_file", name)
		}
	}
	return s, cmp.Or(err, validate(s.check).Err())
}
