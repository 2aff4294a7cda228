package declared

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// CheckApart refuses a destination that contains the store: whoever writes a
// destination is not trusted, and must not be able to write the store.
func CheckApart(d spec.Destination, storeAddress string) error {
	relation := ""
	switch {
	case d.Directory != nil && filepath.IsAbs(storeAddress):
		if spec.Within(d.Directory.Path, storeAddress) || fsys.Answers(d.Directory.Path) && spec.Within(followLinks(d.Directory.Path), followLinks(storeAddress)) {
			relation = "lies inside"
		}
	case d.S3 != nil && strings.HasPrefix(storeAddress, "s3://"):
		// Endpoints are not compared: one server has many names, and the SDK's variables supply more.
		inS3, err := spec.ParseS3URL(storeAddress)
		if err != nil {
			return err
		}
		storePath, destinationPath := path.Join("/", inS3.Bucket, inS3.Prefix), path.Join("/", d.S3.Bucket, d.S3.Prefix)
		if spec.Within(destinationPath, storePath) {
			relation = "lies inside"
		} else if spec.Within(storePath, destinationPath) {
			relation = "contains"
		}
	}
	if relation == "" {
		return nil
	}
	return fmt.Errorf("the store %s %s the destination %s, so whoever can write backups could rewrite the proof of them; keep the two apart", storeAddress, relation, d.Location().URL)
}

// followLinks resolves as much of a path as exists on this host.
func followLinks(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(followLinks(parent), filepath.Base(name))
	}
	return name
}
