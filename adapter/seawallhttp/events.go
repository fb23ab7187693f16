package seawallhttp

import (
	"bytes"
	"net/http"

	"github.com/seawall-go/seawall/internal/inbound"
)

// errErrorEvent is how a server that has already sent 200 says that it has failed.
var errErrorEvent error = cause("error event")

// A cause is an error whose text is safe to show.
type cause string

func (c cause) Error() string     { return string(c) }
func (c cause) SafeCause() string { return string(c) }

// events follows a stream of server-sent events, to see if the first or the last is named "error". One in the
// middle is a part of the stream's content.
type events struct {
	line    []byte // the start of the present line
	afterCR bool

	count                   int
	begun, named            bool // the present event has a field, and has the name
	firstFailed, lastFailed bool
}

// newEvents returns nil unless h is the header of an event stream.
func newEvents(h http.Header) *events {
	if !inbound.IsEventStream(h) {
		return nil
	}
	return &events{line: make([]byte, 0, len("event: error")+1)}
}

func (e *events) scan(p []byte) {
	for len(p) > 0 {
		if e.afterCR && p[0] == '\n' {
			p = p[1:]
		}
		end := bytes.IndexAny(p, "\r\n")
		if e.afterCR = end >= 0 && p[end] == '\r'; end < 0 {
			e.keep(p)
			return
		}
		e.keep(p[:end])
		e.endLine()
		p = p[end+1:]
	}
}

func (e *events) keep(part []byte) {
	e.line = append(e.line, part[:min(len(part), cap(e.line)-len(e.line))]...)
}

func (e *events) endLine() {
	line := e.line
	e.line = e.line[:0]
	switch name, isName := bytes.CutPrefix(line, []byte("event:")); {
	case isName:
		e.begun, e.named = true, string(bytes.TrimPrefix(name, []byte(" "))) == "error"
	case bytes.HasPrefix(line, []byte("data")):
		e.begun = true
	case len(line) == 0 && e.begun:
		e.count++
		e.firstFailed, e.lastFailed = e.firstFailed || e.count == 1 && e.named, e.named
		e.begun, e.named = false, false
	}
}

// failed reports whether the stream, if it ended here, has said that it failed. e may be nil.
func (e *events) failed() bool { return e != nil && (e.firstFailed || e.lastFailed || e.named) }
