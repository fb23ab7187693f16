package seawallgrpc

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/grpccode"
	"github.com/seawall-go/seawall/internal/inbound"
)

var errPanicked = errors.New("the call panicked")

type side bool

const (
	client side = false
	server side = true
)

// judge is what the error of a call or handler that ran under ctx means to its command.
func judge(ctx context.Context, err error, side side) error {
	if err == nil {
		return nil
	}
	s, isStatus := status.FromError(err)
	if !isStatus {
		return err // the command can describe it better than "Unknown" would
	}
	err = &codedError{err, s}
	callerLeft := s.Code() == codes.Canceled && ctx.Err() != nil // which the command sees for itself
	if !callerLeft && grpccode.RequestsFault(s.Code(), s.Message(), side == server) {
		return seawall.BadRequest(err)
	}
	return err
}

// judgeStream is judge for the end of a stream. Canceling is how a caller ends one that has been giving it replies.
func judgeStream(ctx context.Context, err error, side side, replied bool) error {
	canceled := status.Code(err) == codes.Canceled || errors.Is(err, context.Canceled)
	if canceled && replied && errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return judge(ctx, err, side)
}

// A codedError is a status as a command sees it.
type codedError struct {
	error
	status *status.Status
}

func (e *codedError) Unwrap() error { return e.error }

// SafeCause leaves out the status's message, which may hold users' data, but for why a connection
// failed. gRPC passes that on only as text.
func (e *codedError) SafeCause() string {
	cause := "gRPC " + e.status.Code().String()
	if e.status.Code() == codes.Unavailable {
		for _, reason := range [...]string{"connection refused", "too many open files", "no route to host", "authentication handshake failed"} {
			if strings.Contains(e.status.Message(), reason) {
				return cause + ": " + reason
			}
		}
	}
	return cause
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
	if code, known := grpccode.Of(err); known {
		return &statusError{err, code}
	}
	return err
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
	if wait, known := inbound.RetryDelay(e.error); known {
		if detailed, err := s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)}); err == nil {
			return detailed
		}
	}
	return s
}
