package web

import (
	"io"

	"github.com/agecask/terraform-provider-agecask/daemon/server"
	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
)

func (v *visit) downloadArchive() error {
	id, err := v.id()
	if err != nil {
		return err
	}
	return v.Download(v.request.Context(), id, func(d access.Download) error {
		server.SendBackup(v.response, v.request, d, v.gate.Log)
		return nil
	})
}

func (v *visit) downloadSidecar() error {
	return v.downloadText(archive.Stem.Sidecar, func(e catalog.Entry) string { return e.Sidecar })
}

func (v *visit) downloadSignature() error {
	return v.downloadText(archive.Stem.Signature, func(e catalog.Entry) string { return e.Signature })
}

// downloadText serves a part of the catalogue's entry, which every role may read.
func (v *visit) downloadText(key func(archive.Stem) string, part func(catalog.Entry) string) error {
	id, err := v.id()
	if err != nil {
		return err
	}
	entry, err := catalog.Load(v.request.Context(), v.Workspace, id)
	if err != nil {
		return err
	}
	server.Attach(v.response, key(archive.Stem(id)), int64(len(part(entry))))
	_, _ = io.WriteString(v.response, part(entry)) // no one is left to tell
	return nil
}
