package seawall_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImportsPointUpAndTheCoreHasNoDependencies(t *testing.T) {
	const module, core = "github.com/seawall-go/seawall", 5
	layers := []string{
		"/stream", "/bucket", "/health", "/breaker", "",
		"/stream/rx", "/collapse", "/config", "/dashboard", "/fleet", "/fleet/natsfleet",
		"/adapter/seawallhttp", "/adapter/seawallgrpc", "/adapter/seawallprom", "/cmd/seawall",
	}
	for i, layer := range layers {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", module+layer).Output()
		require.NoError(t, err, layer)
		for dependency := range strings.FieldsSeq(string(out)) {
			path, ours := strings.CutPrefix(dependency, module)
			assert.True(t, ours || i >= core, "%s imports %s", module+layer, dependency)
			assert.LessOrEqual(t, slices.Index(layers, path), i, "%s imports %s", module+layer, dependency)
		}
	}
}
