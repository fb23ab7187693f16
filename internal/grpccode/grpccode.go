// Package grpccode says which party a gRPC status blames, and which code an error has, for
// the gRPC adapter and the proxy alike.
package grpccode

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/seawall-go/seawall"
)

// Of returns the code for one of Seawall's errors, or a context's.
func Of(err error) (_ codes.Code, known bool) {
	switch {
	case errors.Is(err, seawall.ErrOpen), errors.Is(err, seawall.ErrInjected):
		return codes.Unavailable, true
	case errors.Is(err, seawall.ErrRejected), errors.Is(err, seawall.ErrLimited):
		return codes.ResourceExhausted, true
	case errors.Is(err, context.DeadlineExceeded):
		return codes.DeadlineExceeded, true
	case errors.Is(err, context.Canceled):
		return codes.Canceled, true
	default:
		return codes.Unknown, false
	}
}

// RequestsFault reports whether a status other than OK says nothing against the server's health. server
// is true if the status is judged by the server that sends it.
//
// It goes by the code, except where gRPC reports a malformed request under one that usually means
// trouble. Only the message tells those apart.
func RequestsFault(code codes.Code, message string, server bool) bool {
	says := func(text string) bool { return strings.Contains(message, text) }
	switch code {
	case codes.Unknown, codes.DeadlineExceeded, codes.Unavailable, codes.DataLoss:
		return false
	case codes.Internal:
		return !server && (says("grpc: error while marshaling") || says(`header key "`))
	case codes.ResourceExhausted:
		return server || says("larger than max") // one client's quota must not cut off the others
	default:
		return true
	}
}
