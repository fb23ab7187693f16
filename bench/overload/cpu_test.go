package overload

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

// guardVariable makes the test binary a server, under the guard that it names.
const guardVariable = "OVERLOAD_GUARD"

// cpuWork is how long a request keeps the server's one processor.
const cpuWork = 5 * time.Millisecond

// TestCPU is on real sockets and real time. The requests queue in Go's scheduler, before any handler sees them.
func TestCPU(t *testing.T) {
	if name := os.Getenv(guardVariable); name != "" {
		serveCPU(t, guards[slices.IndexFunc(guards, func(g guard) bool { return g.name == name })])
		return
	}
	if testing.Short() {
		t.Skip("it needs two idle cores")
	}
	measure.Header("guard", "important served", "their median latency", "capacity used in time")
	for _, g := range guards {
		server := exec.Command(os.Args[0], "-test.run=^TestCPU$")
		server.Env = append(os.Environ(), guardVariable+"="+g.name, "GOMAXPROCS=1")
		input, output := measure.Must(server.StdinPipe()), bufio.NewScanner(measure.Must(server.StdoutPipe()))
		server.Stderr = os.Stderr
		require.NoError(t, server.Start())
		require.True(t, output.Scan())

		s, client := new(score), &http.Transport{MaxIdleConnsPerHost: 1000}
		load{priorities, 1 / cpuWork.Seconds(), 4, 2 * time.Second, 8 * time.Second}.offer(new(sync.WaitGroup), s, 0, client, output.Text())
		measure.Row(g.name, percent(s.favored()), fmt.Sprintf("%.1fx", s.slowdown()), percent(s.used()))
		_, _, _ = input.Close(), server.Process.Kill(), server.Wait()
	}
}

// serveCPU prints its URL, and serves until its input ends.
func serveCPU(t *testing.T, g guard) {
	hash := func(rounds float64) {
		var sum [sha256.Size]byte
		for range int(rounds) {
			sum = sha256.Sum256(sum[:])
		}
	}
	const sample = 1_000_000
	before := measure.CPU()
	hash(sample)
	rounds := sample * float64(cpuWork) / float64(measure.CPU()-before)

	server := httptest.NewServer(g.wrap(t, routes(func(luck float64) { hash(rounds * luck) })))
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
