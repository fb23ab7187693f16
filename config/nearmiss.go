package config

import (
	"strings"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/filewatch"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/internal/suggest"
)

// Misspelled returns a warning for each entry that matches none of the commands, but nearly matches one.
func (f *File) Misspelled(commands ...string) []Problem {
	return f.newSpelling("command", f.format.Names().Commands).check(commands)
}

// A spelling compares a file's entries of one kind with the real names, as those become known.
type spelling struct {
	file, kind string
	entries    map[string]source.Place
	idle       map[string]string // the entries that have matched nothing so far, each with its plain spelling
}

func (f *File) newSpelling(kind string, entries map[string]source.Place) *spelling {
	s := &spelling{f.name, kind, entries, make(map[string]string, len(entries))}
	for entry := range entries {
		s.idle[entry] = suggest.Plain(entry)
	}
	return s
}

// check warns of each entry only once.
func (s *spelling) check(names []string) []Problem {
	type name struct{ exact, plain string }
	var without []name // those that have no entry of their own
	for _, n := range names {
		if _, ok := s.entries[n]; ok {
			delete(s.idle, n)
		} else if n != "" {
			without = append(without, name{n, suggest.Plain(n)})
		}
	}
	if len(without) == 0 {
		return nil
	}
	r := &report{source.Report{File: s.file}}
	idle := source.SortedKeys(s.idle)
	for _, entry := range idle[:min(len(idle), limit.IdleEntries)] {
		prefix, isPattern := strings.CutSuffix(entry, "*")
		plain, meant := strings.TrimSuffix(s.idle[entry], "*"), ""
		for _, n := range without {
			if isPattern && strings.HasPrefix(n.exact, prefix) {
				meant = ""
				delete(s.idle, entry)
				break
			}
			if meant == "" && (isPattern && startsNearly(n.plain, plain) || !isPattern && source.Nearly(n.plain, plain)) {
				meant = n.exact
			}
		}
		if meant != "" {
			r.WarnAt(s.entries[entry], "%q matches no %s: did you mean %q?", entry, s.kind, meant)
			delete(s.idle, entry)
		}
	}
	return source.ByLine(r.Warnings)
}

func startsNearly(name, prefix string) bool {
	for n := max(len(prefix)-1, 0); n <= min(len(prefix)+1, len(name)); n++ {
		if n > 0 && source.Nearly(name[:n], prefix) && strings.HasSuffix(prefix, name[n-1:n]) {
			return true
		}
	}
	return false
}

// A spellChecker is a file as an engine's source. It notes the names that the engine asks about, and warns
// of near misses a moment later, when commands that are defined together all exist.
type spellChecker struct {
	*File
	warn func([]Problem)

	checking            sync.Mutex // held while warn runs; taken before mu
	commands, bulkheads *spelling

	mu                        sync.Mutex // taken under the engine's lock
	newCommands, newBulkheads []string
	timer                     *time.Timer // nil unless a check is due
	stopped                   bool
}

func newSpellChecker(f *File, warn func([]Problem)) *spellChecker {
	names := f.format.Names()
	return &spellChecker{File: f, warn: warn, commands: f.newSpelling("command", names.Commands), bulkheads: f.newSpelling("bulkhead", names.Bulkheads)}
}

func (c *spellChecker) Command(name string, defaults, own seawall.Config) seawall.Config {
	c.note(&c.newCommands, name)
	return c.File.Command(name, defaults, own)
}

func (c *spellChecker) Bulkhead(name string, own seawall.BulkheadConfig) seawall.BulkheadConfig {
	c.note(&c.newBulkheads, name)
	return c.File.Bulkhead(name, own)
}

func (c *spellChecker) note(names *[]string, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	if *names = append(*names, name); c.timer == nil {
		c.timer = time.AfterFunc(filewatch.Interval, func() { c.check(false) })
	}
}

// check looks at the names noted so far. After the last check, no more are noted.
func (c *spellChecker) check(last bool) {
	c.checking.Lock()
	defer c.checking.Unlock()
	commands, bulkheads := c.take(last || len(c.commands.idle)+len(c.bulkheads.idle) == 0)
	c.warn(append(c.commands.check(commands), c.bulkheads.check(bulkheads)...))
}

// take returns the names noted so far, and forgets them.
func (c *spellChecker) take(stop bool) (commands, bulkheads []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
	commands, bulkheads = c.newCommands, c.newBulkheads
	c.newCommands, c.newBulkheads, c.timer, c.stopped = nil, nil, nil, c.stopped || stop
	return commands, bulkheads
}
