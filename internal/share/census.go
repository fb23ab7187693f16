package share

import (
	"maps"
	"slices"
	"time"

	"github.com/seawall-go/seawall/internal/limit"
)

const (
	// groups is about the square root of the largest usual fleet, which makes the fewest messages there.
	groups = 32
	// round is the time between an instance's reports.
	round = 500 * time.Millisecond
	// expiry lets two messages in a row be lost.
	expiry = 3*round + round/2
	// takeover is how long a group may go without a sum before another member sends it, well before it expires.
	takeover = 2*round + step
	// lostMemory is how long a silent instance is taken to be cut off and still running, rather than dead.
	lostMemory = 5 * time.Minute
)

// A census is what one instance has heard of the others.
type census struct {
	members map[string]source // the rest of its group, by sender
	sums    [groups]source    // the other groups

	speaker string    // the member that last sent the sum of its own group
	spoke   time.Time // and when
}

// A source is the last message of a member or a group.
type source struct {
	heard    time.Time
	commands map[string]figures
}

func (s source) live(now time.Time) bool { return now.Sub(s.heard) < expiry }

// of gives a command's figures. Of a silent source only the number of its instances still counts.
func (s source) of(command string, now time.Time) figures {
	f := s.commands[command]
	if !s.live(now) {
		return figures{Lost: f.Limited + f.Lost}
	}
	if now.Sub(s.heard) > round+step {
		f.Unsure = f.Limited
	}
	return f
}

// hearMember takes a report. One with no commands is a goodbye.
func (c *census) hearMember(m message, now time.Time) {
	if _, known := c.members[m.From]; len(m.Commands) == 0 {
		if delete(c.members, m.From); m.From == c.speaker {
			c.spoke = time.Time{}
		}
	} else if known || len(c.members) < limit.ShareGroupMembers-1 {
		c.members[m.From] = source{now, m.Commands}
	}
}

// others adds up a command's figures on every other instance.
func (c *census) others(command string, now time.Time) (total figures) {
	for _, s := range c.members {
		total.add(s.of(command, now))
	}
	for _, s := range c.sums {
		total.add(s.of(command, now))
	}
	return total
}

// hearSum takes a sum. Of two members that speak for one group, the one with the lower id goes on.
func (c *census) hearSum(m message, self string, group int, now time.Time) {
	if m.Group != group {
		c.sums[m.Group] = source{now, m.Commands}
	} else if c.speaker != self || m.From < self {
		c.speaker, c.spoke = m.From, now
	}
}

// speaks reports whether the instance is to send its group's sum, as it does when nobody else has lately.
func (c *census) speaks(self string, now time.Time) bool {
	if now.Sub(c.spoke) >= takeover {
		c.speaker = self
	}
	return c.speaker == self
}

// groupSum adds the group's figures to the instance's own. It reports whether there was room for them all.
func (c *census) groupSum(own map[string]figures, now time.Time) (_ map[string]figures, whole bool) {
	sum := map[string]figures{}
	maps.Copy(sum, own)
	for _, s := range c.members {
		for name := range s.commands {
			f := sum[name]
			f.add(s.of(name, now))
			sum[name] = f
		}
	}
	maps.DeleteFunc(sum, func(_ string, f figures) bool { return f == figures{} })
	if len(sum) <= limit.SharedCommands {
		return sum, true
	}
	for _, name := range slices.Sorted(maps.Keys(sum))[limit.SharedCommands:] {
		delete(sum, name)
	}
	return sum, false
}

// forget drops the sources that were last heard before a time.
func (c *census) forget(before time.Time) {
	maps.DeleteFunc(c.members, func(_ string, s source) bool { return s.heard.Before(before) })
	for i, s := range c.sums {
		if s.heard.Before(before) {
			c.sums[i] = source{}
		}
	}
}
