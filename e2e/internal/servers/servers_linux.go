package servers

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// Patience is how long any condition may take. It is long because the machine may be busy.
	Patience = time.Minute
	// Poll is how often to look at one.
	Poll = 25 * time.Millisecond

	nobody = 65534 // PostgreSQL refuses to run as root
)

// A Server is a database that keeps its files and its port when it is killed and started again.
type Server struct {
	Address string
	// Driver and DSN open an SQL server.
	Driver, DSN string

	t    *testing.T
	dir  string
	args []string
	stop syscall.Signal
	ping func(context.Context) error

	process *os.Process
	exited  chan struct{}
}

func newServer(t *testing.T) (s *Server, port string) {
	dir, err := os.MkdirTemp("", "seawall-server") //nolint:usetesting // only this user can reach t.TempDir
	require.NoError(t, err)
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(dir, nobody, nobody))
	}
	port = FreePort(t)
	s = &Server{t: t, dir: dir, stop: syscall.SIGTERM, Address: "127.0.0.1:" + port}
	t.Cleanup(func() {
		s.shutDown()
		if log, err := os.ReadFile(filepath.Join(dir, "log")); err == nil && t.Failed() {
			t.Logf("%v wrote:\n%s", s.args, log[max(len(log)-2000, 0):])
		}
		os.RemoveAll(dir)
	})
	return s, port
}

// FreePort returns a port of 127.0.0.1 that nothing listens on.
func FreePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Start returns once the server answers. After a crash, PostgreSQL refuses to start until its old
// processes have gone, so it may take several tries.
func (s *Server) Start() {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	require.NoError(s.t, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for !s.running() || s.ping(ctx) != nil {
		require.NoError(s.t, ctx.Err())
		if !s.running() {
			cmd, exited := s.command(s.args...), make(chan struct{})
			cmd.Stdout, cmd.Stderr = log, log
			require.NoError(s.t, cmd.Start())
			s.process, s.exited = cmd.Process, exited
			go func() {
				_ = cmd.Wait()
				close(exited)
			}()
		}
		time.Sleep(Poll)
	}
}

func (s *Server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// signal reaches the server and its children, which PostgreSQL puts in process groups of their own.
func (s *Server) signal(signal syscall.Signal) {
	_ = s.process.Signal(syscall.SIGSTOP) // so that it starts no more of them
	children, _ := exec.Command("pgrep", "-P", strconv.Itoa(s.process.Pid)).Output()
	for child := range strings.FieldsSeq(string(children)) {
		pid, err := strconv.Atoi(child)
		require.NoError(s.t, err)
		_ = syscall.Kill(pid, signal)
	}
	_ = s.process.Signal(signal)
}

// Freeze stops the server, which still accepts connections.
func (s *Server) Freeze() { s.signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { s.signal(syscall.SIGCONT) }

// Kill ends the server as a crash does.
func (s *Server) Kill() {
	s.signal(syscall.SIGKILL)
	<-s.exited
}

// shutDown lets the server free its shared memory.
func (s *Server) shutDown() {
	if s.running() {
		s.Thaw()
		_ = s.process.Signal(s.stop)
		<-s.exited
	}
}
