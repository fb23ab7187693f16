package config

import (
	"cmp"
	"slices"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/internal/filewatch"
	"github.com/seawall-go/seawall/internal/limit"
)

// A Watcher keeps an engine in step with a file.
type Watcher struct {
	engine  *seawall.Engine
	path    string
	options Options
	files   *filewatch.Watcher
	current *spellChecker // the file in force; nil until the first load
}

// Watch applies the file at path to the engine, or fails, and then applies each change to it until
// Close. It follows writes in place, renames and symlink swaps. A Spring file's profile files are
// followed too.
//
// A version that is bad, empty, missing or half-written changes nothing. The reason goes to the engine's
// logger, as warnings do, and is in [seawall.Engine.Stats].
func Watch(eng *seawall.Engine, path string, options *Options) (*Watcher, error) {
	w := &Watcher{engine: eng, path: path, options: *cmp.Or(options, new(Options))}
	var err error
	if w.files, err = filewatch.StartGroup(limit.ConfigBytes, w.apply); err != nil {
		return nil, err
	}
	return w, nil
}

// Reload reads the file now, and applies it whether or not it has changed. It logs the result as any
// reload does, and returns the reason if the file was refused.
func (w *Watcher) Reload() error { return w.files.Reload() }

// Close stops watching, and waits for any reload to end. The settings stay in force.
func (w *Watcher) Close() {
	w.files.Close()
	w.current.check(true)
}

func (w *Watcher) apply(files *filewatch.Files) error {
	var (
		next   *spellChecker
		commit func()
	)
	err := w.engine.Reload(func() (_ seawall.Source, err error) {
		var file *File
		if file, commit, err = w.prepare(files); err != nil {
			return nil, err
		}
		next = newSpellChecker(file, func(found []Problem) {
			w.warn(slices.DeleteFunc(found, func(p Problem) bool { return slices.Contains(file.Warnings, p) }))
		})
		return next, nil
	})

	log := w.engine.Logger()
	if err != nil {
		if next != nil {
			next.take(true)
		}
		if w.current != nil { // otherwise Watch returns it
			log.Error("seawall: config refused, so the last good settings stay", "file", w.path, "error", err)
		}
		return err
	}
	if commit != nil {
		commit()
	}
	w.warn(next.Warnings)
	for _, path := range files.Shortened() {
		log.Warn("seawall: config: the file has lost its last lines; if that was not an edit, its writer died", "file", path)
	}
	if w.current != nil {
		w.current.take(true)
		log.Info("seawall: config reloaded", "file", w.path)
	}
	w.current = next
	return nil
}

func (w *Watcher) warn(warnings []Problem) {
	for _, p := range warnings {
		w.engine.Logger().Warn("seawall: config: "+p.Message, "file", p.File, "line", p.Line)
	}
}

func (w *Watcher) prepare(files *filewatch.Files) (file *File, commit func(), err error) {
	data, err := files.Read(w.path)
	if err != nil {
		return nil, nil, err
	}
	in := input{name: w.path, data: data, profiles: w.options.Profiles, code: new(w.engine.Options()), beside: files.ReadOptional}
	if w.current == nil || w.current.alone {
		file, err = in.parseOrAlone()
	} else {
		file, err = in.parse()
	}
	switch {
	case err != nil:
	case file.blank && w.current != nil && !w.current.blank:
		err = Problem{File: w.path, Message: "the file looks half-written: all its settings are gone (if that is meant, leave one, at its default value)"}
	case w.options.Prepare != nil:
		commit, err = w.options.Prepare(file)
	}
	return file, commit, err
}
