package share_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/internal/share"
	"github.com/seawall-go/seawall/internal/share/sharetest"
)

const fleetRate = 10_000

// A tap is a rate limit under a smooth flow of calls.
type tap struct {
	*sharetest.Node
	mu                   sync.Mutex
	demand, asked, share float64
	since                time.Time
}

func (p *tap) Demand() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return uint64(p.asked + p.demand*time.Since(p.since).Seconds())
}

func (p *tap) SetShare(share float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.share = share
}

func (p *tap) ask(demand float64) {
	asked := p.Demand()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked, p.demand, p.since = float64(asked), demand, time.Now()
}

func (p *tap) admitted() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(p.demand, p.share*fleetRate)
}

type tapFleet struct {
	*testing.T
	network *sharetest.Network
	taps    []*tap
}

// withTaps runs a test on fleets of several sizes, which have settled under three times the rate.
func withTaps(t *testing.T, test func(f *tapFleet), sizes ...int) {
	for _, size := range sizes {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := &tapFleet{T: t, network: sharetest.New(1, 20*time.Millisecond, 0.02)}
				for range size {
					f.taps = append(f.taps, f.start(0, 3*fleetRate/float64(size)))
					time.Sleep(time.Second / time.Duration(size))
				}
				f.expect(0.9, 1.1)
				test(f)
			})
		})
	}
}

func (f *tapFleet) start(side int, demand float64) *tap {
	p := new(tap)
	p.ask(demand)
	p.Node = f.network.JoinOn(side, func() []share.Command { return []share.Command{{Name: "pay", Rate: fleetRate, Limit: p}} })
	f.Cleanup(p.Leave)
	return p
}

// used is the part of the rate that the fleet admits, as a mean over the next second.
func (f *tapFleet) used() (part float64) {
	for range 10 {
		time.Sleep(100 * time.Millisecond)
		for _, p := range f.taps {
			part += p.admitted() / fleetRate / 10
		}
	}
	return part
}

// expect allows 3 s, and then checks each of the next two.
func (f *tapFleet) expect(least, most float64) {
	f.Helper()
	time.Sleep(3 * time.Second)
	for range 2 {
		require.InDelta(f, (least+most)/2, f.used(), (most-least)/2)
	}
}

func TestTheRateFollowsTheDemand(t *testing.T) {
	withTaps(t, func(f *tapFleet) {
		for _, demand := range []func(i, of float64) float64{
			func(i, _ float64) float64 { return 2 * fleetRate * math.Pow(0.5, i) },
			func(i, of float64) float64 { return 2 * fleetRate * math.Pow(0.1, of-1-i) },
			func(i, of float64) float64 { return math.Mod(i, 2) * 3 * fleetRate / of },
			func(i, of float64) float64 { return math.Mod(i+1, 2) * 3 * fleetRate / of },
		} {
			for i, p := range f.taps {
				p.ask(demand(float64(i), float64(len(f.taps))))
			}
			f.expect(0.9, 1.1)
		}
	}, 2, 5, 40)
}

func TestNothingIsRefusedUnderTheRate(t *testing.T) {
	withTaps(t, func(f *tapFleet) {
		for i, p := range f.taps {
			p.ask(0.4 * fleetRate * math.Pow(0.5, float64(i)))
		}
		time.Sleep(3 * time.Second)
		for _, p := range f.taps {
			assert.InDelta(f, p.demand, p.admitted(), 0)
		}
	}, 2, 50)
}

func TestARollingRestartKeepsTheRate(t *testing.T) {
	for _, crash := range []bool{false, true} {
		withTaps(t, func(f *tapFleet) {
			for i, p := range f.taps[:len(f.taps)/2] {
				if crash {
					p.Move(sharetest.Offline)
				}
				p.Leave()
				f.taps[i] = f.start(0, p.demand)
				assert.Less(f, f.used(), 1.1)
			}
			f.expect(0.9, 1.1)
		}, 2, 20)
	}
}

func TestTheRestTakeOverFromThoseThatLeaveAtOnceAndFromTheDeadLater(t *testing.T) {
	withTaps(t, func(f *tapFleet) {
		f.taps[0].Leave()
		f.taps = f.taps[1:]
		f.expect(0.9, 1.1)

		f.taps[0].Move(sharetest.Offline)
		f.taps = f.taps[1:]
		f.expect(0.6, 0.7)
		time.Sleep(5 * time.Minute)
		f.expect(0.9, 1.1)
	}, 4)
}

func TestCutOffInstancesNeitherExceedTheRateNorStarve(t *testing.T) {
	for _, side := range []func(i int) int{
		func(int) int { return sharetest.Offline },
		func(i int) int { return i % 3 },
		func(i int) int { return min(i-1, 0) }, // only the busy one is offline
	} {
		withTaps(t, func(f *tapFleet) {
			for _, p := range f.taps[1:] {
				p.ask(0)
			}
			f.taps[0].ask(3 * fleetRate)
			f.expect(0.9, 1.1)
			for i, p := range f.taps {
				p.Move(side(i))
			}
			assert.Less(f, max(f.used(), f.used()), 1.1)
			for _, p := range f.taps {
				p.ask(fleetRate)
			}
			f.expect(0.9, 1.1)
			for _, p := range f.taps {
				assert.Greater(f, p.admitted(), 0.8*fleetRate/float64(len(f.taps)))
				p.Move(0)
			}
			f.expect(0.9, 1.1)
		}, 2, 40)
	}
}

func TestAFleetThatHasJustStartedKeepsItsSharesWhenItIsSplit(t *testing.T) {
	for _, sides := range [][]int{{0, 0, 1, 1, 1}, {0, 1, 2, 3, 4}} {
		synctest.Test(t, func(t *testing.T) {
			f := &tapFleet{T: t, network: sharetest.New(1, time.Millisecond, 0)}
			for range sides {
				f.taps = append(f.taps, f.start(0, fleetRate))
			}
			time.Sleep(2300 * time.Millisecond)
			for i, p := range f.taps {
				p.Move(sides[i])
			}
			f.expect(0.99, 1.01)
		})
	}
}

func TestALongOutageKeepsTheSharesAndANewcomerTakesATenth(t *testing.T) {
	withTaps(t, func(f *tapFleet) {
		for _, p := range f.taps {
			p.Move(sharetest.Offline)
		}
		time.Sleep(10 * time.Minute)
		f.expect(0.99, 1.01)
		f.taps = append(f.taps, f.start(sharetest.Offline, fleetRate))
		f.expect(1.09, 1.11)
	}, 3)
}

// A share that could fall freely but grow only slowly would shrink under a demand that varies.
func TestUnsteadyDemandKeepsItsRateWhileInstancesKeepCrashing(t *testing.T) {
	withTaps(t, func(f *tapFleet) {
		random, usual := rand.New(rand.NewPCG(1, 0)), f.taps[0].demand
		var used float64
		const seconds = 6
		for i := range 2 * seconds {
			f.taps[i].Move(sharetest.Offline)
			f.taps[i].Leave()
			f.taps[i] = f.start(0, usual)
			for _, p := range f.taps {
				p.ask(usual * (0.4 + 1.2*random.Float64()))
			}
			time.Sleep(500 * time.Millisecond)
			if i >= seconds {
				for _, p := range f.taps {
					used += p.admitted() / fleetRate / seconds
				}
			}
		}
		f.Log(used)
		assert.InDelta(f, 1, used, 0.06)
	}, 100)
}
