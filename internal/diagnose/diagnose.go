// Package diagnose reads errors: what caused one, and whether it is the dependency's fault, the request's or our own.
// It knows libraries' errors by their methods, types and texts, so it imports none of them.
package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

// Own is an error of Seawall's, which states its own facts.
type Own interface {
	error
	Facts() Facts
}

// Facts are what an error and those that it wraps say about themselves. At most one of Local, Outage and
// Answer is set.
type Facts struct {
	Cause   string        // never holds text from the error that could be private
	Wait    time.Duration // that it asks for before another try
	Marked  bool          // by BadRequest
	Local   bool          // our own process was the trouble
	Outage  bool          // the network failed, time ran out, or the server said that it cannot serve
	Answer  stream.Kind   // Success for "no such thing", and BadRequest for the refusal of one request
	Refusal *breaker.Refusal
}

// A meaning is what an error says about the dependency. Of several joined errors, the greatest decides.
type meaning uint8

const (
	unknown meaning = iota
	miss
	badRequest
	local
	outage
	// unreachable is an outage, unless the error that it wraps says that the trouble was our own.
	unreachable
)

// Read returns the facts about err, which may be nil.
func Read(err error) Facts {
	var r reader
	switch r.walk(err) {
	case miss:
		r.Answer = stream.Success
	case badRequest:
		r.Answer = stream.BadRequest
	case local:
		r.Local = true
	case outage:
		r.Outage = true
	}
	if r.Cause == "" && err != nil {
		r.Cause = "error"
		if r.typed != nil {
			r.Cause = strings.TrimPrefix(r.typed.String(), "*")
		}
	}
	return r.Facts
}

// OnlyOutages classifies an error that says nothing about the dependency as a bad request. It returns 0 for
// the rest, which the built-in rules know.
func OnlyOutages(err error) stream.Kind {
	if f := Read(err); f.Outage || f.Local || f.Answer != 0 {
		return 0
	}
	return stream.BadRequest
}

// A reader collects facts during one walk over an error.
type reader struct {
	Facts
	typed reflect.Type // of the innermost error with a type of its own, which is the cause if there is no other
}

// The types of errors.New and fmt.Errorf, which most errors have.
var plainErrorType, wrappedErrorType = reflect.TypeOf(context.Canceled), reflect.TypeOf(fmt.Errorf("%w", context.Canceled))

// walk visits err and all that it wraps. An error that has a meaning overrules those that it wraps.
func (r *reader) walk(err error) meaning {
	var outer, inner meaning
	switch reflect.TypeOf(err) {
	case nil:
		return unknown
	case plainErrorType:
		return r.take(readText(err.Error()))
	case wrappedErrorType:
		outer = r.take(readWrapperText(err.Error()))
	default:
		outer = r.look(err)
	}
	switch wrapper := err.(type) { //nolint:errorlint // this is the walk that errors.As would repeat for each type
	case interface{ Unwrap() error }:
		inner = r.walk(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		for _, joined := range wrapper.Unwrap() {
			inner = max(inner, r.walk(joined))
		}
	}
	if outer == unreachable {
		return localIf(inner == local)
	}
	return cmp.Or(outer, inner)
}

// look reads one error that has a type of its own, and not those that it wraps.
//
//nolint:errorlint // walk unwraps
func (r *reader) look(err error) meaning {
	switch e := err.(type) {
	case Own:
		return r.adopt(e.Facts())
	case *breaker.Refusal:
		_, cause := Refused(e)
		r.Refusal = e
		return r.take(localIf(e.State == breaker.Closed), cause)
	case interface{ SafeCause() string }:
		return r.take(unknown, Shorten(e.SafeCause()))
	case interface{ As(any) bool }:
		var own Own
		if e.As(&own) {
			return r.adopt(own.Facts())
		}
	}
	t := reflect.TypeOf(err)
	name := strings.TrimPrefix(t.String(), "*")
	if strings.HasPrefix(name, "fmt.") || name == "errors.joinError" {
		return unknown
	}
	r.typed = t
	return r.take(readTyped(err, name))
}

func (r *reader) adopt(own Facts) meaning {
	r.Marked, r.Wait = r.Marked || own.Marked, cmp.Or(own.Wait, r.Wait)
	m := unknown
	switch {
	case own.Local:
		m = local
	case own.Outage:
		m = outage
	case own.Answer != 0:
		m = badRequest
	}
	return r.take(m, own.Cause)
}

// take returns m, and keeps the cause unless an outer error has given one. A miss gives way to any later cause.
func (r *reader) take(m meaning, cause string) meaning {
	if r.Cause == "" || r.Cause == causeMiss && cause != "" {
		r.Cause = cause
	}
	return m
}

// outageIf is the meaning of an error from a server, which is otherwise about one request.
func outageIf(cannotServe bool) meaning {
	if cannotServe {
		return outage
	}
	return badRequest
}

// localIf is the meaning of a failure that may be our own.
func localIf(ours bool) meaning {
	if ours {
		return local
	}
	return outage
}
