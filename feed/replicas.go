package feed

import (
	"fmt"

	"github.com/seawall-go/seawall/stream"
)

// A replica that is slow or gives wrong answers soon gets so few calls that its own counts show nothing. What shows
// is its share of its service's calls.

const (
	// A replica is avoided if it has less than 1/avoidedFactor of an even share.
	avoidedFactor = 5
	// avoidedMargin calls are first taken off that share, since a small one is often missed by chance.
	avoidedMargin = 10
)

// setEvenShares gives each replica its EvenShare, and assesses it again. now is in Unix milliseconds.
func setEvenShares(commands []Command, now int64) {
	demand, replicas := map[string]uint64{}, map[string]uint64{}
	for i := range commands {
		if c := &commands[i]; c.ReplicaOf != "" {
			demand[c.ReplicaOf] += c.demand()
			replicas[c.ReplicaOf]++
		}
	}
	for i := range commands {
		c := &commands[i]
		if c.ReplicaOf != "" && float64(now-max(c.Defined, c.Since)) >= 1000*c.Window {
			c.EvenShare = demand[c.ReplicaOf] / replicas[c.ReplicaOf]
			c.Assess()
		}
	}
}

// demand counts open streams too, since a replica that holds many is rightly given fewer calls.
func (c *Command) demand() uint64 { return c.Offered + uint64(c.InFlight+c.Streams) }

func (c *Command) isAvoided() bool { return avoidedFactor*c.demand()+avoidedMargin <= c.EvenShare }

func (c *Command) avoided() Condition {
	n := c.demand()
	why := fmt.Sprintf("it has had %d %s, where an even share is %d", n, pick(n, "call", "calls"), c.EvenShare)
	if bad := c.Rolling.Of(stream.BadRequest); 2*bad > n {
		why += fmt.Sprintf("; %d %s", bad, pick(bad, "was a bad request", "were bad requests"))
	}
	return Condition{Level: Warning, Problem: "avoided", What: "is avoided", Why: why}
}
