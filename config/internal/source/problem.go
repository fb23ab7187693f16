package source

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

// A Place is a line of the main file, or of a profile file beside it. The zero place is nowhere.
type Place struct {
	File string // "" for the main file
	Line int
}

// A Report gathers the problems in a file, so that they can all be mended at once.
type Report struct {
	File             string
	Errors, Warnings []Problem
}

// Fail adds an error at a line of the main file.
func (r *Report) Fail(line int, format string, args ...any) {
	r.FailAt(Place{Line: line}, format, args...)
}

// Warn adds a warning at a line of the main file.
func (r *Report) Warn(line int, format string, args ...any) {
	r.WarnAt(Place{Line: line}, format, args...)
}

// FailAt adds an error.
func (r *Report) FailAt(at Place, format string, args ...any) { r.add(&r.Errors, at, format, args) }

// WarnAt adds a warning.
func (r *Report) WarnAt(at Place, format string, args ...any) { r.add(&r.Warnings, at, format, args) }

func (r *Report) add(list *[]Problem, at Place, format string, args []any) {
	if len(*list) > limit.ConfigProblems {
		return
	}
	p := Problem{cmp.Or(at.File, r.File), at.Line, fmt.Sprintf(format, args...)}
	if slices.Contains(*list, p) { // one line can be reached through many aliases or commands
		return
	}
	if len(*list) == limit.ConfigProblems {
		p = Problem{r.File, 0, fmt.Sprintf("there are more problems than the %d listed", limit.ConfigProblems)}
	}
	*list = append(*list, p)
}

// Include adds the problems of another file.
func (r *Report) Include(other *Report) {
	for _, p := range other.Errors {
		r.FailAt(Place{p.File, p.Line}, "%s", p.Message)
	}
	for _, p := range other.Warnings {
		r.WarnAt(Place{p.File, p.Line}, "%s", p.Message)
	}
}

// Err joins the errors, or is nil if there are none.
func (r *Report) Err() error {
	var errs []error
	for _, p := range ByLine(r.Errors) {
		errs = append(errs, p)
	}
	return errors.Join(errs...)
}

// ByLine sorts the problems, but leaves last the one that says that there are more.
func ByLine(problems []Problem) []Problem {
	slices.SortStableFunc(problems[:min(len(problems), limit.ConfigProblems)], func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return problems
}

// A Lazy is part of a message that is costly to make, and so is made only if the message is kept.
type Lazy func() string

func (l Lazy) String() string { return l() }
