package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func goBuild(t *testing.T, env []string, args ...string) {
	build := exec.Command("go", append([]string{"build"}, args...)...)
	build.Dir, build.Env = "..", append(os.Environ(), env...)
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestTheCoreAndTheHTTPAdapterBuildForWebAssembly(t *testing.T) {
	for _, system := range []string{"js", "wasip1"} {
		goBuild(t, []string{"GOOS=" + system, "GOARCH=wasm"}, ".", "./adapter/seawallhttp")
	}
}

func TestTheWebAssemblyExampleOpensAndClosesItsCircuit(t *testing.T) {
	server := filepath.Join(t.TempDir(), "wasm")
	goBuild(t, nil, "-o", server, "./examples/wasm")
	t.Chdir("..") // the example compiles itself
	p := openPage(t, start(t, server, "-listen", "127.0.0.1:0").await(`open (\S+)\n`)[1])
	p.await(`state.textContent == "closed"`)

	// click returns the line that the call adds to the log, and how many fetches it made.
	type call struct {
		Line    string
		Fetches int
	}
	evaluate[bool](p, `{
		const real = window.fetch;
		let fetches;
		window.fetch = (...args) => (fetches++, real(...args));
		window.click = id => new Promise(resolve => {
			new MutationObserver(() => resolve({Line: log.firstChild.textContent, Fetches: fetches})).observe(log, {childList: true});
			fetches = 0;
			document.getElementById(id).click();
		});
		true
	}`)
	assert.Equal(t, call{"200 OK: hello\n", 1}, evaluate[call](p, `click("works")`))
	assert.Contains(t, evaluate[call](p, `click("hangs")`).Line, "timed out after 2s")
	assert.Equal(t, call{"500 Internal Server Error: broken\n", 1}, evaluate[call](p, `click("fails")`))

	var refused call
	for range 6 { // the streak opens the circuit, and a few more errors show which route to refuse
		refused = evaluate[call](p, `click("fails")`)
	}
	assert.Contains(t, refused.Line, "circuit open")
	assert.Zero(t, refused.Fetches)
	p.await(`state.textContent == "open"`)
	assert.Equal(t, call{"200 OK: hello\n", 1}, evaluate[call](p, `click("works")`), "the route that works is still served")
	p.await(`(works.click(), state.textContent == "closed")`)
}
