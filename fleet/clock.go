package fleet

import (
	"slices"
	"time"

	"github.com/seawall-go/seawall/feed"
)

// clockTolerance is how far a host's clock may seem to be from ours before its times are corrected.
// Ordinary delays in the network stay under it.
const clockTolerance = 2 * time.Second

// A clockShift is the milliseconds to add to a host's times to get the fleet's. Its methods copy what
// records point to, because reports that were handed out share it.
type clockShift int64

// syncClock compares the time of u's tick with now. If the difference has changed, it corrects what is stored.
func (tb *table) syncClock(h *host, u *update, now time.Time) {
	tick := u.report.Time
	change := clockShift(now.UnixMilli()-tick) - h.shift
	if tick <= 0 || max(change, -change) <= clockShift(clockTolerance.Milliseconds()) {
		return
	}
	h.shift += change
	for _, e := range h.commands {
		change.command(&e.record)
		if e.detail != nil {
			change.detail(e.detail)
		}
	}
	if h.tick.Time == 0 { // a feed's first tick follows its incidents; a later change must not move their IDs
		for _, in := range tb.incidents {
			if in.instance == u.instance {
				change.incident(&in.Incident)
			}
		}
	}
}

// times leaves 0, which means no time, as it is.
func (s clockShift) times(times ...*int64) {
	for _, t := range times {
		if *t != 0 {
			*t += int64(s)
		}
	}
}

func (s clockShift) command(c *feed.Command) {
	if s == 0 {
		return
	}
	s.times(&c.Since, &c.NextProbe, &c.TroubleSince, &c.Condition.Since)
	c.Causes = changed(c.Causes, s.cause)
	c.Overrides = changed(c.Overrides, func(o *feed.Override) { s.times(&o.Set, &o.Expires) })
	if c.Trip != nil {
		c.Trip = new(*c.Trip)
		s.transition(c.Trip)
	}
	if c.Hosts != nil {
		c.Hosts.Odd = changed(c.Hosts.Odd, func(h *feed.Host) { s.times(&h.Condition.Since) })
		if c.Hosts.Worst != nil {
			s.times(&c.Hosts.Worst.Condition.Since)
		}
	}
}

func (s clockShift) detail(d *feed.Detail) {
	if s != 0 {
		d.Transitions = changed(d.Transitions, s.transition)
	}
}

func (s clockShift) transition(t *feed.Transition) {
	s.times(&t.Time)
	t.Causes = changed(t.Causes, s.cause)
}

func (s clockShift) incident(in *feed.Incident) {
	s.times(&in.Start, &in.End)
	in.Causes = changed(in.Causes, s.cause)
	in.Actions = changed(in.Actions, func(a *feed.Action) { s.times(&a.Time) })
}

func (s clockShift) cause(c *feed.Cause) { s.times(&c.First, &c.Last) }

// changed returns a copy of list, with change applied to each element.
func changed[T any](list []T, change func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		change(&list[i])
	}
	return list
}
