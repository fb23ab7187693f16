package seawallhttp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/inbound"
)

// A discarded response is read to its end, which saves its connection, if that takes no more than this.
const (
	drainBytes = 16 << 10
	drainTime  = 10 * time.Millisecond
)

// errStalledBody ends the call of a body that was given up on after a long silence.
var errStalledBody = errors.Join(cause("stalled body"), seawall.ErrTimeout)

func hasBody(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

// A body is a response's body, whose end is the end of its call. It implements [inbound.Answer].
type body struct {
	io.ReadCloser
	attempt *attempt
	judged  error     // what its response's headers meant
	events  *events   // nil unless it is an event stream
	began   time.Time // zero unless its length is declared, so that it cannot rightly be quiet or be left

	closed, failedEvent atomic.Bool
}

// attach makes b the body of a's response, which has been judged.
func (b *body) attach(a *attempt, judged error) {
	resp := a.resp
	b.ReadCloser, b.attempt, b.judged = resp.Body, a, judged
	if conn, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = &upgraded{conn, a.ctx.call}
		return
	}
	if resp.Body = b; resp.ContentLength <= 0 {
		b.events = newEvents(resp.Header)
	} else if a.exchange.Done() != nil {
		b.began = time.Now()
	}
}

func (b *body) Read(p []byte) (int, error) {
	var from time.Duration
	if !b.began.IsZero() {
		from = time.Since(b.began)
	}
	n, err := b.ReadCloser.Read(p)
	if b.events != nil {
		b.events.scan(p[:n])
		b.failedEvent.Store(b.events.failed())
	}
	if err != nil {
		b.end(b.judge(err, from))
	}
	return n, err
}

// judge is what it means to the call that a read, which began at from, has returned err.
func (b *body) judge(err error, from time.Duration) error {
	caller, upload := b.attempt.exchange, b.attempt.upload
	sized := !b.began.IsZero()
	due, bounded := caller.Deadline()
	left := caller.Err() != nil || bounded && time.Until(due) <= 0 // http.Client.Timeout can strike before the context does
	switch {
	case err == io.EOF, b.closed.Load(): //nolint:errorlint // as io.Reader promises; Close may interrupt a Read
		return nil
	case upload.broken():
		return seawall.BadRequest(err)
	case sized && left && time.Since(b.began)-from >= inbound.StallTime && !upload.unfinished():
		return errStalledBody
	case !sized && errors.Is(caller.Err(), context.Canceled):
		return nil // that is how a caller leaves a stream
	default:
		return err
	}
}

func (b *body) end(err error) {
	if b.failedEvent.Load() {
		err = seawall.Permanent(errErrorEvent)
	}
	b.attempt.trip.End()
	_ = b.attempt.ctx.call.End(cmp.Or(b.judged, err)) // the first matters only if the answer had counted as begun
}

func (b *body) GiveUp() {
	if !b.attempt.upload.unfinished() { // or else the server may be waiting for the caller
		b.end(errStalledBody)
	}
}

func (b *body) Close() error {
	b.closed.Store(true)
	defer b.end(nil)
	return b.ReadCloser.Close()
}

// An upgraded connection is an open stream until it is closed. Only its own protocol could tell a break from an end.
type upgraded struct {
	io.ReadWriteCloser
	call *seawall.Call
}

func (u *upgraded) Close() error {
	_ = u.call.End(nil)
	return u.ReadWriteCloser.Close()
}

func (u *upgraded) CloseWrite() error {
	if conn, ok := u.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}

// discard disposes of a response that the caller will not get.
func discard(a *attempt) {
	resp := a.resp
	if !hasBody(resp.Body) {
		return
	}
	if resp.ProtoMajor == 1 && resp.ContentLength <= drainBytes {
		giveUp := time.AfterFunc(drainTime, func() { resp.Body.Close() })
		_, _ = io.CopyN(io.Discard, resp.Body, drainBytes+1)
		if !giveUp.Stop() {
			return
		}
	}
	resp.Body.Close()
}
