package declared

import (
	"fmt"
	"path/filepath"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// CheckApart refuses a destination that contains the store: whoever writes a
// destination is not trusted, and must not be able to write the store.
func CheckApart(d spec.Destination, storePath string) error {
	if d.Directory == nil {
		return nil
	}
	if spec.Within(d.Directory.Path, storePath) || spec.Within(followLinks(d.Directory.Path), followLinks(storePath)) {
		return fmt.Errorf("the store %s lies inside the destination %s, so whoever can write backups could rewrite the proof of them; keep the two apart", storePath, d.Directory.Path)
	}
	return nil
}

// followLinks resolves as much of a path as exists on this host.
func followLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(followLinks(parent), filepath.Base(path))
	}
	return path
}
