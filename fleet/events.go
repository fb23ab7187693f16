package fleet

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/seawall-go/seawall/internal/limit"
)

// maxLineBytes is how much of one oversized line is passed over before its connection is dropped.
const maxLineBytes = 64 * limit.FleetRecordBytes

// largeFeeds has an element for each scanner that may hold large events. That bounds the memory of all together.
type largeFeeds chan struct{}

// An eventScanner reads server-sent events, without allocating. It goes on past an event that is too large.
// Parsing with a general library took a third of an aggregator's CPU.
type eventScanner struct {
	lines   *bufio.Scanner
	large   largeFeeds
	isLarge bool // it has an element there

	// What scan has found. It is valid until the next call.
	found      finding
	kind, data []byte

	afterCR   bool // the last line ended with "\r", so a "\n" ends no other
	skipped   int  // bytes of the present line that were passed over
	oversized bool // the present event is
	dataLines int
}

type finding int

const (
	foundEvent     finding = iota
	foundPing              // a comment, or Hystrix's "ping:"
	foundJunk              // a line that is no part of the format
	foundOversized         // the start of an event that is too large, which is passed over
)

func newEventScanner(body io.Reader, large largeFeeds) *eventScanner {
	s := &eventScanner{lines: bufio.NewScanner(body), large: large}
	s.lines.Buffer(make([]byte, readBytes), limit.FleetRecordBytes)
	s.lines.Split(s.splitLine)
	return s
}

// scan returns false at the end of the stream, and then lines.Err says why.
func (s *eventScanner) scan() bool {
	if s.found == foundEvent {
		s.reset()
	}
	for s.lines.Scan() {
		line := bytes.TrimPrefix(s.lines.Bytes(), []byte("\uFEFF"))
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(line) == 0 && (s.oversized || len(s.data) == 0):
			s.reset()
			continue
		case len(line) == 0:
			s.found = foundEvent
		case s.oversized, string(field) == "id", string(field) == "retry":
			continue
		case s.skipped > 0 || !s.mayHold(len(s.data)+len(value)):
			s.found, s.oversized = foundOversized, true
		case string(field) == "event":
			s.kind = append(s.kind[:0], value...)
			continue
		case string(field) == "data":
			if s.dataLines++; s.dataLines > 1 {
				s.data = append(s.data, '\n')
			}
			s.data = append(s.data, value...)
			continue
		case len(field) == 0 || string(field) == "ping":
			s.found = foundPing
		default:
			s.found = foundJunk
		}
		return true
	}
	return false
}

// mayHold reports whether the scanner's buffers may grow to that size. They do not shrink until close.
func (s *eventScanner) mayHold(bytes int) bool {
	if bytes > limit.FleetSmallRecordBytes && !s.isLarge {
		select {
		case s.large <- struct{}{}:
			s.isLarge = true
		default:
			return false
		}
	}
	return bytes <= limit.FleetRecordBytes
}

func (s *eventScanner) close() {
	if s.isLarge {
		<-s.large
	}
}

func (s *eventScanner) reset() {
	s.kind, s.data, s.dataLines, s.oversized = s.kind[:0], s.data[:0], 0, false
}

// splitLine is a [bufio.SplitFunc] for lines that end with "\n", "\r\n" or "\r". Of a line that does not
// fit in the buffer, it gives only the start.
func (s *eventScanner) splitLine(data []byte, _ bool) (advance int, line []byte, _ error) {
	start := 0
	if s.afterCR && bytes.HasPrefix(data, []byte("\n")) {
		start = 1
	}
	line, _, ended := bytes.Cut(data[start:], []byte("\n"))
	line, _, endedByCR := bytes.Cut(line, []byte("\r"))
	switch {
	case ended || endedByCR:
		advance, s.afterCR = start+len(line)+1, endedByCR
		if s.skipped > 0 {
			line, s.skipped = []byte(":"), 0 // so that its end is not taken for an empty line
		}
		return advance, line, nil
	case s.mayHold(len(data) + 1):
		return 0, nil, nil
	case s.skipped > maxLineBytes:
		return 0, nil, fmt.Errorf("a record has no end, and the limit is %d bytes", limit.FleetRecordBytes)
	default:
		s.skipped, s.afterCR = s.skipped+len(data), false
		return len(data), line, nil
	}
}
