package postgres

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// These members come before the dump, in this order.
const (
	outlineMember = "outline.json"
	// rolesMember is there if the manifest has rolesSetting. Unlike pg_dumpall's output, it changes no role that exists.
	rolesMember  = "roles.sql"
	rolesSetting = "roles"
)

// outline is what a load must know of the dump, and cannot read from it.
type outline struct {
	exclusion
	// Policies are those of row-level security that name roles.
	Policies map[catalogID][]string `json:"policies,omitempty"`
	// Subscribes is set for a subscriber of logical replication.
	Subscribes bool `json:"subscribes,omitzero"`
}

func addMember(w *archive.Writer, name, text string) error {
	return w.Add(archive.Member{Name: name, Type: archive.Regular, Mode: 0o600, ModTime: time.Now(), Size: int64(len(text))}, strings.NewReader(text))
}

func readMember(r *archive.Reader, name string) (string, error) {
	if m, err := r.Next(); err != nil || m.Name != name {
		return "", errors.Join(fmt.Errorf("the archive lacks its %s", name), err)
	}
	text, err := io.ReadAll(r)
	return string(text), err
}

// opened is an archive that has been read up to its dump.
type opened struct {
	*archive.Reader
	outline
	roles string
}

func open(job engine.Load) (o opened, err error) {
	if o.Reader, err = job.Open(); err == nil {
		o.outline, err = decode[outline](readMember(o.Reader, outlineMember))
	}
	if err == nil && o.Manifest.Settings[rolesSetting] != "" {
		o.roles, err = readMember(o.Reader, rolesMember)
	}
	return o, err
}
