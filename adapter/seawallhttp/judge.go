package seawallhttp

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/hop"
	"github.com/seawall-go/seawall/internal/inbound"
	"github.com/seawall-go/seawall/stream"
)

// A StatusError stands for a response with a 4xx or 5xx status. A fallback gets one as its cause, and
// [seawall.Config].Classify gets one for each status that would count as a failure.
type StatusError struct{ Code int }

func (e *StatusError) Error() string {
	return strings.TrimSpace("HTTP " + strconv.Itoa(e.Code) + " " + http.StatusText(e.Code))
}

// SafeCause is how the error is shown in snapshots and feeds, such as "HTTP 503".
func (e *StatusError) SafeCause() string { return "HTTP " + strconv.Itoa(e.Code) }

// Idempotent reports whether HTTP allows req to be repeated: its method is GET, HEAD, OPTIONS, TRACE,
// QUERY, PUT or DELETE, or it has an Idempotency-Key or X-Idempotency-Key header. As in net/http, a
// key whose value is a nil slice counts, and is not sent.
func Idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY", http.MethodPut, http.MethodDelete:
		return true
	}
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if key, ok := req.Header[name]; ok && (len(key) == 0 || key[0] != "") {
			return true
		}
	}
	return false
}

// Failing reports whether a response's status counts against the server that sent it. That is 429, and
// every 5xx but 501 and 505, with which a healthy server refuses one request.
func Failing(code int) bool {
	return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError && !unsupported(code)
}

func unsupported(code int) bool {
	return code == http.StatusNotImplemented || code == http.StatusHTTPVersionNotSupported
}

// judgeResponse is what a dependency's response means to its command.
func (x *exchange) judgeResponse(resp *http.Response, up *upload) error {
	o, code := &x.transport.options, resp.StatusCode
	var kind stream.Kind
	if o.Classify != nil {
		kind = o.Classify(resp)
	}
	var err error
	if judged, ok := resp.Body.(inbound.Judged); ok {
		err = judged.Failure()
	}
	switch {
	case err != nil:
		kind = stream.Failure // unless err is marked otherwise
	case kind == stream.Success, kind == 0 && code < http.StatusBadRequest:
		return nil
	default:
		err = &StatusError{code}
	}
	switch {
	case o.Internal && resp.Header[hop.Shed] != nil:
		return hop.AsShed(x.command.Name(), err)
	case kind == stream.BadRequest, kind == 0 && !o.Failing(code), up.broken():
		return seawall.BadRequest(err)
	case o.Internal && resp.Header[hop.Retried] != nil:
		hop.NoteRetried(x)
		return seawall.Permanent(err)
	case unsupported(code):
		return seawall.Permanent(err)
	}
	if wait := retryAfter(resp.Header); wait > 0 {
		return seawall.RetryAfter(err, wait)
	}
	return err
}

// retryAfter is the wait that a response asks for, as seconds or as a date, or 0.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		return until.Sub(sent) // the server's clock may differ from ours
	}
	return time.Until(until)
}

// judgeError is what an error from the base transport means to the command.
func judgeError(ctx, caller context.Context, err error, up *upload) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	if up.toBlame(ctx, caller) || unsendable(err) {
		return seawall.BadRequest(err)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return seawall.Permanent(err)
	}
	return err
}

// neverConnected reports whether err is a failure to connect, so that none of the request was sent.
func neverConnected(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "dial" || op.Op == "proxyconnect")
}

// unsendable reports whether net/http refused the request itself, as it does one with a newline in a
// header. These errors have no types.
func unsendable(err error) bool {
	text := err.Error()
	for _, prefix := range [...]string{
		"net/http: invalid header", "net/http: invalid trailer", "net/http: invalid method",
		"net/http: can't write control character", "unsupported protocol scheme",
		"http: nil Request.", "http: no Host in request URL", "http: Request.ContentLength=",
		"http2: invalid ", "http2: request header list",
	} {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
