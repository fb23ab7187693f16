// Package filewatch follows text files, and hands over each version once it looks complete.
//
// It polls by path, so that writes in place, renames, symlink swaps and network file systems all work
// the same way.
package filewatch

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// Interval is the time between looks. A version is handed over when two in a row agree.
	Interval = 200 * time.Millisecond
	// Patience is how long a version that may be only the start of a file must stay unchanged.
	Patience = 3 * time.Second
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

// A Watcher follows files until Close.
type Watcher struct {
	apply   func(*Files) error
	stop    func()
	running sync.WaitGroup

	mu     sync.Mutex // held while apply runs
	files  Files
	closed bool
}

// Start follows one file. It calls apply with the contents, and fails if apply does. After that it calls
// apply once for each change. If the file cannot be read, or looks empty or cut short, apply gets that
// error in place of data. It returns nil if it accepted the data.
func Start(path string, maxBytes int, apply func(data []byte, err error) error) (*Watcher, error) {
	return StartGroup(maxBytes, func(files *Files) error { return apply(files.Read(path)) })
}

// StartGroup is Start for files that are applied together. It follows whichever files apply reads, and
// calls apply again when any of them has changed and none is still changing.
func StartGroup(maxBytes int, apply func(*Files) error) (*Watcher, error) {
	done := make(chan struct{})
	w := &Watcher{apply: apply, stop: sync.OnceFunc(func() { close(done) }), files: Files{maxBytes, map[string]*file{}}}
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
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
}

// Reload calls apply with the files as they are now, changed or not, and returns its error.
func (w *Watcher) Reload() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return os.ErrClosed
	}
	for _, f := range w.files.byPath {
		f.look()
	}
	return w.deliver()
}

func (w *Watcher) poll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	settled, changed := true, false
	for _, f := range w.files.byPath {
		steady := f.look()
		if !f.seen.same(f.told) {
			changed = true
			steady = steady && !f.waiting()
		}
		settled = settled && steady
	}
	if settled && changed {
		_ = w.deliver() // apply has seen the error
	}
}

func (w *Watcher) deliver() error {
	for _, f := range w.files.byPath {
		f.told, f.read = f.seen, false
	}
	if err := w.apply(&w.files); err != nil {
		return err
	}
	maps.DeleteFunc(w.files.byPath, func(_ string, f *file) bool { return !f.read })
	for _, f := range w.files.byPath {
		if _, err := f.contents(); err == nil {
			f.good = f.seen
		}
	}
	return nil
}

// Files gives apply the files as the watcher last saw them. It must not be used after apply returns.
type Files struct {
	maxBytes int
	byPath   map[string]*file
}

// Read returns a file's contents, or an error if it is missing, empty or looks cut short.
func (fs *Files) Read(path string) ([]byte, error) { return fs.read(path, false) }

// ReadOptional is Read for a file that may be missing, or empty from the start. That gives no data and
// no error.
func (fs *Files) ReadOptional(path string) ([]byte, error) { return fs.read(path, true) }

func (fs *Files) read(path string, optional bool) ([]byte, error) {
	f := fs.byPath[path]
	if f == nil {
		f = &file{path: path, maxBytes: fs.maxBytes, optional: optional}
		f.look()
		f.told, fs.byPath[path] = f.seen, f
	}
	f.read = true
	return f.contents()
}

// Shortened lists the files that have lost their last line in a way that a writer's death could explain,
// as well as an edit.
func (fs *Files) Shortened() (paths []string) {
	for path, f := range fs.byPath {
		if f.read && f.seen.err == nil && f.seen.lostItsEnd(f.good) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
