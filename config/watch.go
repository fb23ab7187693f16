package config

import (
	"cmp"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/filewatch"
	"github.com/seawall-go/seawall/internal/limit"
)

// A Watcher keeps an engine in step with a file.
type Watcher struct {
	engine  *seawall.Engine
	path    string
	options Options
	file    *filewatch.Watcher
	current *File // in force; nil until the first load
}

// Watch applies the file at path to the engine, or fails, and then applies each change to it until
// Close. It follows writes in place, renames and symlink swaps.
//
// A version that is bad, empty, missing or half-written changes nothing. The reason goes to the engine's
// logger, as warnings do, and is in [seawall.Engine.Stats].
func Watch(eng *seawall.Engine, path string, options *Options) (*Watcher, error) {
	w := &Watcher{engine: eng, path: path, options: *cmp.Or(options, new(Options))}
	var err error
	if w.file, err = filewatch.Start(path, limit.ConfigBytes, w.apply); err != nil {
		return nil, err
	}
	return w, nil
}

// Close stops watching, and waits for any reload to end. The settings stay in force.
func (w *Watcher) Close() { w.file.Close() }

func (w *Watcher) apply(data []byte, unread error) error {
	var (
		file   *File
		commit func()
	)
	err := w.engine.Reload(func() (_ seawall.Source, err error) {
		if unread != nil {
			return nil, unread
		}
		file, commit, err = w.prepare(data)
		return file, err
	})

	log := w.engine.Logger()
	if err != nil {
		if w.current != nil { // otherwise Watch returns it
			log.Error("seawall: config refused, so the last good settings stay", "file", w.path, "error", err)
		}
		return err
	}
	if commit != nil {
		commit()
	}
	for _, warning := range file.Warnings {
		log.Warn("seawall: config: "+warning.Message, "file", w.path, "line", warning.Line)
	}
	if w.current != nil {
		log.Info("seawall: config reloaded", "file", w.path)
	}
	w.current = file
	return nil
}

func (w *Watcher) prepare(data []byte) (file *File, commit func(), err error) {
	file, err = parse(w.path, data, &w.options, new(w.engine.Options()))
	switch {
	case err != nil:
	case file.blank && w.current != nil && !w.current.blank:
		err = Problem{w.path, 0, "the file looks half-written: all its settings are gone (if that is meant, leave one, at its default value)"}
	case w.options.Prepare != nil:
		commit, err = w.options.Prepare(file)
	}
	return file, commit, err
}
