package seawall

import (
	"cmp"

	"github.com/seawall-go/seawall/internal/diagnose"
)

// The causes of what happens in Seawall's own hands.
const (
	causeTimeout      = diagnose.Timeout
	causeCallerLeft   = "caller left"
	causeCallerGaveUp = "no answer before the caller gave up"
	causeStalled      = "caller stopped sending"
	causeQueued       = "timed out in our own queue"
	causeStopped      = "our own process was stopped or starved"
	causePanic        = "panic"
)

// describe gives the user's description of err, or else the built-in one.
func (c *Command) describe(s *settings, err error, builtIn string) string {
	if s.Describe == nil {
		return builtIn
	}
	return c.askDescribe(s, err, builtIn)
}

func (c *Command) askDescribe(s *settings, err error, builtIn string) (cause string) {
	defer c.contain("Describe")
	cause = builtIn // also if it panics
	return cmp.Or(diagnose.Shorten(s.Describe(err)), builtIn)
}
