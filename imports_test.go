package seawall_test

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The test reads the files itself, so that "go test" knows to run it again when one of them changes.
func TestImportsPointDownAndTheCoreHasOneDependency(t *testing.T) {
	const module = "github.com/seawall-go/seawall"
	layers := []string{
		"stream", "bucket", "health", "breaker", ".",
		"stream/rx", "collapse", "lastgood", "replica", "feed", "config", "dashboard", "fleet", "fleet/natsfleet",
		"internal/inbound", "internal/grpccode", "adapter", "cmd", "examples",
	}
	root := slices.Index(layers, ".")
	level := func(dir string) int {
		for !slices.Contains(layers, dir) && filepath.Dir(dir) != "." {
			dir = filepath.ToSlash(filepath.Dir(dir))
		}
		return slices.Index(layers, dir) // -1 for the rest of internal, which is under the engine
	}
	imports := map[string][]string{}
	require.NoError(t, filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if slices.Contains([]string{".git", "bench", "e2e", "node_modules", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if pkg, err := build.ImportDir(dir, 0); err == nil {
			imports[filepath.ToSlash(dir)] = pkg.Imports
		}
		return nil
	}))
	ours := func(path string) (dir string, ok bool) {
		dir, ok = strings.CutPrefix(path, module)
		return filepath.ToSlash(filepath.Clean("." + dir)), ok
	}

	for dir, paths := range imports {
		highest := level(dir)
		if highest < 0 {
			assert.True(t, strings.HasPrefix(dir, "internal/"), "%s has no place in the layers", dir)
			highest = root - 1
		}
		for _, path := range paths {
			if imported, ok := ours(path); ok {
				assert.LessOrEqual(t, level(imported), highest, "%s imports %s", dir, path)
			}
		}
	}

	for core := []string{"."}; len(core) > 0; core = core[1:] {
		for _, path := range imports[core[0]] {
			if dir, ok := ours(path); ok {
				core = append(core, dir)
			} else if host, _, _ := strings.Cut(path, "/"); strings.Contains(host, ".") {
				assert.Equal(t, "golang.org/x/time/rate", path, "%s is in the core", core[0])
			}
		}
	}
}
