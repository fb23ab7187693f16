package seawall

import "github.com/seawall-go/seawall/internal/share"

// Shared lists the commands that have a FleetRate or ShareEvidence, in order of name. It is for package
// natsfleet, whose Join does the sharing.
func (e *Engine) Shared() (shared []share.Command) {
	for _, c := range e.Commands() {
		s, part := c.settings.Load(), share.Command{Name: c.name}
		if s.FleetRate > 0 {
			part.Rate, part.Limit = s.FleetRate, sharedRate{c}
		}
		if s.ShareEvidence == On {
			part.Circuit = c.breaker
		}
		if part.Limit != nil || part.Circuit != nil {
			shared = append(shared, part)
		}
	}
	return shared
}

// sharedRate is a command's rate limit, as the fleet sees it.
type sharedRate struct{ *Command }

func (r sharedRate) Demand() uint64         { return r.rateDemand() }
func (r sharedRate) SetShare(share float64) { r.setRateShare(share) }
