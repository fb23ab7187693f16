package seawall

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"reflect"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// The causes of what happens in Seawall's own hands.
const (
	causeOpen         = "circuit open"
	causeShed         = "load shed"
	causeTimeout      = "timed out"
	causeCallerLeft   = "caller left"
	causeCallerGaveUp = "no answer before the caller gave up"
	causeStalled      = "caller stopped sending"
	causeQueued       = "timed out in our own queue"
	causeStopped      = "our own process was stopped or starved"
	causePanic        = "panic"
)

// facts are what an error and those that it wraps say about themselves. Drivers' errors are known by their
// methods and texts, so that no driver is imported.
type facts struct {
	cause   string        // never holds text from the error that could be private
	typed   error         // the innermost error with a type of its own, whose name is the cause if there is no other
	wait    time.Duration // that it asks for before another try
	marked  bool          // by BadRequest
	local   bool          // our own process was the trouble
	broken  bool          // a connection failed, which outweighs what any joined error says
	answer  stream.Kind   // Success for "no such thing", and BadRequest for the refusal of one request
	refusal *breaker.Refusal
}

func (f *facts) inspect(err error) {
	if f.walk(err); f.cause == "" && err != nil {
		if f.cause = "error"; f.typed != nil {
			f.cause = strings.TrimPrefix(reflect.TypeOf(f.typed).String(), "*")
		}
	}
	if f.broken {
		f.local, f.answer = false, 0
	}
}

// The types of errors.New and fmt.Errorf, which most errors have.
var plainErrorType, wrappedErrorType = reflect.TypeOf(context.Canceled), reflect.TypeOf(fmt.Errorf("%w", context.Canceled))

func (f *facts) walk(err error) {
	for err != nil {
		switch reflect.TypeOf(err) {
		case plainErrorType:
			f.read(err.Error())
			return
		case wrappedErrorType:
		default:
			f.look(err)
		}
		switch wrapper := err.(type) { //nolint:errorlint // this is the walk that errors.As would repeat for each type
		case interface{ Unwrap() error }:
			err = wrapper.Unwrap()
		case interface{ Unwrap() []error }:
			for _, inner := range wrapper.Unwrap() {
				f.walk(inner)
			}
			return
		default:
			return
		}
	}
}

// name sets the cause, unless an outer error has.
func (f *facts) name(cause string) {
	if f.cause == "" {
		f.cause = cause
	}
}

//nolint:errorlint // walk unwraps
func (f *facts) look(err error) {
	switch e := err.(type) {
	case *badRequest:
		f.marked = true
	case *delayed:
		f.wait = e.wait
	case *permanent, *limitedError:
	case *net.OpError, *os.SyscallError, *url.Error:
		f.typed = err // what they wrap says more
	case *callError:
		if f.local = f.local || e.local; e.kind == ErrRejected || e.kind == ErrLimited {
			f.name(e.kind.Error())
		} else if e.kind == ErrTimeout {
			f.name(causeTimeout)
		}
	case *breaker.Refusal:
		_, cause := refusalKind(e)
		f.name(cause)
		f.refusal, f.local = e, f.local || e.State == breaker.Closed
	case syscall.Errno:
		f.name(e.Error())
		local := e == syscall.EMFILE || e == syscall.ENFILE || e == syscall.EADDRNOTAVAIL ||
			e == syscall.EADDRINUSE || e == syscall.ENOBUFS || e == syscall.ENOMEM
		f.local, f.broken = f.local || local, f.broken || !local
	case *net.DNSError:
		if f.readLocal(e.Err); e.IsNotFound {
			f.name("no such host")
		}
		f.name("DNS lookup failed")
	case interface{ SafeCause() string }:
		f.name(shorten(e.SafeCause()))
	case interface{ SQLState() string }:
		f.readSQLState(e.SQLState())
	case interface{ RedisError() }:
		f.readRedis(err.Error())
	case interface{ As(any) bool }:
		f.marked = f.marked || IsBadRequest(err)
	default:
		f.lookAtType(err)
	}
}

func (f *facts) lookAtType(err error) {
	t := reflect.TypeOf(err)
	name := t.String()
	switch timeout, ok := err.(interface{ Timeout() bool }); {
	case ok && timeout.Timeout():
		f.name(causeTimeout)
	case name == "*status.Error":
		f.readGRPC(err.Error())
	case name == "*mysql.MySQLError": // "Error 1062 (23000): Duplicate entry…"
		_, rest, _ := strings.Cut(err.Error(), " (")
		if state, _, _ := strings.Cut(rest, "): "); strings.Trim(state, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "" {
			f.readSQLState(state)
		}
	case t.Kind() == reflect.String:
		f.read(err.Error())
	}
	if !strings.HasPrefix(name, "*fmt.") && !strings.HasPrefix(name, "*errors.") {
		f.typed = err
	}
}

// read knows the errors that are nothing but a fixed text.
func (f *facts) read(text string) {
	switch text {
	case "sql: no rows in result set", "no rows in result set", "redis: nil", "redigo: nil returned",
		"mongo: no documents in result", "memcache: cache miss":
		f.answer = stream.Success
		f.name("not found")
	case "EOF", "unexpected EOF":
		f.broken = true
		f.name("connection closed early")
	case "context canceled", "driver: bad connection", "invalid connection", "conn closed", "sql: database is closed",
		"redis: connection pool timeout", "redis: client is closed", "http: server closed idle connection":
		f.name(text)
	default:
		f.readLocal(text)
	}
}

// readLocal finds our own lack of descriptors or ports in an error that kept only the text of its cause.
func (f *facts) readLocal(text string) {
	if !strings.Contains(text, "dial ") {
		return
	}
	for _, errno := range [...]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL} {
		if strings.HasSuffix(strings.TrimSuffix(text, `"`), errno.Error()) {
			f.local = true
			f.name(errno.Error())
		}
	}
}

func (f *facts) readSQLState(state string) {
	if len(state) != 5 {
		return
	}
	f.name("SQLSTATE " + shorten(state))
	switch state[:2] {
	case "21", "22", "23", "42", "P0": // cardinality, data, integrity, syntax or access, and RAISE
		f.answer = stream.BadRequest
	}
}

// readRedis reads a reply such as "WRONGTYPE Operation against…", which starts with its code in capitals.
func (f *facts) readRedis(text string) {
	f.read(text)
	code, _, _ := strings.Cut(text, " ")
	if text == "redis: transaction failed" || code == "WRONGTYPE" || code == "NOSCRIPT" || code == "BUSYGROUP" {
		f.answer = stream.BadRequest
	}
	if strings.TrimFunc(code, unicode.IsUpper) != "" {
		code = "error"
	}
	f.name(shorten("Redis " + code))
}

// readGRPC reads "rpc error: code = NotFound desc = …", as a status comes when there is no adapter.
func (f *facts) readGRPC(text string) {
	rest, ok := strings.CutPrefix(text, "rpc error: code = ")
	if !ok {
		return
	}
	if strings.HasPrefix(rest, "Unavailable desc = ") && strings.Contains(rest, "transport: Error while dialing") {
		f.readLocal(text)
	}
	code, _, _ := strings.Cut(rest, " ")
	f.name("gRPC " + shorten(code))
	switch code {
	case "InvalidArgument", "NotFound", "AlreadyExists", "PermissionDenied", "FailedPrecondition", "OutOfRange", "Unimplemented", "Unauthenticated":
		f.answer = stream.BadRequest
	}
}

// describe gives the user's description of err, or else the built-in one.
func (c *Command) describe(s *settings, err error, builtIn string) string {
	if s.Describe == nil {
		return builtIn
	}
	return c.askDescribe(s, err, builtIn)
}

func (c *Command) askDescribe(s *settings, err error, builtIn string) (cause string) {
	defer c.contain("Describe")
	cause = builtIn // also if it panics
	return cmp.Or(shorten(s.Describe(err)), builtIn)
}

// shorten makes text fit to be shown as a cause.
func shorten(text string) string {
	if len(text) > limit.CauseBytes {
		text = text[:limit.CauseBytes-len("…")] + "…" // a copy, which lets the rest go
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}
