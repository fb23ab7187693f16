// Package hop is what two services that both use Seawall tell each other, in HTTP headers or gRPC metadata.
package hop

import (
	"context"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/label"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// The headers of a request.
const (
	Priority = "Seawall-Priority"
	Tenant   = "Seawall-Tenant"  // percent-encoded, where it is not printable ASCII
	Timeout  = "Seawall-Timeout" // the milliseconds that the caller will wait for the answer to begin
)

// The headers of a response.
const (
	Adaptive = "Seawall-Adaptive" // the server sheds load and opens circuits for itself, so its client need not
	Shed     = "Seawall-Shed"     // the request was refused on purpose, to limit load
	Retried  = "Seawall-Retried"  // what failed has had its retries, so more would only multiply them
)

// Headers are the values of a request's headers. Each is empty if it is not sent.
type Headers struct{ Priority, Tenant, Timeout string }

// Read finds the headers among those of an HTTP request.
func Read(h map[string][]string) Headers {
	if len(h) == 0 {
		return Headers{}
	}
	return Headers{Priority: First(h[Priority]), Tenant: First(h[Tenant]), Timeout: First(h[Timeout])}
}

// First is the first of a header's values, or "". Unlike Header.Get, it spends no time on the name's case.
func First(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}

// Outgoing returns the headers for a call under ctx that ends at due, which may be zero.
func Outgoing(ctx context.Context, due time.Time) (h Headers) {
	if priority := label.PriorityOf(ctx); priority != stream.PriorityNormal {
		h.Priority = priority.String()
	}
	h.Tenant = url.PathEscape(bounded(label.TenantOf(ctx)))
	if !due.IsZero() { // rounded up, so that the server does not give up before its caller
		h.Timeout = strconv.FormatInt(int64(max(time.Until(due)+time.Millisecond-1, time.Millisecond)/time.Millisecond), 10)
	}
	return h
}

// bounded puts a hash in place of a tenant's name that is too long.
func bounded(tenant string) string {
	if len(tenant) > limit.NameBytes {
		return label.Hash(tenant)
	}
	return tenant
}

// A Request is the context of a request that we serve. It has what the caller asked for, and collects what the
// caller should be told. Its methods are safe for concurrent use, and all but the context's accept nil.
type Request struct {
	context.Context
	internal bool
	priority any // nil to inherit it
	tenant   any

	due    time.Time
	timer  *time.Timer
	cancel context.CancelCauseFunc

	answered, expired, shed, retried atomic.Bool
}

// Receive returns the context for a request with those headers, or nil if it needs none. Unless the caller is
// internal, it can only lower its priority and shorten its time. A value that cannot be read is ignored.
func Receive(ctx context.Context, h Headers, internal bool) *Request {
	if !internal && h == (Headers{}) {
		return nil
	}
	r := &Request{Context: ctx, internal: internal}
	var priority stream.Priority
	if h.Priority != "" && priority.UnmarshalText([]byte(strings.ToLower(h.Priority))) == nil && (internal || priority < label.PriorityOf(ctx)) {
		r.priority = priority
	}
	if tenant, err := url.PathUnescape(h.Tenant); internal && err == nil && tenant != "" {
		r.tenant = bounded(tenant)
	}
	if h.Timeout == "" {
		return r
	}
	if ms, err := strconv.ParseUint(h.Timeout, 10, 32); err == nil {
		wait := time.Duration(ms) * time.Millisecond
		r.due = time.Now().Add(wait)
		r.Context, r.cancel = context.WithCancelCause(ctx)
		r.timer = time.AfterFunc(wait, r.expire)
	}
	return r
}

func (r *Request) expire() {
	r.expired.Store(r.Context.Err() == nil)
	r.cancel(context.DeadlineExceeded)
}

// Deadline includes the caller's timeout until the answer begins.
func (r *Request) Deadline() (time.Time, bool) {
	inherited, ok := r.Context.Deadline()
	if r.timer == nil || r.answered.Load() || ok && inherited.Before(r.due) {
		return inherited, ok
	}
	return r.due, true
}

// Err implements [context.Context].
func (r *Request) Err() error {
	err := r.Context.Err()
	if err != nil && r.expired.Load() {
		return context.DeadlineExceeded
	}
	return err
}

type requestKey struct{}

// Value implements [context.Context].
func (r *Request) Value(key any) any {
	switch {
	case key == requestKey{}:
		return r
	case key == label.PriorityKey{} && r.priority != nil:
		return r.priority
	case key == label.TenantKey{} && r.tenant != nil:
		return r.tenant
	default:
		return r.Context.Value(key)
	}
}

// Answer lifts the caller's timeout, since a stream may outlast it.
func (r *Request) Answer() {
	if r != nil && r.timer != nil {
		r.answered.Store(r.timer.Stop() || r.answered.Load())
	}
}

// Close ends the context.
func (r *Request) Close() {
	if r != nil && r.timer != nil {
		r.timer.Stop()
		r.cancel(nil)
	}
}

// Notes returns what an internal caller should be told if its request fails.
func (r *Request) Notes() (shed, retried bool) {
	if r == nil || !r.internal {
		return false, false
	}
	return r.shed.Load(), r.retried.Load()
}

// NoteLost notes how a call was lost, for the request that ctx belongs to. A real failure outweighs earlier
// shedding, which the handler may have got over.
func NoteLost(ctx context.Context, outcome stream.Kind) {
	shed := outcome.Has(stream.Rejected | stream.Shed)
	if !shed && (!outcome.Has(stream.Failure|stream.Timeout) || outcome.Has(stream.Local)) {
		return
	}
	if r, ok := ctx.Value(requestKey{}).(*Request); ok {
		r.shed.Store(shed)
	}
}

// NoteRetried notes that a call has failed for good after its retries, for the request that ctx belongs to.
func NoteRetried(ctx context.Context) {
	if r, ok := ctx.Value(requestKey{}).(*Request); ok {
		r.retried.Store(true)
	}
}

// AsShed makes the named command count err as a call that was shed, which is lost but is no error.
func AsShed(command string, err error) error {
	return &shedError{err, breaker.Refusal{Command: command, State: breaker.Closed}}
}

type shedError struct {
	error
	refusal breaker.Refusal
}

func (e *shedError) Unwrap() []error { return []error{&e.refusal, e.error} }
