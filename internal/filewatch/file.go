package filewatch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"
)

// clockGrain is the coarsest that a file system keeps times. A file younger than that can change again
// with no sign in its size or time.
const clockGrain = 2 * time.Second

// A file is one path that a watcher follows.
type file struct {
	path     string
	maxBytes int
	optional bool
	read     bool // by the latest call of apply

	good    version   // the last that apply accepted
	told    version   // the last that apply could have read
	seen    version   // at the last look
	changed time.Time // when seen last differed from the look before
}

// A version is the result of one look at a file.
type version struct {
	data    []byte
	err     error
	info    os.FileInfo
	trusted bool // any later write will show in info
	inPlace bool // it was written at the path, not moved there
}

func (v version) same(other version) bool {
	return fmt.Sprint(v.err) == fmt.Sprint(other.err) && bytes.Equal(v.data, other.data)
}

// look updates seen, and reports whether it is the same as before.
func (f *file) look() (steady bool) {
	before := f.seen
	f.seen = f.current()
	if f.seen.same(before) {
		f.seen.inPlace = before.inPlace
		return true
	}
	f.seen.inPlace, f.changed = before.info == nil || os.SameFile(f.seen.info, before.info), time.Now()
	return false
}

func (f *file) current() version {
	info, err := os.Stat(f.path)
	switch last := f.seen; {
	case err != nil:
		return version{err: err}
	case !info.Mode().IsRegular():
		return version{err: fmt.Errorf("%s: not a regular file, so it cannot be watched", f.path)}
	case last.trusted && os.SameFile(info, last.info) && info.Size() == last.info.Size() && info.ModTime().Equal(last.info.ModTime()):
		return last
	}
	old := time.Since(info.ModTime()) > clockGrain
	data, err := Read(f.path, f.maxBytes)
	return version{data: data, err: err, info: info, trusted: old && err == nil}
}

// contents returns the version seen, or why it cannot be used.
func (f *file) contents() ([]byte, error) {
	switch v := f.seen; {
	case f.optional && errors.Is(v.err, os.ErrNotExist):
		return nil, nil
	case v.err != nil:
		return nil, v.err
	case f.optional && len(lastLine(v.data)) == 0 && len(lastLine(f.good.data)) == 0:
		return nil, nil
	}
	if err := f.seen.cutShort(f.good); err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return f.seen.data, nil
}

// waiting reports whether the version seen would be accepted, but may yet have more to come. So may an
// optional file that has gone.
func (f *file) waiting() bool {
	_, err := f.contents()
	gone := f.seen.err != nil && len(f.good.data) > 0
	return err == nil && (gone || f.seen.shrunk(f.good)) && time.Since(f.changed) < Patience
}
