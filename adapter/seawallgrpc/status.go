package seawallgrpc

import (
	"context"
	"errors"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
)

var errPanicked = errors.New("the call panicked")

type side bool

const (
	client side = false
	server side = true
)

// judge marks the error of a call made under ctx, if it was the request's fault.
func judge(ctx context.Context, err error, side side) error {
	if err == nil || !requestsFault(ctx, status.Convert(err), side) {
		return err
	}
	return seawall.BadRequest(err)
}

// requestsFault goes by the code, except where gRPC reports a malformed request under one that
// usually means trouble. Only the text tells those apart.
func requestsFault(ctx context.Context, s *status.Status, side side) bool {
	says := func(text string) bool { return strings.Contains(s.Message(), text) }
	switch s.Code() {
	case codes.Unknown, codes.DeadlineExceeded, codes.Unavailable, codes.DataLoss:
		return false
	case codes.Internal:
		return side == client && (says("grpc: error while marshaling") || says(`header key "`))
	case codes.ResourceExhausted:
		return side == server || says("larger than max") // one client's quota must not cut off the others
	case codes.Canceled:
		return ctx.Err() == nil // otherwise the command sees for itself that the caller left
	default:
		return true
	}
}

// adviseRetry marks err with whether, and how soon, another attempt could do better.
func adviseRetry(err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return seawall.RetryAfter(err, info.GetRetryDelay().AsDuration())
		}
	}
	if s.Code() == codes.Unavailable || s.Code() == codes.DeadlineExceeded {
		return err
	}
	return seawall.Permanent(err)
}

// settle picks the caller's error from own, which the call returned, and err, which its command did.
func settle(own, err error) error {
	if err == nil {
		return nil
	}
	if own == nil || errors.Is(err, seawall.ErrTimeout) && !errors.Is(own, seawall.ErrTimeout) {
		return asStatus(err)
	}
	if _, ok := status.FromError(own); ok {
		return own
	}
	return asStatus(own) // a handler may return what a command of its own gave it
}

// asStatus gives Seawall's errors and a context's their codes, and leaves others alone.
func asStatus(err error) error {
	switch {
	case errors.Is(err, seawall.ErrOpen):
		return &statusError{err, codes.Unavailable}
	case errors.Is(err, seawall.ErrRejected):
		return &statusError{err, codes.ResourceExhausted}
	case errors.Is(err, context.DeadlineExceeded):
		return &statusError{err, codes.DeadlineExceeded}
	case errors.Is(err, context.Canceled):
		return &statusError{err, codes.Canceled}
	default:
		return err
	}
}

// A statusError is an error that gRPC sees as a status.
type statusError struct {
	error
	code codes.Code
}

func (e *statusError) Unwrap() error { return e.error }

// GRPCStatus adds the time to the next probe, if there is one, as the standard RetryInfo detail.
func (e *statusError) GRPCStatus() *status.Status {
	s := status.New(e.code, e.Error())
	if refusal, ok := errors.AsType[*breaker.Refusal](e.error); ok && !refusal.NextProbe.IsZero() {
		wait := durationpb.New(max(time.Until(refusal.NextProbe), 0))
		if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: wait}); err == nil {
			return detailed
		}
	}
	return s
}
