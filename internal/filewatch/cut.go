package filewatch

import (
	"bytes"
	"errors"
	"fmt"
)

// The start of a file is often a valid file too, so these rules compare a version with the last good one.

// cutShort says why v cannot be trusted to be whole, or returns nil.
func (v version) cutShort(good version) error {
	last, goodLast := lastLine(v.data), lastLine(good.data)
	switch {
	case len(last) == 0:
		return errors.New("the file is empty")
	case isEndMark(goodLast) && !isEndMark(last):
		return fmt.Errorf("the file looks half-written: it no longer ends with the line %q", goodLast)
	case bytes.Equal(last, goodLast) || isEndMark(last) || !v.mayBePartial(good):
		return nil
	case endsLine(good.data) && !endsLine(v.data):
		return errors.New("the file looks half-written: it stops in the middle of a line (if it is whole, end it with a line break)")
	case v.shrunk(good) && bytes.HasSuffix(last, []byte(":")) && last[0] != '#':
		return errors.New("the file looks half-written: its last line ends with a colon (if it is whole, complete or remove that line)")
	default:
		return nil
	}
}

// shrunk reports whether v could be a longer file whose writer has paused. It could as well be an edit
// that removed lines, so only time can tell.
func (v version) shrunk(good version) bool {
	if !v.mayBePartial(good) || isEndMark(lastLine(v.data)) || len(v.data) >= len(good.data) {
		return false
	}
	return bytes.HasPrefix(good.data, v.data) || bytes.Count(v.data, []byte("\n")) < bytes.Count(good.data, []byte("\n"))
}

// lostItsEnd is shrunk for a version that no longer ends as the last good one did.
func (v version) lostItsEnd(good version) bool {
	return v.shrunk(good) && !bytes.Equal(lastLine(v.data), lastLine(good.data))
}

// mayBePartial is false for a file that was put in place whole, by a rename or a symlink, unless it is
// just the start of the last one.
func (v version) mayBePartial(good version) bool {
	return v.inPlace || bytes.HasPrefix(good.data, v.data)
}

func lastLine(data []byte) []byte {
	data = bytes.TrimSpace(data)
	return bytes.TrimSpace(data[bytes.LastIndexAny(data, "\r\n")+1:])
}

func endsLine(data []byte) bool {
	data = bytes.TrimRight(data, " \t")
	return bytes.HasSuffix(data, []byte("\n")) || bytes.HasSuffix(data, []byte("\r"))
}

// isEndMark reports whether line is one by which a file can prove that it is whole.
func isEndMark(line []byte) bool { return string(line) == "# end" }
