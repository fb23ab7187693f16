package shop_test

import (
	"context"
	"database/sql"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
)

const (
	// patience is how long any condition may take. It is long because the machine may be busy.
	patience = time.Minute
	poll     = 25 * time.Millisecond

	nobody = 65534 // PostgreSQL refuses to run as root
)

func TestMain(m *testing.M) {
	logging.Disable()
	m.Run()
}

// A server is a database that keeps its files and its port when it is killed and started again.
type server struct {
	t       *testing.T
	dir     string
	address string
	args    []string
	ping    func(context.Context) error

	process *os.Process
	exited  chan struct{}
}

func newServer(t *testing.T) (s *server, port string) {
	dir, err := os.MkdirTemp("", "seawall-shop") //nolint:usetesting // only this user can reach t.TempDir
	require.NoError(t, err)
	if os.Geteuid() == 0 {
		require.NoError(t, os.Chown(dir, nobody, nobody))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	s = &server{t: t, dir: dir, address: listener.Addr().String()}
	t.Cleanup(func() {
		s.shutDown()
		if log, err := os.ReadFile(filepath.Join(dir, "log")); err == nil && t.Failed() {
			t.Logf("%v wrote:\n%s", s.args, log[max(len(log)-2000, 0):])
		}
		os.RemoveAll(dir)
	})
	return s, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func startPostgres(t *testing.T) *server {
	s, port := newServer(t)
	bin := ""
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin"); len(found) > 0 {
		bin = found[len(found)-1] // Debian keeps the server off the PATH
	}
	out, err := s.command(filepath.Join(bin, "initdb"), "-D", "data", "-U", "shop", "-A", "trust", "--no-sync", "--no-locale").CombinedOutput()
	require.NoError(t, err, "%s", out)
	s.args = []string{filepath.Join(bin, "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "fsync=off"}
	s.ping = func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, s.url())
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}
	s.start()
	return s
}

func startRedis(t *testing.T) *server {
	s, port := newServer(t)
	s.args = []string{"redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""}
	s.ping = func(ctx context.Context) error {
		client := redis.NewClient(&redis.Options{Addr: s.address})
		defer client.Close()
		return client.Ping(ctx).Err()
	}
	s.start()
	return s
}

func (s *server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// start returns once the server answers. After a crash, PostgreSQL refuses to start until its old
// processes have gone, so it may take several tries.
func (s *server) start() {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	require.NoError(s.t, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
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
		time.Sleep(poll)
	}
}

func (s *server) running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return s.process != nil
	}
}

// signal reaches the server and its children, which PostgreSQL puts in process groups of their own.
func (s *server) signal(signal syscall.Signal) {
	_ = s.process.Signal(syscall.SIGSTOP) // so that it starts no more of them
	children, _ := exec.Command("pgrep", "-P", strconv.Itoa(s.process.Pid)).Output()
	for child := range strings.FieldsSeq(string(children)) {
		pid, err := strconv.Atoi(child)
		require.NoError(s.t, err)
		_ = syscall.Kill(pid, signal)
	}
	_ = s.process.Signal(signal)
}

func (s *server) freeze() { s.signal(syscall.SIGSTOP) }
func (s *server) thaw()   { s.signal(syscall.SIGCONT) }

func (s *server) kill() {
	s.signal(syscall.SIGKILL)
	<-s.exited
}

// shutDown lets the server free its shared memory.
func (s *server) shutDown() {
	if s.running() {
		s.thaw()
		_ = s.process.Signal(syscall.SIGINT)
		<-s.exited
	}
}

func (s *server) url() string { return "postgres://shop@" + s.address + "/postgres?sslmode=disable" }

func (s *server) pool() *pgxpool.Pool {
	pool, err := pgxpool.New(context.Background(), s.url())
	require.NoError(s.t, err)
	s.t.Cleanup(pool.Close)
	return pool
}

func (s *server) db(driver string) *sql.DB {
	db, err := sql.Open(driver, s.url())
	require.NoError(s.t, err)
	db.SetMaxOpenConns(20)
	s.t.Cleanup(func() { db.Close() })
	return db
}

func (s *server) redis(heedContext bool) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.address, ContextTimeoutEnabled: heedContext})
	s.t.Cleanup(func() { client.Close() })
	return client
}
