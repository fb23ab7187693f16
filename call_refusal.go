package seawall

import "errors"

// IsRefusal reports whether err means that Seawall turned the call away, so that nothing was sent. That is
// [ErrOpen], [ErrRejected] or [ErrLimited].
func IsRefusal(err error) bool {
	return errors.Is(err, ErrOpen) || errors.Is(err, ErrRejected) || errors.Is(err, ErrLimited)
}
