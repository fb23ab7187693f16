package outbound

import (
	"context"
	"net"
	"reflect"
	"sync/atomic"
	"time"
)

// A cancellation and an answer wait for each other for this many steps at most. One long wait could be used
// up at once by a pause of our own process.
const handoverSteps, handoverStep = 100, time.Millisecond

// A handover keeps a request's cancellation from harming another on the same HTTP/1 connection.
//
// After an answer with no body, net/http gives the connection to the next request before it returns the
// answer. If either request is canceled in between, as a hedge's loser often is, that closes the connection and
// fails the other. So whichever of a request's answer and its cancellation comes second waits until RoundTrip
// has returned, and a cancellation also waits for the answer before it on its connection.
type handover struct {
	delayed context.Context // ends after the caller's, and has none of its values
	cancel  context.CancelCauseFunc
	unlink  func() bool
	begun   atomic.Bool // the answer has, or the cancellation
}

// link makes the delayed context.
func (t *progress) link(caller context.Context) {
	t.delayed, t.cancel = context.WithCancelCause(context.Background())
	t.unlink = context.AfterFunc(caller, func() {
		t.awaitTurn()
		t.awaitPrevious()
		t.cancel(context.Cause(caller))
	})
	if caller.Err() != nil {
		t.cancel(context.Cause(caller))
	}
}

func (t *progress) awaitTurn() {
	if t.begun.Swap(true) {
		await(t.returned.Load)
	}
}

// awaitPrevious waits until no other request is being given its answer from t's connection.
func (t *progress) awaitPrevious() {
	t.mu.Lock()
	conn, s := t.last.conn, t.sender
	t.mu.Unlock()
	if conn == nil || !reflect.ValueOf(conn).Comparable() { // a user's dialer can return any type
		return
	}
	await(func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for other, theirs := range s.answering {
			if other != t && theirs == conn {
				return false
			}
		}
		return true
	})
}

func await(done func() bool) {
	for step := 0; step < handoverSteps && !done(); step++ {
		time.Sleep(handoverStep)
	}
}

// setAnswering notes the HTTP/1 connection on which t's answer has begun, or with nil that it has been returned.
func (s *Sender) setAnswering(t *progress, conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case conn == nil:
		delete(s.answering, t)
	case s.answering == nil:
		s.answering = map[*progress]net.Conn{t: conn}
	default:
		s.answering[t] = conn
	}
}
