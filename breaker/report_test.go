package breaker

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/health"
	"github.com/seawall-go/seawall/stream"
)

func TestMarginIsExactlyTheFewestErrorsThatCouldTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		rules := DefaultRules()
		rules.MinCalls, rules.ErrorPercent = random.IntN(40), random.IntN(100)
		calls := random.Int64N(60)
		errors := random.Int64N(calls + 1)
		trips := func(calls, errors int64) bool {
			return calls >= max(int64(rules.MinCalls), 1) && 100*errors >= int64(rules.ErrorPercent)*calls
		}

		trip, margin := rules.judge(view{Tally: health.Tally{Calls: calls, Errors: errors}}, rules.ErrorPercent)
		require.Equal(t, trips(calls, errors), trip.Cause != "")
		var fewest int64
		for ; !trips(max(calls+fewest, int64(rules.MinCalls), 1), errors+fewest); fewest++ {
		}
		require.Equal(t, fewest, margin, "%d of %d under %+v", errors, calls, rules)
	}
}

// meddler is a policy during whose next decision something else happens.
type meddler struct {
	policy
	meanwhile func()
	decisions int
}

func (m *meddler) judge(v view) (Reason, int64) {
	if m.decisions++; m.meanwhile != nil {
		defer m.meanwhile()
		m.meanwhile = nil
	}
	return m.policy.judge(v)
}

func withMeddler(t *testing.T, test func(b *Breaker, m *meddler, report func(int, stream.Kind))) {
	synctest.Test(t, func(*testing.T) {
		b := New("c", Rules{}, nil)
		defer b.Close()
		m := &meddler{policy: b.policy}
		b.policy = m
		test(b, m, func(n int, outcome stream.Kind) {
			for range n {
				b.Report(nil, &stream.Record{Kind: outcome})
			}
		})
	})
}

func TestReportThatComparesWithTheOldMarginIsStillJudged(t *testing.T) {
	withMeddler(t, func(b *Breaker, m *meddler, report func(int, stream.Kind)) {
		report(9, stream.Success)
		report(9, stream.Failure)
		// Under the new rule there is no margin left, but this report sees the old one.
		m.meanwhile = func() { report(1, stream.Success) }
		b.Configure(Rules{MinCalls: 19, ErrorPercent: 40})
		assert.Equal(t, Open, b.State())
	})
}

func TestPolicyIsAskedOnlyWhenItsMarginIsUsedUp(t *testing.T) {
	withMeddler(t, func(b *Breaker, m *meddler, report func(int, stream.Kind)) {
		for range 10_000 {
			report(4, stream.Success)
			report(1, stream.Failure)
		}
		assert.Less(t, m.decisions, 20)
		report(30_000, stream.Failure)
		require.Equal(t, Open, b.State())
		asked := m.decisions
		report(1000, stream.Failure)
		assert.Equal(t, asked, m.decisions)
	})
}
