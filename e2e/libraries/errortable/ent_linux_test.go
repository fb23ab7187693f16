package errortable_test

import (
	"os"
	"os/exec"
	"testing"

	_ "entgo.io/ent/dialect/sql/schema" // which the generated code needs in go.mod
	"entgo.io/ent/entc/gen"
	"entgo.io/ent/entc/load"
	"entgo.io/ent/schema/field"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ent's errors are generated, so this generates a client and runs a program that uses it. The client's package is
// not named ent, which is the harder case.
func TestEnt(t *testing.T) {
	t.Parallel()
	const target = "testdata/ent/store"
	t.Cleanup(func() { os.RemoveAll(target) })
	name, err := load.NewField(field.String("name").Unique().Descriptor())
	require.NoError(t, err)
	storage, err := gen.NewStorage("sql")
	require.NoError(t, err)
	graph, err := gen.NewGraph(&gen.Config{
		Target: target, Package: "github.com/seawall-go/seawall/e2e/libraries/errortable/" + target, Storage: storage,
		IDType: &field.TypeInfo{Type: field.TypeInt},
	}, &load.Schema{Name: "User", Fields: []*load.Field{name}})
	require.NoError(t, err)
	require.NoError(t, graph.Gen())

	out, err := exec.CommandContext(t.Context(), "go", "run", "./testdata/ent").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, `no such user: success
two users: bad_request
no name: bad_request
the same name: bad_request
`, string(out))
}
