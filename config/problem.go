package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/seawall-go/seawall/internal/limit"
)

// A Problem is an error or a warning about a file. An error from this package may join several.
type Problem struct {
	File    string
	Line    int // from 1, or 0 if it is about the whole file
	Message string
}

func (p Problem) Error() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s: line %d: %s", p.File, p.Line, p.Message)
}

// A place is a line of the main file, or of a profile file beside it. The zero place is nowhere.
type place struct {
	file string // "" for the main file
	line int
}

// A report gathers the problems in a file, so that they can all be mended at once.
type report struct {
	file             string
	errors, warnings []Problem
}

func (r *report) fail(line int, format string, args ...any) {
	r.failAt(place{line: line}, format, args...)
}

func (r *report) warn(line int, format string, args ...any) {
	r.warnAt(place{line: line}, format, args...)
}

func (r *report) failAt(at place, format string, args ...any) { r.add(&r.errors, at, format, args) }
func (r *report) warnAt(at place, format string, args ...any) { r.add(&r.warnings, at, format, args) }

func (r *report) add(list *[]Problem, at place, format string, args []any) {
	if len(*list) > limit.ConfigProblems {
		return
	}
	p := Problem{cmp.Or(at.file, r.file), at.line, fmt.Sprintf(format, args...)}
	if slices.Contains(*list, p) { // one line can be reached through many aliases or commands
		return
	}
	if len(*list) == limit.ConfigProblems {
		p = Problem{r.file, 0, fmt.Sprintf("there are more problems than the %d listed", limit.ConfigProblems)}
	}
	*list = append(*list, p)
}

// include adds the problems of another file.
func (r *report) include(other *report) {
	for _, p := range other.errors {
		r.failAt(place{p.File, p.Line}, "%s", p.Message)
	}
	for _, p := range other.warnings {
		r.warnAt(place{p.File, p.Line}, "%s", p.Message)
	}
}

func (r *report) err() error {
	var errs []error
	for _, p := range byLine(r.errors) {
		errs = append(errs, p)
	}
	return errors.Join(errs...)
}

// byLine sorts the problems, but leaves last the one that says that there are more.
func byLine(problems []Problem) []Problem {
	slices.SortStableFunc(problems[:min(len(problems), limit.ConfigProblems)], func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return problems
}

// A lazy is part of a message that is costly to make, and so is made only if the message is kept.
type lazy func() string

func (l lazy) String() string { return l() }
