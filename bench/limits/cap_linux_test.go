package limits

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/memnet"
)

const childVariable = "SEAWALL_LIMITS_CHILD"

// runtimeMiB is what the kernel counts against a Go test that does nothing, mostly for stacks and
// mappings that are never touched.
const runtimeMiB = 200

// underCap runs a trial on virtual time in a process of its own, whose allocations fail if it goes well past
// the cap. The trial fails if its peak resident memory is over the cap. The garbage collector has its default
// settings, so that includes garbage.
func underCap(t *testing.T, capMiB uint64, trial func(*testing.T)) {
	if testing.Short() && capMiB > 128 {
		t.Skip("a large trial")
	}
	if os.Getenv(childVariable) != "" {
		most := (capMiB + capMiB/4 + runtimeMiB) << 20
		require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: most, Max: most}))
		slog.SetDefault(slog.New(slog.DiscardHandler))
		synctest.Test(t, trial)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	child.Env = append(os.Environ(), childVariable+"=1", "GOMAXPROCS=2", "GOGC=100", "GOMEMLIMIT=off")
	out, err := child.CombinedOutput()
	require.NoError(t, err, "%.3000s", out)
	peakMiB := uint64(child.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) >> 10
	t.Logf("peak %d MiB, cap %d MiB", peakMiB, capMiB)
	require.LessOrEqual(t, peakMiB, capMiB)
}

func newEngine(t *testing.T) *seawall.Engine {
	eng := seawall.New(nil)
	t.Cleanup(eng.Close)
	return eng
}

func succeed(context.Context) error { return nil }

// A site is a server on connections that buffer nothing, so a client that does not read stalls at once.
type site struct {
	t      *testing.T
	client *http.Client
}

func serve(t *testing.T, handler http.Handler) site {
	network, server := memnet.New(), &http.Server{Handler: handler}
	listener := network.Listen("admin:80")
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return site{t, &http.Client{Transport: &http.Transport{DialContext: network.Dial, DisableCompression: true}}}
}

// stall adds n clients that ask for a path, and never read the body.
func (s site) stall(path string, n int) {
	for range n {
		s.get(path)
	}
}

func (s site) get(path string) io.Reader {
	response, err := s.client.Get("http://admin" + path)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { response.Body.Close() })
	require.Equal(s.t, http.StatusOK, response.StatusCode, path)
	return response.Body
}

// count reads a whole answer, and counts its lines.
func (s site) lines(path string) (n int) {
	body, buffer := s.get(path), make([]byte, 64<<10)
	for {
		size, err := body.Read(buffer)
		if n += bytes.Count(buffer[:size], []byte("\n")); err != nil {
			require.ErrorIs(s.t, err, io.EOF)
			return n
		}
	}
}
