package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// patience is how long any condition may take. It is long because the machine may be busy.
	patience = time.Minute
	poll     = 25 * time.Millisecond
)

// binary is the seawall command, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "seawall-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "seawall")
	build := exec.Command("go", "build", "-o", binary, "./cmd/seawall")
	build.Dir = ".."
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building seawall: %v\n%s", err, out))
	}
	defer closeChromium()
	m.Run()
}

// A process is a running program. It is stopped when its test ends, and its output is shown if that failed.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// startSeawall runs the seawall command.
func startSeawall(t testing.TB, args ...string) *process { return start(t, binary, args...) }

func start(t testing.TB, program string, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = p, p, time.Second
	require.NoError(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // stop reads the exit code
	}()
	t.Cleanup(func() {
		p.stop()
		if t.Failed() {
			t.Logf("%v wrote:\n%s", p.cmd, p.log())
		}
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// log is all that the process has written so far.
func (p *process) log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// await waits until the log matches a regular expression, and returns the match and its groups.
func (p *process) await(pattern string) (match []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	require.Eventually(p.t, func() bool {
		match = re.FindStringSubmatch(p.log())
		return match != nil
	}, patience, poll, "the log never matched %s", pattern)
	return match
}

// url waits until seawall serves the named site, such as "admin", and returns its URL with no final slash.
func (p *process) url(site string) string {
	p.t.Helper()
	return p.await(`msg=listening site=` + site + ` url=(\S+)\n`)[1]
}

// stop asks the process to end, and returns its exit code. That is -1 if it had to be killed.
func (p *process) stop() int {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

// kill ends the process with no warning, as a crash would.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
}

// freeAddress is for a program that cannot be given port 0, or that must come back on the same port.
func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// fetch returns the body of a 200 response. Its t may be an [assert.CollectT].
func fetch(t require.TestingT, url string) string {
	response, err := (&http.Client{Timeout: patience}).Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", url, body)
	return string(body)
}

// writeFile puts a file in a new temporary directory, and returns its path.
func writeFile(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
