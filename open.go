package seawall

import "context"

// isOpen reports whether a result still needs its call's context, as rows, a transaction, a stream and
// an HTTP response do.
func isOpen[T any](v T) bool {
	switch any(v).(type) {
	case interface{ Close() error }, interface{ Close() }, interface{ Close(context.Context) error },
		interface{ Rollback() error }, interface{ Rollback(context.Context) error },
		interface{ Scan(...any) error }, interface{ RecvMsg(any) error },
		interface{ ProtoAtLeast(major, minor int) bool }: // an *http.Response, without importing net/http
		return !isZero(new(v))
	default:
		return false
	}
}
