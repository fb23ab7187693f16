// Package diagnose reads errors: what caused one, and whether it is the dependency's fault, the request's or our own.
package diagnose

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

// Timeout is the cause of every kind of timeout.
const Timeout = "timed out"

// Own is an error of Seawall's, which states its own facts.
type Own interface {
	error
	Facts() Facts
}

// Facts are what an error and those that it wraps say about themselves. Drivers' errors are known by their
// methods and texts, so that no driver is imported.
type Facts struct {
	Cause   string        // never holds text from the error that could be private
	typed   error         // the innermost error with a type of its own, whose name is the cause if there is no other
	Wait    time.Duration // that it asks for before another try
	Marked  bool          // by BadRequest
	Local   bool          // our own process was the trouble
	broken  bool          // a connection failed, which outweighs what any joined error says
	Answer  stream.Kind   // Success for "no such thing", and BadRequest for the refusal of one request
	Refusal *breaker.Refusal
}

// Read returns the facts about err, which may be nil.
func Read(err error) (f Facts) {
	if f.walk(err); f.Cause == "" && err != nil {
		if f.Cause = "error"; f.typed != nil {
			f.Cause = strings.TrimPrefix(reflect.TypeOf(f.typed).String(), "*")
		}
	}
	if f.broken {
		f.Local, f.Answer = false, 0
	}
	return f
}

// Refused is the outcome and the cause of an attempt that a breaker has refused.
func Refused(refusal *breaker.Refusal) (_ stream.Kind, cause string) {
	if refusal.State == breaker.Closed {
		return stream.ShortCircuited | stream.Shed, "load shed"
	}
	return stream.ShortCircuited, "circuit open"
}

// The types of errors.New and fmt.Errorf, which most errors have.
var plainErrorType, wrappedErrorType = reflect.TypeOf(context.Canceled), reflect.TypeOf(fmt.Errorf("%w", context.Canceled))

func (f *Facts) walk(err error) {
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
func (f *Facts) name(cause string) {
	if f.Cause == "" {
		f.Cause = cause
	}
}

//nolint:errorlint // walk unwraps
func (f *Facts) look(err error) {
	switch e := err.(type) {
	case Own:
		own := e.Facts()
		f.name(own.Cause)
		f.Marked, f.Local, f.Wait = f.Marked || own.Marked, f.Local || own.Local, cmp.Or(own.Wait, f.Wait)
	case *breaker.Refusal:
		_, cause := Refused(e)
		f.name(cause)
		f.Refusal, f.Local = e, f.Local || e.State == breaker.Closed
	case *net.OpError, *os.SyscallError, *url.Error:
		f.typed = err // what they wrap says more
	case syscall.Errno:
		f.name(e.Error())
		local := e == syscall.EMFILE || e == syscall.ENFILE || e == syscall.EADDRNOTAVAIL ||
			e == syscall.EADDRINUSE || e == syscall.ENOBUFS || e == syscall.ENOMEM
		f.Local, f.broken = f.Local || local, f.broken || !local
	case *net.DNSError:
		if f.readLocal(e.Err); e.IsNotFound {
			f.name("no such host")
		}
		f.name("DNS lookup failed")
	case interface{ SafeCause() string }:
		f.name(Shorten(e.SafeCause()))
	case interface{ SQLState() string }:
		f.readSQLState(e.SQLState())
	case interface{ RedisError() }:
		f.readRedis(err.Error())
	case interface{ As(any) bool }:
		var own Own
		if e.As(&own) {
			f.look(own)
		}
	default:
		f.lookAtType(err)
	}
}

func (f *Facts) lookAtType(err error) {
	t := reflect.TypeOf(err)
	name := t.String()
	switch timeout, ok := err.(interface{ Timeout() bool }); {
	case ok && timeout.Timeout():
		f.name(Timeout)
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
func (f *Facts) read(text string) {
	switch text {
	case "sql: no rows in result set", "no rows in result set", "redis: nil", "redigo: nil returned",
		"mongo: no documents in result", "memcache: cache miss":
		f.Answer = stream.Success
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
func (f *Facts) readLocal(text string) {
	if !strings.Contains(text, "dial ") {
		return
	}
	for _, errno := range [...]syscall.Errno{syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL} {
		if strings.HasSuffix(strings.TrimSuffix(text, `"`), errno.Error()) {
			f.Local = true
			f.name(errno.Error())
		}
	}
}

func (f *Facts) readSQLState(state string) {
	if len(state) != 5 {
		return
	}
	f.name("SQLSTATE " + Shorten(state))
	switch state[:2] {
	case "21", "22", "23", "42", "P0": // cardinality, data, integrity, syntax or access, and RAISE
		f.Answer = stream.BadRequest
	}
}

// readRedis reads a reply such as "WRONGTYPE Operation against…", which starts with its code in capitals.
func (f *Facts) readRedis(text string) {
	f.read(text)
	code, _, _ := strings.Cut(text, " ")
	if text == "redis: transaction failed" || code == "WRONGTYPE" || code == "NOSCRIPT" || code == "BUSYGROUP" {
		f.Answer = stream.BadRequest
	}
	if strings.TrimFunc(code, unicode.IsUpper) != "" {
		code = "error"
	}
	f.name(Shorten("Redis " + code))
}

// readGRPC reads "rpc error: code = NotFound desc = …", as a status comes when there is no adapter.
func (f *Facts) readGRPC(text string) {
	rest, ok := strings.CutPrefix(text, "rpc error: code = ")
	if !ok {
		return
	}
	if strings.HasPrefix(rest, "Unavailable desc = ") && strings.Contains(rest, "transport: Error while dialing") {
		f.readLocal(text)
	}
	code, _, _ := strings.Cut(rest, " ")
	f.name("gRPC " + Shorten(code))
	switch code {
	case "InvalidArgument", "NotFound", "AlreadyExists", "PermissionDenied", "FailedPrecondition", "OutOfRange", "Unimplemented", "Unauthenticated":
		f.Answer = stream.BadRequest
	}
}

// Shorten makes text fit to be shown as a cause.
func Shorten(text string) string {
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
