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
	"github.com/seawall-go/seawall/internal/inbound"
)

// An upload is a request's body. It stops the call's clock while it waits for the caller, and knows
// afterwards whether a failure was the caller's doing. A nil upload is never at fault.
type upload struct {
	body     io.ReadCloser
	declared int64 // its length, if positive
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
}

// watchUpload replaces req's body with an upload, which is closed when req's context ends. Over
// HTTP/1, nothing else would free a call that is waiting in Read.
func watchUpload(req *http.Request, call *seawall.Call) *upload {
	u := &upload{body: req.Body, declared: req.ContentLength, call: call, began: time.Now()}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.unwatch = context.AfterFunc(req.Context(), func() { u.close(req.Context().Err()) })
	req.Body = u
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	u.reading, u.since = true, time.Since(u.began)
	u.mu.Unlock()

	u.call.Pause()
	n, err := u.body.Read(p)
	u.call.Resume()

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
	again := u.closed
	u.closed = true
	u.unwatch()
	u.mu.Unlock()
	if again {
		return nil
	}
	if body, ok := u.body.(*inbound.Body); ok && errors.Is(ended, context.DeadlineExceeded) {
		body.Expire()
	} else if ok && ended != nil {
		body.Interrupt()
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
	return waited > elapsed/2 && (!u.complete || caller.Err() != nil)
}

// inMemory reports whether req's body is one that [http.NewRequest] made from bytes, and is of the
// declared length. That can neither stall nor break, and net/http sends it in fewer packets unwrapped.
func inMemory(req *http.Request) bool {
	wrapper := reflect.ValueOf(req.Body)
	if wrapper.Type() != reflect.TypeOf(io.NopCloser((*bytes.Reader)(nil))) {
		return false
	}
	switch reader := wrapper.Field(0).Interface(); reader.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return int64(reader.(interface{ Len() int }).Len()) == req.ContentLength
	default:
		return false
	}
}
