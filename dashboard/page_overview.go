package dashboard

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
)

// bannerCommands is how many commands in trouble the page's banner names.
const bannerCommands = 4

// An overview is what the page needs to know of all commands, to search, sort and sum them.
type overview struct {
	feed.Tick
	Fleet    bool          `json:"fleet,omitempty"`
	Controls *pageControls `json:"controls,omitempty"`
	History  historySpan   `json:"history"`
	// Rate, Offered and Lost leave out replicas, whose calls their services count too.
	Rate    float64 `json:"rate"`
	Offered uint64  `json:"offered"`
	Lost    uint64  `json:"lost"`
	// Worst names the first few commands in trouble, worst first.
	Worst      []string         `json:"worst,omitempty"`
	Rows       []row            `json:"rows"` // in the report's order
	Overrides  []feed.Override  `json:"overrides,omitempty"`
	Bulkheads  []feed.Bulkhead  `json:"bulkheads,omitempty"`
	Collapsers []feed.Collapser `json:"collapsers,omitempty"`
	Targets    []feed.Target    `json:"targets,omitempty"`
}

// pageControls tell the page that the controls are on, whether they need a token, and whether they change a fleet's store.
type pageControls struct {
	Token bool `json:"token"`
	Fleet bool `json:"fleet"`
}

// A historySpan is in milliseconds.
type historySpan struct {
	Step   int64 `json:"step"`
	Length int64 `json:"length"`
	Began  int64 `json:"began"`
	Newest int64 `json:"newest"`
}

// A row is a command in brief.
type row struct {
	Name string `json:"name"`
	// ID stands for the name in the page's requests, which would otherwise be too long for some proxies.
	ID    string        `json:"id"`
	Level feed.Level    `json:"level"`
	State breaker.State `json:"state"`
	// Rank is highest for the worst. A service ranks at least as high as its replicas.
	Rank        int     `json:"rank,omitempty"`
	Rate        float64 `json:"rate,omitempty"`
	Lost        uint64  `json:"lost,omitempty"`
	LostPercent float64 `json:"lost_percent,omitempty"`
	P99         float64 `json:"p99,omitempty"`
	Group       string  `json:"group,omitempty"`
	Bulkhead    string  `json:"bulkhead,omitempty"`
	ReplicaOf   string  `json:"replica_of,omitempty"`
	Cause       string  `json:"cause,omitempty"`
	// Trouble has the condition's words and the recent causes, for search.
	Trouble string `json:"trouble,omitempty"`
	// Hosts names those that stand out or are in most trouble, for search.
	Hosts []string `json:"hosts,omitempty"`
}

func overviewOf(r *feed.Report) *overview {
	o := &overview{Tick: r.Tick, Rows: make([]row, len(r.Commands)), Bulkheads: r.Bulkheads, Collapsers: r.Collapsers, Targets: r.Targets}
	var troubled []row
	for i := range r.Commands {
		c := &r.Commands[i]
		if o.Rows[i] = rowOf(c); c.Condition.Level.Trouble() {
			troubled = append(troubled, o.Rows[i])
		}
		o.Overrides = append(o.Overrides, c.Overrides...)
	}
	for i := range r.Commands {
		c := &r.Commands[i]
		if c.ReplicaOf != "" {
			if service, ok := indexOf(r, c.ReplicaOf); ok && r.Commands[service].ReplicaOf == "" {
				o.Rows[service].Rank = max(o.Rows[service].Rank, o.Rows[i].Rank)
				continue
			}
			o.Rows[i].ReplicaOf = "" // it has no tile to go under, so it gets its own
		}
		o.Rate, o.Offered, o.Lost = o.Rate+c.Rate, o.Offered+c.Offered, o.Lost+c.Lost
	}
	slices.SortStableFunc(troubled, func(a, b row) int { return cmp.Compare(b.Rank, a.Rank) })
	for _, row := range troubled[:min(len(troubled), bannerCommands)] {
		o.Worst = append(o.Worst, row.Name)
	}
	return o
}

func rowOf(c *feed.Command) row {
	r := row{
		Name: c.Name, ID: strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(c.Name))), 36),
		Level: c.Condition.Level, State: c.State, Rank: rankOf(c), Rate: c.Rate, Lost: c.Lost, LostPercent: c.LostPercent, P99: c.Latency.P99,
		Group: c.Group, Bulkhead: c.Bulkhead, ReplicaOf: c.ReplicaOf, Cause: c.Condition.Cause,
	}
	if c.Condition.What != "" {
		r.Trouble = c.Condition.String()
	}
	for _, cause := range c.Causes {
		r.Trouble += "\n" + cause.Text
	}
	if c.Hosts != nil {
		if c.Hosts.Worst != nil {
			r.Hosts = append(r.Hosts, c.Hosts.Worst.Host)
		}
		for _, odd := range c.Hosts.Odd {
			r.Hosts = append(r.Hosts, odd.Host)
		}
	}
	return r
}

// rankOf is coarser than [feed.Compare], so that tiles do not trade places over a few calls.
func rankOf(c *feed.Command) int {
	rank := 10 * c.Condition.Level.Rank()
	switch {
	case !c.Condition.Level.Trouble():
		return rank
	case c.State == breaker.ForcedOpen, c.ReplicaOf != "":
		return rank - 1 // someone knows of it already, or its service works around it
	default:
		return rank + min(int(c.LostPercent)/20, 4)
	}
}
