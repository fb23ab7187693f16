package feed

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

// A Level says how much attention a command needs.
type Level string

// The levels, from best to worst.
const (
	Idle      Level = "idle"      // it has no recent calls
	Good      Level = "good"      // its callers get answers
	Overruled Level = "overruled" // the same, but its circuit is forced closed or disabled
	Warning   Level = "warning"   // something is wrong, but most callers get answers
	Down      Level = "down"      // most callers get no answer, or its circuit is refusing them
)

// Rank orders the levels, from 0 for [Idle] to 4 for [Down]. An unknown level has -1.
func (l Level) Rank() int { return slices.Index([]Level{Idle, Good, Overruled, Warning, Down}, l) }

// Trouble reports whether the level is [Warning] or [Down].
func (l Level) Trouble() bool { return l == Warning || l == Down }

// A Condition is how a command is doing. Only Level is set unless the command is in trouble.
type Condition struct {
	Level Level `json:"level"`
	// Problem is "forced_open", "open", "losing", "stuck", "recovering", "slow", "bad_requests", "overrun", "avoided" or "host".
	Problem string `json:"problem,omitempty"`
	// What is a phrase to follow the command's name, such as "is open".
	What string `json:"what,omitempty"`
	// Why gives the evidence, such as "14 of 20 calls failed".
	Why string `json:"why,omitempty"`
	// Cause is the commonest error behind it, such as "connection refused", if one is known.
	Cause string `json:"cause,omitempty"`
	// Since is when the trouble began, or 0 if that is not known.
	Since int64 `json:"since,omitempty"`
}

// String gives a phrase such as "is open: 14 of 20 calls failed (connection refused)", or else the level.
func (c Condition) String() string {
	switch {
	case c.What == "":
		return string(c.Level)
	case c.Cause == "":
		return c.What + ": " + c.Why
	default:
		return c.What + ": " + c.Why + " (" + c.Cause + ")"
	}
}

const (
	// A command is down when it has lost downPercent of the window's calls, or recentDownPercent of the
	// recent ones. The second is higher because it judges fewer calls.
	downPercent       = 50
	recentDownPercent = 80
	// minLost is the fewest lost or stuck calls that can put a command down, and the fewest answers that show a recovery.
	minLost = 3
)

// Assess works out Offered, Lost, LostPercent, Condition and TimeoutAdvice from the other fields. [Sample] calls it,
// and so must code that builds or merges records.
func (c *Command) Assess() {
	c.Offered, c.Lost = health.Offered(bucket.Counts(c.Rolling), c.StreamsEnded, c.Streams), bucket.Counts(c.Rolling).Lost()
	c.LostPercent = Brief(percent(c.Lost, c.Offered))
	c.Condition = c.condition()
	if strings.Contains(c.Condition.Why, c.Condition.Cause) {
		c.Condition.Cause = "" // "timed out" adds nothing to "3 of 9 calls timed out"
	}
	if c.ReplicaOf != "" && c.Condition.Level == Down {
		c.Condition.Level = Warning // the service's own record says whether callers suffer
	}
	if c.Condition.Level.Trouble() && c.Condition.Problem != "host" && c.Condition.Problem != "recovering" {
		c.Condition.Since = cmp.Or(c.TroubleSince, c.Condition.Since)
	}
	if c.Drill && c.Condition.What != "" {
		c.Condition.What += " (drill)"
	}
	c.TimeoutAdvice = c.timeoutAdvice()
}

// Compare orders commands worst first: by level, then by the share of calls lost, then by name.
func Compare(a, b *Command) int {
	return cmp.Or(
		cmp.Compare(b.Condition.Level.Rank(), a.Condition.Level.Rank()),
		cmp.Compare(b.LostPercent, a.LostPercent),
		cmp.Compare(a.Name, b.Name),
	)
}

func (c *Command) condition() Condition {
	threshold := float64(health.WarningPercent)
	if c.ErrorThreshold > 0 {
		threshold = min(threshold, float64(c.ErrorThreshold)/2)
	}
	recent := percent(c.RecentLost, c.RecentOffered)
	switch {
	case c.State.Refusing():
		return c.refusing()
	case c.RampShare > 0:
		return Condition{Warning, "recovering", "is recovering", "admitting " + PercentText(100*c.RampShare) + " of calls", "", c.Since}
	case c.LostPercent >= threshold && c.justClosed(threshold):
		return Condition{Warning, "recovering", "is recovering", "its circuit has just closed", "", c.Since}
	case c.LostPercent >= downPercent && c.RecentOffered >= minLost && recent < threshold:
		return Condition{Level: Warning, Problem: "recovering", What: "is recovering", Why: c.lossText() + ", but not the latest"}
	case c.LostPercent >= downPercent && c.Lost >= minLost:
		return c.losing(Down)
	case c.losingLatest():
		return Condition{Down, "losing", "has started to lose calls", c.lossText() + ", including most of the latest", c.cause(), 0}
	case c.Stuck >= minLost, c.Stuck > 0 && c.LostPercent < threshold:
		return c.stuck()
	case c.LostPercent >= threshold:
		return c.losing(Warning)
	case c.Slow > 0 && percent(c.Slow, c.Calls) >= health.WarningPercent:
		return Condition{Level: Warning, Problem: "slow", What: "is slow", Why: countText(uint64(c.Slow), uint64(c.Calls), "was slow", "were slow")}
	case bucket.Counts(c.Rolling).MostlyBadRequests():
		why := countText(c.Rolling.Of(stream.BadRequest), c.Offered, "was a bad request", "were bad requests")
		return Condition{Level: Warning, Problem: "bad_requests", What: "turns down nearly every request", Why: why}
	case c.Rolling.Of(stream.Overrun) > 0:
		why := countText(c.Rolling.Of(stream.Overrun), c.Offered, "held its caller past the timeout", "held their callers past the timeout")
		return Condition{Level: Warning, Problem: "overrun", What: "ignores its timeout", Why: why}
	case c.isAvoided():
		return c.avoided()
	case c.Hosts != nil && (c.Hosts.Worst != nil && c.Hosts.Worst.Condition.Level == Down || len(c.Hosts.Odd) > 0):
		return c.Hosts.condition()
	case c.State != breaker.Closed:
		return Condition{Level: Overruled}
	case c.idle():
		return Condition{Level: Idle}
	default:
		return Condition{Level: Good}
	}
}

func (c *Command) idle() bool { return c.Offered == 0 && c.InFlight == 0 && c.Streams == 0 }

func (c *Command) losingLatest() bool {
	return percent(c.RecentLost, c.RecentOffered) >= recentDownPercent && c.RecentLost >= minLost
}

// stuck describes calls that pile up with no answer. That is only a warning while others are answered, or if
// none has ever been, since they may always take this long.
func (c *Command) stuck() Condition {
	is := Condition{Level: Warning, Problem: "stuck", What: "is not answering"}
	is.Why = fmt.Sprintf("%d %s waiting", c.Stuck, pick(uint64(c.Stuck), "call is still", "calls are still"))
	if c.UsualTail > 0 {
		is.Why += ", where an answer usually comes within " + secondsText(c.UsualTail)
	}
	switch {
	case c.RecentOffered > c.RecentLost:
		is.What = "is not answering some calls"
	case c.UsualTail == 0:
		is.What = "has not answered yet"
	case c.Stuck >= minLost:
		is.Level = Down
	}
	return is
}

// justClosed holds if the window's losses are from before the circuit closed: the window still has the
// circuit's refusals, and neither the errors since then nor the other ways to lose a call reach the threshold.
func (c *Command) justClosed(threshold float64) bool {
	n := c.Rolling.Of
	others := n(stream.Shed|stream.Rejected|stream.Local) + n(stream.Canceled) - min(n(stream.Hedge), n(stream.Canceled))
	return n(stream.ShortCircuited) > n(stream.Shed) && c.ErrorPercent < threshold && percent(others, c.Offered) < threshold
}

// refusing describes a circuit that is open, half-open or forced open.
func (c *Command) refusing() Condition {
	is := Condition{Level: Down, Problem: "open", What: "is open", Why: cmp.Or(c.Reason.Text, "it was open when first seen"), Since: c.Since}
	switch {
	case c.State == breaker.ForcedOpen:
		is.Problem, is.What, is.Why = "forced_open", "is forced open", "a setting or an operator forced it"
		for _, o := range c.Overrides {
			if o.Settings["mode"] == "forced_open" {
				is.Why = cmp.Or(o.Note, "an operator forced it")
			}
		}
	case c.Trip != nil:
		is.Why, is.Since = cmp.Or(c.Trip.Reason.Text, is.Why), c.Trip.Time
		if c.ReplicaOf != "" && c.Trip.Reason.Cause == breaker.CustomRule {
			is.Why = "it kept failing while other replicas answered"
		}
		is.Cause = c.cause()
		if causes := c.Trip.Causes; len(causes) > 0 {
			if is.Cause = cmp.Or(c.Cause, causes[0].Text); is.Cause != causes[0].Text {
				is.Why += " (" + causes[0].Text + "), and probes now fail in another way"
			}
		}
	}
	if c.Hosts != nil && c.Hosts.Open < c.Hosts.Reporting {
		is.What += fmt.Sprintf(" on %d of %d hosts", c.Hosts.Open, c.Hosts.Reporting)
	}
	if c.Trip != nil && c.Trip.Reason.Cause == breaker.FleetEvidence {
		is.What += ", on other instances' evidence"
	}
	if len(c.CutOff) > 0 {
		is.What += c.cutOffText()
		if c.LostPercent < downPercent && !c.losingLatest() {
			is.Level = Warning
		}
	}
	if c.idle() {
		is.Level = Warning // a circuit stays open until a call comes, but nobody is losing by it
	}
	return is
}

// cutOffText is empty if all that is being called is cut off, since a list would then hide a total outage.
func (c *Command) cutOffText() string {
	const fewParts = 3
	switch text := " for " + breaker.Parts(c.CutOff).String(); {
	case c.RecentOffered > c.RecentLost:
		return text + "; the rest is served"
	case c.Offered > c.Lost && len(c.CutOff) <= fewParts:
		return text
	default:
		return ""
	}
}

func (c *Command) losing(level Level) Condition {
	return Condition{level, "losing", "is losing " + PercentText(c.LostPercent) + " of calls", c.lossText(), c.cause(), 0}
}

// A loss is a way to lose a call, with its phrase for one call and for several.
type loss struct {
	count     uint64
	one, many string
}

// lossText says how many calls were lost, and how most of them were.
func (c *Command) lossText() string {
	n := c.Rolling.Of
	less := func(all, part stream.Kind) uint64 { return n(all) - min(n(part), n(all)) }
	most := slices.MaxFunc([]loss{
		{n(stream.Local), "failed for a reason in our own process", "failed for a reason in our own process"},
		{n(stream.Broken), "broke after its answer began", "broke after their answers began"},
		{n(stream.Failure), "failed", "failed"},
		{n(stream.Timeout), "timed out", "timed out"},
		{less(stream.Canceled, stream.Hedge), "was given up by its caller", "were given up by their callers"},
		{less(stream.Rejected, stream.Limited), "met a full bulkhead", "met a full bulkhead"},
		{n(stream.Limited), "was over the rate limit", "were over the rate limit"},
		{n(stream.Shed), "was shed to limit load", "were shed to limit load"},
		{less(stream.ShortCircuited, stream.Shed), "was refused by the circuit", "were refused by the circuit"},
	}, func(a, b loss) int { return cmp.Compare(a.count, b.count) })
	switch text := countText(c.Lost, c.Offered, "was lost", "were lost"); {
	case most.count >= c.Lost:
		return countText(c.Lost, c.Offered, most.one, most.many)
	case 2*most.count > c.Lost:
		return text + "; most " + most.many
	default:
		return text
	}
}

// cause is Cause, unless errors explain few of the lost calls.
func (c *Command) cause() string {
	if !c.State.Refusing() && percent(c.Rolling.Of(stream.Failure|stream.Timeout), c.Lost) < health.WarningPercent {
		return ""
	}
	return c.Cause
}

// Culprit names the host whose trouble a merged command's condition tells of, or is empty.
func (c *Command) Culprit() string {
	switch {
	case c.Hosts == nil || c.Hosts.oddest() == nil:
		return ""
	case c.Trip != nil:
		return c.Trip.Host
	default:
		return c.Hosts.oddest().Host
	}
}

func (h *Hosts) oddest() *Host {
	if h.Worst == nil && len(h.Odd) > 0 {
		return &h.Odd[0]
	}
	return h.Worst
}

// condition describes trouble on too few hosts to show in the sums.
func (h *Hosts) condition() Condition {
	host := h.oddest()
	is := Condition{Level: Warning, Problem: "host", What: "has an odd host out", Cause: host.Condition.Cause, Since: host.Condition.Since}
	switch {
	case host.Condition.What != "":
		is.Why = "one host " + host.Condition.What
	case host.Why == "errors":
		is.Why = "one host has " + PercentText(host.ErrorPercent) + " errors"
	case host.Why == "latency":
		is.Why = "one host is slower than the rest"
	default:
		is.Why = "one host is in another state than the rest"
	}
	return is
}

func percent[N int64 | uint64](part, whole N) float64 {
	return 100 * float64(part) / float64(max(whole, 1))
}

// PercentText writes a share as conditions do. It rounds down, so that a share under a threshold never seems to have met it.
func PercentText(p float64) string {
	if p > 0 && p < 0.1 {
		return "<0.1%"
	}
	scale := 1.0
	if p < 10 {
		scale = 10
	}
	return strconv.FormatFloat(math.Floor(p*scale+1e-9)/scale, 'f', -1, 64) + "%"
}

func countText(n, of uint64, one, many string) string {
	return fmt.Sprintf("%d of %d %s %s", n, of, pick(of, "call", "calls"), pick(n, one, many))
}

func pick(n uint64, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
