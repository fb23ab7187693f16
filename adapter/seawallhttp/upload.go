package seawallhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/internal/outbound"
)

// slowUpload is the least wait for which a server might cut an upload off. Any read takes a moment.
const slowUpload = 100 * time.Millisecond

// An upload is a request's body. It stops the call's clock while it waits for the caller, and knows
// afterwards whether a failure was the caller's doing. A nil upload is never at fault.
type upload struct {
	outgoing bool // it is a client's, and not one that a handler reads

	body     io.ReadCloser
	source   io.ReadCloser  // the request's own body, which body may wrap
	stream   *outbound.Body // nil unless body is one of its readers
	declared int64          // its length, if positive
	call     *seawall.Call
	began    time.Time

	mu       sync.Mutex
	sent     int64
	waited   time.Duration // in reads that have returned
	since    time.Duration // when the present read began, counted from began
	reading  bool
	complete bool
	failed   bool
	closed   bool
	unwatch  func() bool
	quiet    *time.Timer // see answerWhenQuiet
}

// watchUpload replaces req's body with an upload.
func watchUpload(req *http.Request, call *seawall.Call) *upload {
	u := newUpload(req, req.Body, call, nil)
	req.Body = u
	return u
}

// newUpload returns an upload of body for req. It is closed when the call's context ends, since over HTTP/1
// nothing else would free a call that is waiting in Read.
func newUpload(req *http.Request, body io.ReadCloser, call *seawall.Call, stream *outbound.Body) *upload {
	u := &upload{body: body, source: req.Body, stream: stream, declared: req.ContentLength, call: call, began: time.Now()}
	u.mu.Lock()
	defer u.mu.Unlock()
	ctx := call.Context()
	u.unwatch = context.AfterFunc(ctx, func() { u.close(ctx.Err()) })
	return u
}

// quietStream is how long an RPC may keep its side open with no answer before it is taken for a stream.
const quietStream = time.Second

// isRPCStream reports whether req may be one side of a gRPC or Connect stream.
func isRPCStream(req *http.Request) bool {
	kind := hop.First(req.Header["Content-Type"])
	return req.ContentLength <= 0 && (strings.HasPrefix(kind, "application/grpc") || strings.HasPrefix(kind, "application/connect+"))
}

// answerWhenQuiet counts the answer as begun once the caller has kept the upload open for a moment, and has
// nothing to send. A stream's server sends no headers until its first message, which may rightly take hours.
func (u *upload) answerWhenQuiet() {
	wait := halfTheTime(u.call, quietStream)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.quiet = time.AfterFunc(wait, func() {
		u.mu.Lock()
		reading := u.reading
		if !reading && !u.complete && !u.closed {
			u.quiet.Reset(wait)
		}
		u.mu.Unlock()
		if reading {
			_ = u.call.Answer(nil)
		}
	})
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	u.reading, u.since = true, time.Since(u.began)
	u.mu.Unlock()

	u.call.Pause()
	n, err := u.body.Read(p)
	// A caller that has left in the middle of its upload was not waiting for an answer, so the call ends paused.
	if left := u.outgoing && err != nil && !errors.Is(err, io.EOF) && errors.Is(u.call.Context().Err(), context.Canceled); !left {
		u.call.Resume()
	}

	u.mu.Lock()
	defer u.mu.Unlock()
	u.reading = false
	u.waited += time.Since(u.began) - u.since
	u.sent += int64(n)
	switch {
	case u.closed: // by us, so an error says nothing of the caller
	case err != nil && err != io.EOF, u.declared > 0 && (u.sent > u.declared || err != nil && u.sent < u.declared):
		u.failed = true
	case err != nil, u.declared > 0 && u.sent == u.declared:
		u.complete = true
	}
	return n, err
}

func (u *upload) Close() error { return u.close(nil) }

// close takes the error of the request's context, if that is the reason.
func (u *upload) close(ended error) error {
	u.mu.Lock()
	again, reading := u.closed, u.reading
	if u.quiet != nil {
		u.quiet.Stop()
	}
	u.closed = true
	u.unwatch()
	u.mu.Unlock()
	if again {
		return nil
	}
	if source, ok := u.source.(*inbound.Body); ok && ended != nil {
		wanted := u.stream != nil && u.stream.CanOpen() // by a retry
		if errors.Is(ended, context.DeadlineExceeded) && (reading || !wanted) {
			source.Expire()
		} else if !wanted {
			source.Interrupt()
		}
	}
	return u.body.Close()
}

// broken reports whether the body gave an error, or was not of its declared length.
func (u *upload) broken() bool {
	if u == nil {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.failed
}

// unfinished reports whether some of the body has yet to be read.
func (u *upload) unfinished() bool {
	if u == nil {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return !u.complete
}

// toBlame reports whether the upload explains why a call has failed: it broke, or it took most of the
// time, and was then cut off or left too little of the caller's deadline. ctx is the call's context.
func (u *upload) toBlame(ctx, caller context.Context) bool {
	if u == nil {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.failed || ctx.Err() != nil && caller.Err() == nil {
		return u.failed // the command's own timeout has already left out the waiting
	}
	elapsed, waited := time.Since(u.began), u.waited
	if u.reading {
		waited += elapsed - u.since
	}
	return waited > elapsed/2 && (!u.complete && waited >= slowUpload || caller.Err() != nil)
}

// inMemory reports whether body is one that [http.NewRequest] made from bytes, and is of the
// declared length. That can neither stall nor break, and net/http sends it in fewer packets unwrapped.
func inMemory(body io.ReadCloser, declared int64) bool {
	wrapper := reflect.ValueOf(body)
	if wrapper.Type() != reflect.TypeOf(io.NopCloser((*bytes.Reader)(nil))) {
		return false
	}
	switch reader := wrapper.Field(0).Interface(); reader.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return int64(reader.(interface{ Len() int }).Len()) == declared
	default:
		return false
	}
}
