package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

const partialSuffix = ".partial"

// directory goes through os.Root, so that a planted link cannot lead out of it. It leaves
// no object in the page cache, so that each check sees the disk.
type directory struct{ path string }

func (d directory) establish(top string) error {
	for _, dir := range []string{d.path, filepath.Join(d.path, top)} {
		err := os.Mkdir(dir, 0o770)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s does not exist: mount its volume, or create it", filepath.Dir(dir))
		}
		if err == nil {
			err = fsys.SyncDir(filepath.Dir(dir))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// open returns the root, if the first element of key is there.
func (d directory) open(key string) (*os.Root, error) {
	top, _, _ := strings.Cut(key, "/")
	dir := filepath.Join(d.path, top)
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist: is its volume mounted? To begin again on an empty one, create that directory", dir)
	}
	return os.OpenRoot(d.path)
}

func (d directory) explain(key string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s", ErrNotFound, filepath.Join(d.path, key))
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w in %s: %w", ErrDenied, d.path, err)
	}
	return err
}

func (d directory) write(ctx context.Context, u Upload) error {
	key := u.Key
	root, err := d.open(key)
	if err != nil {
		return err
	}
	defer root.Close()
	partial := key + partialSuffix
	if err := root.MkdirAll(path.Dir(key), 0o770); err != nil {
		return d.explain(key, err)
	}
	f, err := root.OpenFile(partial, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o660)
	if err != nil {
		return d.explain(partial, err)
	}
	if err = writeDurably(ctx, f, u.Body, u.ReadBack); err == nil {
		err = root.Rename(partial, key)
	}
	if err != nil {
		return errors.Join(err, root.Remove(partial))
	}
	// The object's directory may be new too.
	if err := errors.Join(syncDir(root, path.Dir(key)), syncDir(root, path.Dir(path.Dir(key)))); err != nil {
		return errors.Join(err, root.Remove(key))
	}
	return nil
}

func syncDir(root *os.Root, dir string) error {
	f, err := root.Open(dir)
	if err != nil {
		return err
	}
	return fsys.SyncAndClose(f)
}

func (d directory) read(key string, offset, length int64) (io.ReadCloser, error) {
	if _, err := d.stat(key); err != nil {
		return nil, err
	}
	root, err := d.open(key)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// O_NONBLOCK keeps a FIFO that was swapped in from hanging the open.
	f, err := root.OpenFile(key, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, d.explain(key, err)
	}
	return fileRange{io.NewSectionReader(f, offset, length), f}, nil
}

type fileRange struct {
	*io.SectionReader
	file *os.File
}

func (r fileRange) Read(p []byte) (read int, err error) {
	for n := 0; read < len(p) && err == nil; read += n {
		n, err = r.SectionReader.Read(p[read:min(read+transferStep, len(p))])
	}
	return read, err
}

func (r fileRange) Close() error {
	_, offset, length := r.Outer()
	fsys.DropCache(int(r.file.Fd()), offset, length)
	return r.file.Close()
}

func (d directory) stat(key string) (Object, error) {
	root, err := d.open(key)
	if err != nil {
		return Object{}, err
	}
	defer root.Close()
	info, err := root.Lstat(key)
	if err == nil && !info.Mode().IsRegular() {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Object{}, d.explain(key, err)
	}
	return Object{Key: key, Size: info.Size()}, nil
}

func (d directory) list(prefix string) ([]Object, error) {
	root, err := d.open(prefix)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var objects []Object
	err = fs.WalkDir(root.FS(), path.Dir(prefix), func(key string, entry fs.DirEntry, err error) error {
		// Neither can hold a key, and neither can be read.
		if entry != nil && entry.IsDir() && (key == "lost+found" || !fs.ValidPath(key)) {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() && strings.HasPrefix(key, prefix) && !strings.HasSuffix(key, partialSuffix) {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				objects = append(objects, Object{Key: key, Size: info.Size()})
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, d.explain(prefix, err)
	}
	return objects, nil
}

func (d directory) remove(key string) error {
	root, err := d.open(key)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Remove(key); err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return d.explain(key, err)
	}
	return syncDir(root, path.Dir(key))
}
