// Package filewatch follows one text file, and hands over each version once it looks complete.
//
// It polls by path, so that writes in place, renames, symlink swaps and network file systems all work
// the same way.
package filewatch

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	// Interval is the time between looks. A version is handed over when two in a row agree.
	Interval = 200 * time.Millisecond
	// Patience is how long a version that may be only the start of a file must stay unchanged.
	Patience = 3 * time.Second
	// clockGrain is the coarsest that a file system keeps times. A file younger than that can change
	// again with no sign in its size or time.
	clockGrain = 2 * time.Second
)

// Read returns a file's contents, or an error if they are over maxBytes.
func Read(path string, maxBytes int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(maxBytes)+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: the file is over the limit of %d bytes", path, maxBytes)
	}
	return data, err
}

// A Watcher follows a file until Close.
type Watcher struct {
	path     string
	maxBytes int
	apply    func(data []byte, err error) error
	stop     func()
	running  sync.WaitGroup

	good    version   // the last that apply accepted
	told    version   // the last that apply was given
	seen    version   // at the last look
	changed time.Time // when seen last differed from the look before
}

// A version is the result of one look at the file.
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

// Start calls apply with the file's contents, and fails if apply does. After that it calls apply, on
// one goroutine, once for each change. If the file cannot be read, or looks empty or cut short, apply
// gets that error in place of data. It returns nil if it accepted the data.
func Start(path string, maxBytes int, apply func(data []byte, err error) error) (*Watcher, error) {
	done := make(chan struct{})
	w := &Watcher{path: path, maxBytes: maxBytes, apply: apply, stop: sync.OnceFunc(func() { close(done) })}
	w.seen = w.look()
	if err := w.deliver(); err != nil {
		return nil, err
	}
	w.running.Go(func() {
		ticker := time.NewTicker(Interval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				w.poll()
			}
		}
	})
	return w, nil
}

// Close stops watching, and waits for any call of apply to return.
func (w *Watcher) Close() {
	w.stop()
	w.running.Wait()
}

func (w *Watcher) poll() {
	before := w.seen
	w.seen = w.look()
	if !w.seen.same(before) {
		w.seen.inPlace, w.changed = before.info == nil || os.SameFile(w.seen.info, before.info), time.Now()
		return
	}
	w.seen.inPlace = before.inPlace
	if !w.seen.same(w.told) && !w.waiting() {
		_ = w.deliver() // apply has seen the error
	}
}

// waiting reports whether the version seen would be accepted, but may yet have more to come.
func (w *Watcher) waiting() bool {
	v := w.seen
	return v.err == nil && v.cutShort(w.good) == nil && v.shrunk(w.good) && time.Since(w.changed) < Patience
}

func (w *Watcher) look() version {
	info, err := os.Stat(w.path)
	switch last := w.seen; {
	case err != nil:
		return version{err: err}
	case !info.Mode().IsRegular():
		return version{err: fmt.Errorf("%s: not a regular file, so it cannot be watched", w.path)}
	case last.trusted && os.SameFile(info, last.info) && info.Size() == last.info.Size() && info.ModTime().Equal(last.info.ModTime()):
		return last
	}
	old := time.Since(info.ModTime()) > clockGrain
	data, err := Read(w.path, w.maxBytes)
	return version{data: data, err: err, info: info, trusted: old && err == nil}
}

func (w *Watcher) deliver() error {
	v := w.seen
	w.told = v
	if v.err != nil {
		return w.apply(nil, v.err)
	}
	if err := v.cutShort(w.good); err != nil {
		return w.apply(nil, fmt.Errorf("%s: %w", w.path, err))
	}
	err := w.apply(v.data, nil)
	if err == nil {
		w.good = v
	}
	return err
}
