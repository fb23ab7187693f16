package diagnose

import (
	"strings"
	"unicode"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// Timeout is the cause of every kind of timeout.
const Timeout = "timed out"

// NotModified is the cause of an answer that there is no newer version, which a conditional read hopes to hear.
const NotModified = "HTTP 304"

const (
	causeMiss       = "not found"
	causeConversion = "value does not fit its type"
	causeErrorEvent = "error event" // in a stream
)

// Refused is the outcome and the cause of an attempt that a breaker has refused.
func Refused(refusal *breaker.Refusal) (_ stream.Kind, cause string) {
	if refusal.State == breaker.Closed {
		return stream.ShortCircuited | stream.Shed, "load shed"
	}
	return stream.ShortCircuited, "circuit open"
}

// Shorten makes text fit to be shown as a cause.
func Shorten(text string) string {
	if len(text) > limit.CauseBytes {
		text = text[:limit.CauseBytes-len("…")] + "…" // a copy, which lets the rest go
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}
