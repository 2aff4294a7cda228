package spec

import (
	"strings"
	"testing"
)

func FuzzParseS3URL(f *testing.F) {
	for _, seed := range []string{"bucket", "bucket/a/b/?region=eu-west-1&path_style=false", "bucket?endpoint=http://h:1", "k:s@bucket", "bucket/../x", "bucket?%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseS3URL("s3://" + text)
		if err == nil && (s.Bucket == "" || strings.Contains("/"+s.Prefix+"/", "/../") || strings.Contains(s.Endpoint, "@")) {
			t.Errorf("%q is accepted as %+v", text, s)
		}
	})
}
