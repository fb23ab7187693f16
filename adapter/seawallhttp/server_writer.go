package seawallhttp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
)

// routerPatience is how long a call stays open for a router's error handler, if its request lasts that long.
const routerPatience = time.Second

var (
	errPanicked  error = cause("panic")
	errShortBody error = cause("body shorter than declared")
)

// A responseWriter tells its call when the handler starts to answer, and how that answer ends.
type responseWriter struct {
	http.ResponseWriter
	evicting bulkhead.Evicting // under parent, and kept here to save an allocation
	parent   context.Context
	request  *hop.Request
	command  *seawall.Command
	call     *seawall.Call
	body     *inbound.Body
	upload   *upload

	owed   int64 // bytes of a declared length that have not been written
	events *events

	head         bool // the answer has no body, whatever its length
	answered     bool
	clientLeft   bool // a write has failed
	routerFailed bool // the handler has given its router an error, which that will answer after the middleware
	returned     bool // the handler has
	awaited      bool // and the call is open for the router's answer
	refused      bool // the middleware has answered for the handler, so the router's answer is dropped
}

// answer gives the call a status, unless it has one, and frees the handler from the timeout.
func (w *responseWriter) answer(code int) {
	if w.answered {
		return
	}
	w.answered = true
	w.request.Answer()
	err := w.judge(code)
	if w.returned || code == http.StatusNoContent || code == http.StatusNotModified {
		w.head = true
	}
	if err == nil && !w.head {
		if length := hop.First(w.Header()["Content-Length"]); length != "" {
			w.owed, _ = strconv.ParseInt(length, 10, 64) // net/http drops one that is not a number
		}
		w.events = newEvents(w.Header())
	}
	if w.returned {
		_ = w.call.End(err)
	} else {
		_ = w.call.Answer(err)
	}
	w.body.Keep()
}

// judge is what the handler's status means to its command.
func (w *responseWriter) judge(code int) error {
	if code < http.StatusBadRequest {
		return nil
	}
	err := &StatusError{code}
	if Failing(code) {
		inbound.NoteFailure(w.Header(), w.request)
	}
	switch {
	case Failing(code) && w.Header()[hop.Shed] != nil:
		return hop.AsShed(w.command.Name(), err)
	case code < http.StatusInternalServerError, unsupported(code):
		return seawall.BadRequest(err)
	default:
		return w.blameUpload(err)
	}
}

func (w *responseWriter) blameUpload(err error) error {
	if err != nil && w.upload.toBlame(w.call.Context(), w.parent) {
		return seawall.BadRequest(err)
	}
	return err
}

// wrote takes note of a write to the client.
func (w *responseWriter) wrote(n int64, err error) {
	w.owed -= n
	w.clientLeft = w.clientLeft || err != nil
}

// finish follows a handler that has returned. It fails if that gave up in silence, for which net/http
// would send 200.
func (w *responseWriter) finish() error {
	if gin, ok := w.ResponseWriter.(ginWriter); ok && (gin.Written() || gin.Status() != http.StatusOK) && !w.answered {
		w.head = true // gin's handlers can write to it directly, so the bytes are not known
		w.answer(gin.Status())
	}
	w.returned = true
	err := w.call.Context().Err()
	switch {
	case w.events.failed():
		_ = w.call.End(seawall.Permanent(errErrorEvent))
	case w.owed > 0 && !w.clientLeft:
		_ = w.call.End(errShortBody)
	case w.answered:
		_ = w.call.End(nil)
	case err == nil && w.routerFailed:
		w.awaitRouter()
	default:
		w.answered = true
		return w.call.End(w.blameUpload(err))
	}
	return nil
}

// awaitRouter leaves the call open for the status that the router will write. If none comes, it is 200.
func (w *responseWriter) awaitRouter() {
	w.awaited = true
	ctx, cancel := context.WithTimeout(w.evicting.Context, routerPatience)
	context.AfterFunc(ctx, func() {
		cancel()
		_ = w.call.End(nil)
		w.request.Close()
	})
}

// close follows every handler, also one that panicked.
func (w *responseWriter) close() {
	if !w.returned {
		// httputil.ReverseProxy panics when its client leaves, which is how a client ends a stream.
		if left := w.clientLeft || errors.Is(w.parent.Err(), context.Canceled); w.answered && left {
			_ = w.call.End(nil)
		} else {
			_ = w.call.End(w.blameUpload(errPanicked))
		}
	}
	if w.upload != nil {
		w.body.Keep()
		w.upload.Close()
	}
	if !w.awaited {
		w.request.Close()
	}
}

func (w *responseWriter) WriteHeader(code int) {
	if w.refused {
		return
	}
	if code >= http.StatusOK || code == http.StatusSwitchingProtocols {
		w.answer(code)
	}
	w.ResponseWriter.WriteHeader(code)
}

func (w *responseWriter) Write(p []byte) (int, error) { return w.write(http.StatusOK, p) }

// write is Write, for a response that has that status unless it has begun.
func (w *responseWriter) write(code int, p []byte) (int, error) {
	if w.refused {
		return len(p), nil
	}
	if w.answer(code); w.events != nil {
		w.events.scan(p)
	}
	n, err := w.ResponseWriter.Write(p)
	w.wrote(int64(n), err)
	return n, err
}

// ReadFrom keeps the server's use of sendfile.
func (w *responseWriter) ReadFrom(r io.Reader) (int64, error) {
	if !w.answered || w.events != nil || w.refused {
		// Until r yields something the handler has not answered, and may yet send an error.
		return io.Copy(struct{ io.Writer }{w}, r)
	}
	n, err := io.Copy(w.ResponseWriter, r)
	w.wrote(n, nil) // the error may be r's, and a client that has left also shows in the context
	return n, err
}

func (w *responseWriter) Flush() { _ = w.FlushError() }

func (w *responseWriter) FlushError() error {
	w.answer(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.answer(http.StatusSwitchingProtocols)
		w.owed = 0
	}
	return conn, buffer, err
}

// CloseNotify is deprecated in net/http, but some routers assume that every writer has it.
func (w *responseWriter) CloseNotify() <-chan bool {
	gone := make(chan bool, 1)
	context.AfterFunc(w.parent, func() { gone <- true })
	return gone
}

// Unwrap is for [http.ResponseController].
func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
