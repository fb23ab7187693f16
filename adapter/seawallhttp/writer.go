package seawallhttp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/internal/deadline"
	"github.com/seawall-go/seawall/internal/inbound"
)

var errPanicked = errors.New("the handler panicked")

// A responseWriter ends its call when the handler starts to answer.
type responseWriter struct {
	http.ResponseWriter
	evicting bulkhead.Evicting // under parent, and kept here to save an allocation
	parent   context.Context
	call     *seawall.Call
	lease    deadline.Lease
	body     *inbound.Body
	upload   *upload
	answered bool
	awaited  bool // the handler has returned, and its router is about to answer for it
	refused  bool // the middleware has answered for the handler, so the router's answer is dropped
}

// answer ends the call with a status, unless it has ended, and frees the handler from the timeout.
func (w *responseWriter) answer(code int) {
	if w.answered {
		return
	}
	w.lease.Commit()
	switch {
	case code < http.StatusBadRequest:
		_ = w.end(nil)
	case code < http.StatusInternalServerError, unsupported(code):
		_ = w.end(seawall.BadRequest(&StatusError{code}))
	default:
		_ = w.end(&StatusError{code})
	}
	w.body.Keep()
}

func (w *responseWriter) end(err error) error {
	w.answered = true
	if err != nil && w.upload.toBlame(w.call.Context(), w.parent) {
		err = seawall.BadRequest(err)
	}
	return w.call.End(err)
}

// finish follows a handler that has returned. It fails if that gave up in silence, for which net/http
// would send 200.
func (w *responseWriter) finish() error {
	if gin, ok := w.ResponseWriter.(ginWriter); ok && (gin.Written() || gin.Status() != http.StatusOK) {
		w.answer(gin.Status()) // gin's handlers can write to it directly
	}
	if w.answered {
		return nil
	}
	err := w.call.Context().Err()
	if err == nil && echoResponseIn(w.ResponseWriter) != nil {
		w.awaitEcho()
		return nil
	}
	return w.end(err)
}

// close follows every handler, also one that panicked.
func (w *responseWriter) close() {
	if !w.answered && !w.awaited {
		_ = w.end(errPanicked)
	}
	if w.upload != nil {
		w.body.Keep()
		w.upload.Close()
	}
	if !w.awaited {
		w.lease.Release()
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

func (w *responseWriter) Write(p []byte) (int, error) {
	if w.refused {
		return len(p), nil
	}
	w.answer(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

func (w *responseWriter) WriteString(s string) (int, error) {
	w.answer(http.StatusOK)
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps the server's use of sendfile.
func (w *responseWriter) ReadFrom(r io.Reader) (int64, error) {
	if !w.answered {
		// Until r yields something the handler has not answered, and may yet send an error.
		return io.Copy(struct{ io.Writer }{w}, r)
	}
	return io.Copy(w.ResponseWriter, r)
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
