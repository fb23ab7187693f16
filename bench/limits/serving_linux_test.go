package limits

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/internal/limit"
)

const seriesPerCommand = 68

// besiege fills every place on the paths with clients that never read. They come in three waves, so that
// they hold reports of different ages. One more client then reads a whole scrape.
func besiege(t *testing.T, source feed.Source, commands int, paths ...string) {
	mux := http.NewServeMux()
	mux.Handle("/metrics", seawallprom.Handler(source))
	if len(paths) > 0 {
		mux.Handle("/", dashboard.Handler(source))
		mux.Handle("/hystrix.stream", dashboard.HystrixStream(source))
	}
	s := serve(t, mux)
	for wave := range 3 {
		if wave > 0 {
			time.Sleep(2100 * time.Millisecond)
		}
		s.stall("/metrics", limit.Scrapes/3)
		for _, path := range paths {
			s.stall(path, limit.FeedClients/3)
		}
	}
	require.Greater(t, s.lines("/metrics"), commands*seriesPerCommand)
}

func everyPath() []string {
	return []string{"/snapshots", "/page.json", "/seawall.stream", "/hystrix.stream"}
}

func TestStalledClientsOf1000Commands(t *testing.T)   { stalledClients(t, 1000, 550) }
func TestStalledClientsOf10000Commands(t *testing.T)  { stalledClients(t, 10_000, 1200) }
func TestStalledClientsOf100000Commands(t *testing.T) { stalledClients(t, limit.Commands, 6000) }

func stalledClients(t *testing.T, commands int, capMiB uint64) {
	underCap(t, capMiB, func(t *testing.T) {
		eng := newEngine(t)
		define(t, eng, commands, 40)
		besiege(t, eng, commands, everyPath()...)
	})
}

func TestScrapesOf100000Commands(t *testing.T) {
	underCap(t, 1500, func(t *testing.T) {
		eng := newEngine(t)
		define(t, eng, limit.Commands, 40)
		besiege(t, eng, limit.Commands)
	})
}

// A publisher sends a fleet the reports of made-up hosts, whose commands are all like one real one.
type publisher struct {
	t     *testing.T
	fleet *fleet.Fleet
	inbox *fleet.Inbox
	model *feed.Report
	hosts int
}

func newPublisher(t *testing.T) *publisher {
	eng := seawall.New(nil)
	defer eng.Close()
	define(t, eng, 1, 40)
	f := fleet.New(&fleet.Options{Expiry: time.Hour})
	t.Cleanup(f.Close)
	inbox, err := f.Inbox("nats")
	require.NoError(t, err)
	return &publisher{t: t, fleet: f, inbox: inbox, model: feed.Sample(eng)}
}

// addHost reports n commands, whose names are numbers that start at first.
func (p *publisher) addHost(first, n int, leave bool) {
	const perMessage = 250
	p.hosts++
	m := fleet.Message{Version: feed.Version, Instance: fmt.Sprint("instance-", p.hosts), Host: fmt.Sprint("host-", p.hosts)}
	m.Tick = p.model.Tick
	for i := range n {
		c, d := p.model.Commands[0], p.model.Details[0]
		c.Name = fmt.Sprintf("%040d", first+i)
		d.Name = c.Name
		m.Commands, m.Details = append(m.Commands, c), append(m.Details, d)
		if last := i == n-1; last || len(m.Commands) == perMessage {
			m.Sequence, m.Leaving = m.Sequence+1, last && leave
			data, err := json.Marshal(m)
			require.NoError(p.t, err)
			p.inbox.Receive(data)
			synctest.Wait()
			m.Commands, m.Details = m.Commands[:0], m.Details[:0]
		}
	}
}

// fill has that many hosts share the most records that a fleet may hold, and then besieges it.
func (p *publisher) fill(hosts int) {
	commands := limit.FleetRecords / hosts
	for range hosts {
		p.addHost(0, commands, false)
	}
	report := p.fleet.Report("")
	require.Equal(p.t, hosts, report.Hosts)
	require.Equal(p.t, commands, len(report.Commands))
	for _, target := range report.Targets {
		require.Zero(p.t, target.Skipped)
	}
	besiege(p.t, p.fleet, commands+len(report.Lapsed), everyPath()...)
}

func TestAFleetOfTheMostHosts(t *testing.T) {
	underCap(t, 1400, func(t *testing.T) { newPublisher(t).fill(limit.FleetTargets - 1) }) // the inbox is a target too
}

func TestAFleetOfTheMostCommands(t *testing.T) {
	underCap(t, 3000, func(t *testing.T) {
		const each = 10_000
		p := newPublisher(t)
		for first := 0; first < limit.FleetSilentRecords; first += each {
			p.addHost(limit.FleetCommands+first, each, true)
			time.Sleep(time.Second)
		}
		require.Equal(t, limit.FleetSilentRecords, len(p.fleet.Report("").Lapsed))
		p.fill(limit.FleetRecords / limit.FleetCommands)
	})
}
