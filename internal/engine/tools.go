package engine

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// ToolPath is where the host's programs are looked for, in order.
func (e Env) ToolPath() []string {
	return slices.Concat(e.ToolDirs, filepath.SplitList(os.Getenv("PATH")))
}

// FindTools returns the programs of a name in ToolPath and then in more. None is found through the working directory.
func (e Env) FindTools(name string, more ...string) (paths []string) {
	for _, dir := range append(e.ToolPath(), more...) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return paths
}
