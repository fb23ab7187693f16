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
	judged  error   // what its response's headers meant
	events  *events // nil unless it is an event stream
	sized   bool    // its length is declared, so it cannot rightly be quiet or be left

	closed, ended, failedEvent atomic.Bool
}

// attach makes b the body of a's response, which has been judged.
func (b *body) attach(a *attempt, judged error) {
	resp := a.resp
	b.ReadCloser, b.attempt, b.judged = resp.Body, a, judged
	if conn, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = &upgraded{conn, a.ctx.call}
		return
	}
	resp.Body, b.sized, b.events = b, resp.ContentLength > 0, newEvents(resp.Header)
}

func (b *body) Read(p []byte) (int, error) {
	var from time.Duration
	if b.sized {
		from = time.Since(b.attempt.exchange.transport.made) // which reads one clock, where Now reads two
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
	if err == io.EOF || b.closed.Load() { //nolint:errorlint // as io.Reader promises; Close may interrupt a Read
		return nil
	}
	caller, upload := b.attempt.exchange, b.attempt.upload
	due, bounded := caller.Deadline()
	left := caller.Err() != nil || bounded && time.Until(due) <= 0 // http.Client.Timeout can strike before the context does
	switch {
	case upload.broken():
		return seawall.BadRequest(err)
	case b.sized && left && time.Since(caller.transport.made)-from >= inbound.StallTime && !upload.unfinished():
		return errStalledBody
	case !b.sized && errors.Is(caller.Err(), context.Canceled):
		return nil // that is how a caller leaves a stream
	default:
		return err
	}
}

func (b *body) end(err error) {
	if b.ended.Load() {
		return
	}
	defer b.ended.Store(true)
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
