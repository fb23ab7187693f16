package dashboard_test

import (
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

type past struct {
	Name   string
	Points [][]float64
}

func TestNativeFeedStartsWithEverythingAndThenSendsChanges(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		const awkward = `<b>"支付" \ {id}`
		busy := eng.MustDefine(awkward, seawall.Config{})
		eng.MustDefine("idle", seawall.Config{})
		l := listenTo(t, dashboard.Stream(eng), "")
		events := l.events()
		assert.Equal(t, []string{"hello", "command", "command", "detail", "detail", "tick"}, kindsOf(events))
		assert.Equal(t, []feed.Hello{{Version: 1, Instance: eng.Stats().Instance, Interval: 1, HistoryStep: 2, HistoryLength: 120}},
			decoded[feed.Hello](t, events, "hello"))

		count(busy, 3, stream.Success, 250*time.Microsecond)
		time.Sleep(time.Second)
		events = l.events()
		require.Equal(t, []string{"command", "tick"}, kindsOf(events))
		c := decoded[feed.Command](t, events, "command")[0]
		assert.Equal(t, awkward, c.Name)
		assert.Equal(t, 0.00025, c.Latency.P50)
		assert.Equal(t, busy.Snapshot().Latency, c.Latency.Histogram)
		assert.Contains(t, events[0].data, `"total":{"success":3}`)

		eng.Remove("idle")
		require.Error(t, eng.Reload(func() (seawall.Source, error) { return nil, errors.New("line 3: no") }))
		time.Sleep(time.Second)
		events = l.events()
		assert.Equal(t, []feed.Removed{{Type: "command", Name: "idle"}, {Type: "detail", Name: "idle"}}, decoded[feed.Removed](t, events, "removed"))
		assert.Equal(t, "line 3: no", decoded[feed.Tick](t, events, "tick")[0].Reloads.Error)
	})
}

func TestNativeFeedTellsTheStoryOfAnOutage(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		pay, began := eng.MustDefine("pay", seawall.Config{}), time.Now()
		count(pay, 6, stream.Success, 0)
		count(pay, 14, stream.Failure, 0)
		time.Sleep(6 * time.Second)
		count(pay, 1, stream.Failure, 0)

		events := listenTo(t, dashboard.Stream(eng), "").events()
		c := decoded[feed.Command](t, events, "command")[0]
		assert.Equal(t, breaker.Open, c.State)
		assert.Equal(t, "1 of 1 probes failed", c.Reason.Text)
		assert.Equal(t, began.UnixMilli(), c.Trip.Time)
		assert.Equal(t, feed.Reason{Cause: "error_rate", Text: "14 of 20 calls failed", Count: 14, Of: 20, Threshold: 50}, c.Trip.Reason)
		assert.Equal(t, time.Now().Add(5*time.Second).UnixMilli(), c.NextProbe)
		assert.Equal(t, feed.Probes{Failed: 1}, c.Probes)
		assert.Len(t, decoded[feed.Detail](t, events, "detail")[0].Transitions, 3)
	})
}

func TestANewClientGetsTwoMinutesOfHistoryAndThenEachPointOnce(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		old := eng.MustDefine("old", seawall.Config{})
		count(old, 500, stream.Success, time.Millisecond) // before there was any history
		feed := dashboard.Stream(eng)
		busy := eng.MustDefine("busy", seawall.Config{})
		time.Sleep(500 * time.Millisecond)
		step := func() {
			count(busy, 4, stream.Success, 10*time.Millisecond)
			count(busy, 1, stream.Timeout, 60*time.Millisecond)
			time.Sleep(2 * time.Second)
		}
		step()
		first := decoded[past](t, listenTo(t, feed, "").events(), "history")
		now := float64(time.Now().Add(-500 * time.Millisecond).UnixMilli())
		require.Len(t, first, 1)
		assert.InDeltaSlice(t, []float64{now, 4, 0, 1, 0, 0, 0, 0, 0.02, 0.01, 0.06}, first[0].Points[0], 1e-4)

		for range 100 {
			step()
		}
		l := listenTo(t, feed, "")
		points := decoded[past](t, l.events(), "history")[0].Points
		require.Len(t, points, 60)
		step()
		time.Sleep(10 * time.Second)
		later := decoded[past](t, l.events(), "history")
		require.Len(t, later, 1)
		require.Len(t, later[0].Points, 1)
		assert.Equal(t, points[59][0]+2000, later[0].Points[0][0])
	})
}

func TestASlowClientCatchesUpWithWhatItMissed(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		a, handler := eng.MustDefine("a", seawall.Config{}), dashboard.Stream(eng)
		eng.MustDefine("b", seawall.Config{})
		slow, quick := listenTo(t, handler, ""), listenTo(t, handler, "")
		slow.text()
		resume := slow.stall()
		time.Sleep(2500 * time.Millisecond)
		count(a, 1, stream.Success, 0)
		eng.Remove("b")
		time.Sleep(100 * time.Second)
		assert.Len(t, decoded[feed.Tick](t, quick.events(), "tick"), 103)

		resume()
		assert.Equal(t, []string{"tick", "command", "removed", "removed", "history", "tick"}, kindsOf(slow.events()))
	})
}

func TestSettingsAreWrittenAsAConfigFileWouldAndReadBack(t *testing.T) {
	withEngine(t, nil, func(t *testing.T, eng *seawall.Engine) {
		want := eng.MustDefine("a", seawall.Config{
			Group: `a "b"`, Policy: seawall.Adaptive, Timeout: 1500 * time.Microsecond, MaxConcurrent: seawall.Off, Cache: seawall.Off, Sleep: seawall.Zero,
		}).Settings()
		data, err := json.Marshal(feed.Settings(want))
		require.NoError(t, err)

		var read feed.Settings
		require.NoError(t, json.Unmarshal(data, &read))
		assert.EqualExportedValues(t, want, seawall.Config(read))
		parsed, err := config.ParseCommand(data)
		require.NoError(t, err)
		assert.Equal(t, want, eng.MustDefine("b", parsed).Settings())
	})
}

func FuzzCountsAgreeWithAMap(f *testing.F) {
	for _, seed := range []string{`{}`, `{ "success" : 3,"later":1 }`, `{"a,b":1}`, `{"success":{"failure":1}}`, `{"success":-1}`, `[1]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var counts, again feed.Counts
		if json.Unmarshal(data, &counts) != nil {
			return
		}
		var plain map[string]uint64
		require.NoError(t, json.Unmarshal(data, &plain))
		if written, _ := json.Marshal(plain); json.Unmarshal(written, &again) == nil && len(written) >= len(data) {
			assert.Equal(t, plain["success"], counts.Of(stream.Success))
		}
	})
}

// The bubble fails if it ends with a goroutine waiting, as one would be for a source that is still open.
func TestKeepingHistoryTakesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := new(endlessSource)
		dashboard.Stream(source)
		time.Sleep(5 * time.Second)
		assert.EqualValues(t, 3, source.samples.Load())
	})
}

type endlessSource struct{ samples atomic.Int32 }

func (s *endlessSource) Statuses() []seawall.Status {
	s.samples.Add(1)
	return nil
}

func (*endlessSource) Stats() seawall.Stats  { return seawall.Stats{} }
func (*endlessSource) Done() <-chan struct{} { return nil }
