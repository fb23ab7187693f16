package seawallgrpc

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/grpccode"
)

var errPanicked = errors.New("the call panicked")

// judgeIncoming is what the error of a handler that ran under ctx means to its command.
func judgeIncoming(ctx context.Context, err error) error {
	s, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err // the command can describe it better than "Unknown" would
	}
	return judge(ctx, &codedError{error: err, code: s.Code()}, s, true)
}

// judgeOutgoing is what the error of a call made on cc under ctx means to its command.
func judgeOutgoing(ctx context.Context, err error, cc *grpc.ClientConn) error {
	s, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err
	}
	return judge(ctx, &codedError{err, s.Code(), dialError(s, cc)}, s, false)
}

func judge(ctx context.Context, err error, s *status.Status, server bool) error {
	callerLeft := s.Code() == codes.Canceled && ctx.Err() != nil // which the command sees for itself
	if !callerLeft && grpccode.RequestsFault(s.Code(), s.Message(), server) {
		return seawall.BadRequest(err)
	}
	return err
}

// dialError recovers why cc could not connect, which gRPC passes on only as text. Some reasons are our
// own process's trouble. It returns nil if cc is connected, since the text is then the server's.
func dialError(s *status.Status, cc *grpc.ClientConn) error {
	if s.Code() != codes.Unavailable || cc == nil || cc.GetState() == connectivity.Ready {
		return nil
	}
	for _, errno := range [...]error{syscall.ECONNREFUSED, syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL} {
		if strings.Contains(s.Message(), errno.Error()) {
			return errno
		}
	}
	return nil
}

// A codedError is a status as a command sees it.
type codedError struct {
	error
	code codes.Code
	dial error // see dialError
}

func (e *codedError) Unwrap() []error {
	if e.dial == nil {
		return []error{e.error}
	}
	return []error{e.error, e.dial}
}

// SafeCause leaves out the status's message, which may hold users' data.
func (e *codedError) SafeCause() string {
	if e.dial == nil {
		return "gRPC " + e.code.String()
	}
	return "gRPC " + e.code.String() + ": " + e.dial.Error()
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
	case errors.Is(err, seawall.ErrRejected), errors.Is(err, seawall.ErrLimited):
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

// GRPCStatus adds the time until a call may get through, if that is known, as the standard RetryInfo detail.
func (e *statusError) GRPCStatus() *status.Status {
	s := status.New(e.code, e.Error())
	if wait, known := e.retryDelay(); known {
		if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(max(wait, 0))}); err == nil {
			return detailed
		}
	}
	return s
}

func (e *statusError) retryDelay() (wait time.Duration, known bool) {
	if refusal, ok := errors.AsType[*breaker.Refusal](e.error); ok {
		return time.Until(refusal.NextProbe), !refusal.NextProbe.IsZero()
	}
	var limited interface{ RetryAfter() time.Duration }
	if errors.As(e.error, &limited) {
		return limited.RetryAfter(), true
	}
	return 0, false
}
