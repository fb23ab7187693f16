package config

import (
	"regexp"
	"slices"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
)

// A doubt is a pattern of text that is valid, but is most likely a mistake. In a file it is only a warning,
// since a stored file must still open.
type doubt struct {
	pattern *regexp.Regexp
	advice  string
}

var routeDoubts = map[string][]doubt{
	"upstream": {{regexp.MustCompile(`[,;\s]\s*(dns\+)?(https?|h2c)://`), severalURLs}},
	"host":     {{regexp.MustCompile(`[,;]`), "this is read as one name: give each host a route of its own"}},
	"prefix": {
		{regexp.MustCompile(`[,;|\s]\s*/`), "this is read as one path: give each prefix a route of its own"},
		{regexp.MustCompile(`/[:<(\[]|\$$|\s$`), "a prefix is matched as it is written, and has no parameters or patterns"},
	},
	"tenant_header": {
		{regexp.MustCompile(`(?i)^(off|false|no|none)$`), "this is read as the name of a header: for none, leave the key out"},
		{regexp.MustCompile(`(?i)^host$`), "Host cannot tell clients apart here: name X-Forwarded-Host, which the proxy sets from it"},
	},
}

const severalURLs = "give each replica's URL on its own: repeat --upstream, or write a list such as [URL, URL] in a file"

// variableDoubts are other programs' ways to write a variable. They leave out "/$metadata" and "pa$sword".
var variableDoubts = []doubt{
	{regexp.MustCompile(`\$\(\w|\$[A-Z_][A-Z0-9_]|(^|//|[@.])\$[a-zA-Z]`), "only ${NAME} is a variable, so $NAME and $(NAME) stay as they are written"},
	{regexp.MustCompile(`\$\{env:`), `${env:NAME} is the variable "env" with the default "NAME": write ${NAME}`},
	{regexp.MustCompile(`\$\{\w+:[=?+]`), "all that follows the colon is the variable's default: write ${NAME:default} or ${NAME:-default}"},
}

// adviceOn returns that of the first doubt that text raises, or "".
func adviceOn(text string, doubts []doubt) string {
	for _, d := range doubts {
		if d.pattern.MatchString(text) {
			return d.advice
		}
	}
	return ""
}

// warnOfUnused warns of settings that are valid, but can have no effect. code is as for check.
func (r *report) warnOfUnused(f *File, code *seawall.Options) {
	entries := f.format.Names().Commands
	for _, route := range f.Routes {
		if at, ok := entries[route.Name]; ok && route.Guard == seawall.Off {
			r.WarnAt(at, "route %q has guard: off, so it has no command, and these settings do not apply", route.Name)
		}
	}

	defaults := f.defaults()
	if code != nil {
		defaults = code.Defaults
	}
	rated := map[source.Place]bool{} // for each line that sets a burst, whether some command that it applies to has a rate
	for _, name := range slices.Concat([]string{""}, source.SortedKeys(entries)) {
		cfg, _ := f.Command(name, defaults, seawall.Config{}).Resolve() // which has been checked
		at := func(key string) source.Place { return f.format.CommandOrigin(name, key).First() }
		timed := cfg.Timeout > 0 && (at("timeout").Line != 0 || len(f.Routes) > 0) // otherwise a program may set another
		if timed && cfg.Hedge >= cfg.Timeout {
			r.WarnAt(at("hedge"), "a hedge of %v never starts, since the timeout is %v", cfg.Hedge, cfg.Timeout)
		}
		if burst := at("burst"); burst.Line != 0 && cfg.Burst > 0 {
			rated[burst] = rated[burst] || cfg.Rate != seawall.Off || at("fleet_rate").Line != 0
		}
	}
	for at, used := range rated {
		if !used {
			r.WarnAt(at, "burst does nothing without a rate, and the file sets none")
		}
	}
}

// defaults are those of the program that reads the file, as far as the file shows.
func (f *File) defaults() seawall.Config {
	if len(f.Routes) > 0 {
		return seawall.Config{Role: seawall.Client} // the proxy's
	}
	return seawall.Config{}
}
