package archive

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

const someID = "20270102T023000Z-9f2c41d07be3a856"

func someSidecar() Sidecar {
	return Sidecar{
		Format: Format, ID: someID, Workspace: "default", Schedule: "nightly", Source: "shop", Runner: "db-1", Engine: "files",
		CreatedAt: time.Date(2027, 1, 2, 2, 30, 0, 5, time.UTC),
		Key:       "default/nightly/" + someID + ".tar.gz.age", Size: 1, SHA256: digest.Of("x"),
	}
}

func TestSidecarComesBackAsWritten(t *testing.T) {
	data, err := someSidecar().Encode()
	must(t, err)
	if got, err := ParseSidecar(data); err != nil || !reflect.DeepEqual(got, someSidecar()) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range [][]byte{nil, data[:len(data)/2], slices.Concat(data, data), slices.Concat(data, bytes.Repeat([]byte(" "), MaxSidecarSize))} {
		if _, err := ParseSidecar(bad); err == nil {
			t.Errorf("%d malformed bytes were accepted", len(bad))
		}
	}
}

func TestMalformedSidecarIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*Sidecar)
		want  string
	}{
		"later format":    {func(s *Sidecar) { s.Format++ }, "format 2"},
		"path as a name":  {func(s *Sidecar) { s.Schedule = "../x"; s.Key = s.Stem().Object() }, "malformed"},
		"escape sequence": {func(s *Sidecar) { s.Source = "\x1b[2J" }, "malformed"},
		"no size":         {func(s *Sidecar) { s.Size = 0 }, "malformed"},
		"short hash":      {func(s *Sidecar) { s.SHA256 = "abc" }, "malformed"},
		"another key":     {func(s *Sidecar) { s.Schedule = "weekly" }, "does not match"},
		"another time":    {func(s *Sidecar) { s.CreatedAt = s.CreatedAt.Add(time.Second) }, "does not match"},
	} {
		s := someSidecar()
		c.spoil(&s)
		data, err := s.Encode()
		must(t, err)
		if _, err := ParseSidecar(data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSidecarTooLargeToReadIsNeverWritten(t *testing.T) {
	s := someSidecar()
	s.Recipients = slices.Repeat([]digest.SHA256{s.SHA256}, 1000)
	if data, err := s.Encode(); err == nil {
		t.Errorf("got %d bytes", len(data))
	}
}

func TestOnlyASidecarsKeyHasAStem(t *testing.T) {
	for key, want := range map[string]bool{
		"w/s/" + someID + ".json": true, "w/s/" + someID + ".json.sig": false, "w/s/" + someID + ".tar.gz.age": false,
		"w/s/notes.json": false, "s/" + someID + ".json": false, "p/w/s/" + someID + ".json": false,
	} {
		if stem, ok := StemOfSidecar(key); ok != want || ok && (stem.Sidecar() != key || stem.ID() != someID) {
			t.Errorf("%s: got %q, %v", key, stem, ok)
		}
	}
}
