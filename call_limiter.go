package seawall

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/bulkhead"
	"github.com/seawall-go/seawall/stream"
)

// A limited is an attempt's slot under the adaptive limit, and what the limiter will be told when that is freed.
type limited struct {
	pass *bulkhead.Pass
	// An isolated function frees its slot when it returns, and its caller may be giving it an outcome just then.
	latency             atomic.Int64
	answered, delegated atomic.Bool
}

// setLimiter gives the command a way into an adaptive limit, if s needs one. engine.mu is held.
func (c *Command) setLimiter(s *settings) {
	if s.adaptive && c.route.Load() == nil {
		c.route.Store(cmp.Or(c.server, new(bulkhead.Limiter)).NewRoute(c.name, s.Role == Server))
	}
}

// shareLimiter makes a new command one of the routes of a server, which have one adaptive limit. engine.mu is held.
func (c *Command) shareLimiter(server *bulkhead.Limiter) {
	if c.server = server; c.route.Load() != nil {
		c.route.Store(server.NewRoute(c.name, true))
	}
}

// Adapts reports whether the [Adaptive] policy is in force. A server's adapter tells its own clients so: see [Call.Delegate].
func (c *Command) Adapts() bool { return c.settings.Load().adaptive }

// adaptiveLimit is the adaptive limit on concurrent calls, or 0 while there is none.
func (c *Command) adaptiveLimit(s *settings) int {
	if !s.adaptive {
		return 0
	}
	return c.route.Load().Limit()
}

// passLimiter takes a slot under the adaptive limit.
func (a *attempt) passLimiter(p *passes) error {
	if !a.settings.adaptive {
		return nil
	}
	route := a.cmd.route.Load()
	if !a.settings.oneLimit && route.Try(a.parent) { // with one limit, admit has tried
		return nil
	}
	request := a.request(0)
	request.NoDeadline = a.callerDue == 0 && (a.timeout() == Off || a.settings.Role == Server)
	pass, err := route.Enter(request)
	switch {
	case bulkhead.Refused(err):
		return &breaker.Refusal{Command: a.cmd.name, State: breaker.Closed}
	case err == nil:
		p.limited, p.waited = &limited{pass: pass}, p.waited || pass.Waited
		if a.slots |= limiterSlot; pass.Serving != nil {
			a.parent = pass.Serving
		}
	}
	return err
}

// note keeps what the attempt's outcome says of the latency. An error says nothing, and nor does a drill.
func (l *limited) note(r *stream.Record) {
	l.delegated.Store(r.Delegated && l.pass.Serving == nil)
	if r.Kind.Has(stream.Success|stream.BadRequest|stream.Timeout|stream.Canceled) && !r.Kind.Has(stream.Injected) {
		l.latency.Store(int64(r.Latency - r.Queued + min(r.Queued, l.pass.Lag))) // Queued, unless zero, includes the lag
		l.answered.Store(r.Kind.Has(stream.Success | stream.BadRequest))
	}
}

func (l *limited) release() {
	if l.delegated.Load() {
		l.pass.Delegate()
	}
	l.pass.Finish(time.Duration(l.latency.Load()), l.answered.Load())
}

// Delegate says, before Answer or End, that the answer is from a server with the [Adaptive] policy. That sheds load
// and opens circuits for itself, nearer to the cause. So a command with that policy counts the answer as usual, but
// takes neither its latency nor its error as a reason to refuse calls.
func (k *Call) Delegate() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.delegated = k.settings.adaptive && k.phase == running
}

// delegateLoss is for an attempt that was lost under Adaptive. If a request fails because one of its calls did, the
// circuit of that call's command is the one to open, and not the route's.
func (a *attempt) delegateLoss(r *stream.Record) {
	switch request := bulkhead.ServingOf(a.parent); {
	case request == nil:
	case a.settings.Role != Server:
		request.NoteLoss()
	case !r.Streamed:
		r.Delegated = request.JustLost()
	}
}
