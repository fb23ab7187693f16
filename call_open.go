package seawall

import "context"

// A row is a result that holds its query's error until it is scanned, as *sql.Row does.
type row interface {
	Scan(...any) error
	Err() error
}

// keep notes whether the attempt's result is still open, and returns the error to end it with.
func keep[T any](a *attempt, v T, err error) error {
	if a.open = isOpen(v); a.open && err == nil {
		if r, ok := any(v).(row); ok {
			return r.Err()
		}
	}
	return err
}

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
