package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

func fail(c *seawall.Command, n int, cause string) {
	for range n {
		c.Record(stream.Record{Kind: stream.Failure, Cause: cause})
	}
}

func TestHostsIncidentsBecomeOneThatOutlastsThemAndTheirAggregator(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, killA := w.instance("a")
		b, _ := w.instance("b")
		w.instance("healthy")
		startLower := func() (kill func()) {
			lower := w.newFleet()
			require.NoError(t, lower.SetTargets("b", "healthy"))
			return w.serve("lower", dashboard.Stream(lower))
		}
		killLower := startLower()
		w.read("a", "lower")
		began := time.Now().UnixMilli()
		fail(a, 10, "connection refused")
		w.wait(3 * time.Second)
		fail(b, 30, "HTTP 503")
		killA()
		w.wait(3 * time.Second)
		require.Len(t, w.Report("").Incidents, 1)
		assert.Zero(t, w.Report("").Incidents[0].End)

		killLower()
		startLower()
		w.wait(2 * time.Hour)
		fail(b, 5, "HTTP 500")
		w.wait(3 * time.Second)
		incidents := w.Report("").Incidents
		require.Len(t, incidents, 2)
		in := incidents[0]
		assert.Equal(t, []any{began, began + 3000, uint64(40), "HTTP 503", 2}, []any{in.Start, in.End, in.Lost, in.Cause, in.HostCount})
		assert.Regexp(t, `^a\S* b\S*$`, strings.Join(in.Hosts, " "))
		assert.Equal(t, []string{"connection refused", "HTTP 503"}, []string{in.Causes[0].Text, in.Causes[1].Text})
	})
}

func TestAHostCannotFloodOrSpoilTheIncidents(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox, now := w.inbox(), time.Now().UnixMilli()
		r := &feed.Report{Incidents: []feed.Incident{{ID: "a", Command: "a\nb", Start: now}, {ID: "b", Command: "b", Start: now, End: now - 1}}}
		inbox.Receive(message(t, "host", 1, r))
		assert.Empty(t, w.Report("").Incidents)

		r.Incidents = nil
		for i := range 2 * limit.Incidents {
			r.Incidents = append(r.Incidents, feed.Incident{ID: fmt.Sprint(i), Command: fmt.Sprint("c", i), Start: now - int64(i), End: now})
		}
		r.Incidents[0].Operations = make([]string, 1000)
		inbox.Receive(message(t, "host", 2, r))
		incidents := w.Report("").Incidents
		require.Len(t, incidents, limit.Incidents)
		assert.Len(t, incidents[len(incidents)-1].Operations, limit.IncidentNames)
		w.wait(limit.IncidentAge + time.Minute)
		assert.Empty(t, w.Report("").Incidents)
	})
}

func TestTheHostThatIsNamedIsTheOneWhoseCauseIsGiven(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		a, _ := w.instance("a")
		b, _ := w.instance("b")
		w.read("a", "b")
		count(a, 100, stream.Success, time.Millisecond)
		fail(a, 100, "HTTP 503")
		fail(b, 30, "connection refused")
		w.wait(2 * time.Second)
		pay := w.command("pay")
		assert.Equal(t, []string{"b", "connection refused"}, []string{pay.Culprit()[:1], pay.Condition.Cause})

		require.NoError(t, a.Configure(seawall.Config{MinCalls: 20}))
		w.wait(2 * time.Second)
		pay = w.command("pay")
		assert.Equal(t, []string{"a", "HTTP 503"}, []string{pay.Culprit()[:1], pay.Condition.Cause})
	})
}

func TestAFeedsIncidentsAreCorrectedWhenItsFirstTickComes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		send, _ := w.script("fast")
		w.read("fast")
		clock, text := time.Now().Add(10*time.Minute).UnixMilli(), "event: hello\ndata: {\"version\":1,\"instance\":\"i\"}\n\n"
		for i := range 40 {
			text += fmt.Sprintf("event: incident\ndata: {\"id\":\"%d\",\"command\":\"%[1]d\",\"start\":%d,\"actions\":[{\"time\":%[2]d}]}\n\n", i, clock-2000)
		}
		send(text + fmt.Sprintf("event: tick\ndata: {\"time\":%d}\n\n", clock))
		require.Len(t, w.Report("").Incidents, 40)
		for _, in := range w.Report("").Incidents {
			want := time.Now().UnixMilli() - 2000
			require.Equal(t, []int64{want, want}, []int64{in.Start, in.Actions[0].Time})
		}
	})
}
