package natsfleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream"
)

// These tests need no server. Those that do are in the e2e module.

// A directConn hands messages straight to an inbox.
type directConn struct {
	inbox      *fleet.Inbox
	maxPayload int64
}

func (directConn) IsConnected() bool   { return true }
func (w directConn) MaxPayload() int64 { return w.maxPayload }

func (w directConn) Publish(_ string, data []byte) error {
	if int64(len(data)) > w.maxPayload {
		return nats.ErrMaxPayload
	}
	w.inbox.Receive(data)
	return nil
}

func quietEngine(t *testing.T) *seawall.Engine {
	eng := seawall.New(&seawall.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(eng.Close)
	return eng
}

func connectToNewFleet(t *testing.T, maxPayload int64) (directConn, func() *feed.Report) {
	f := fleet.New(nil)
	t.Cleanup(f.Close)
	inbox, err := f.Inbox("nats")
	require.NoError(t, err)
	return directConn{inbox, maxPayload}, func() *feed.Report {
		synctest.Wait()
		return f.Report("")
	}
}

func TestAReportIsSplitToFitAndArrivesWhole(t *testing.T) {
	for _, maxPayload := range []int64{3000, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			eng := quietEngine(t)
			for i := range 450 {
				eng.MustDefine(fmt.Sprint(i), seawall.Config{}).Record(stream.Record{Kind: stream.Success | stream.Batch, BatchSize: 1})
			}
			w, report := connectToNewFleet(t, maxPayload)
			p := newPublisher(eng, Options{Host: "a", Cluster: "web"})
			p.publish(w, false)
			r := report()
			assert.Equal(t, []int{450, 450, 450}, []int{len(r.Commands), len(r.Details), len(r.Collapsers)})
			assert.Equal(t, []feed.Cluster{{Name: "web", Hosts: 1}}, r.Clusters)

			for i := range 449 {
				eng.Remove(fmt.Sprint(i))
			}
			p.publish(w, false)
			assert.Len(t, report().Commands, 1)
			p.publish(w, true)
			assert.Zero(t, report().Hosts)
		})
	}
}

func TestANewFleetGetsCountsAtOnceAndEveryDetailSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := quietEngine(t)
		for i := range 25 {
			eng.MustDefine(fmt.Sprint(i), seawall.Config{})
		}
		w, _ := connectToNewFleet(t, 1<<20)
		p := newPublisher(eng, Options{Host: "a"})
		p.publish(w, false)

		w, report := connectToNewFleet(t, 1<<20)
		require.NoError(t, eng.Command("0").Force(seawall.ForcedOpen))
		p.publish(w, false)
		assert.Len(t, report().Commands, 25)
		assert.Equal(t, seawall.ForcedOpen, report().Details[0].Settings.Mode)
		for range detailRounds - 1 {
			time.Sleep(time.Second)
			p.publish(w, false)
		}
		assert.Len(t, report().Details, 25)
	})
}

// A recordingConn keeps the last message.
type recordingConn struct {
	directConn
	last fleet.Message
}

func (c *recordingConn) Publish(_ string, data []byte) error {
	c.last = fleet.Message{}
	return json.Unmarshal(data, &c.last)
}

func TestSettingsThatHoldAFunctionAreNotSentInEveryReport(t *testing.T) {
	eng := quietEngine(t)
	for i := range detailRounds {
		eng.MustDefine(fmt.Sprint(i), seawall.Config{Describe: func(error) string { return "" }})
	}
	conn, p := &recordingConn{directConn: directConn{maxPayload: 1 << 20}}, newPublisher(eng, Options{Host: "a"})
	p.publish(conn, false)
	p.publish(conn, false)
	assert.Equal(t, 1, len(conn.last.Details))
}

func holding(key, value string) contents {
	return contents{entries: map[string]entry{key: {value: value, written: time.Now()}}}
}

func TestABadValueKeepsTheLastGoodSettings(t *testing.T) {
	eng := quietEngine(t)
	pay, f := eng.MustDefine("GET /pay", seawall.Config{}), newFollower(nil, eng)
	f.apply(holding("GET=20/pay", "version: 1\nmode: forced_open\n"), 0)
	for _, bad := range []string{"mode: sideways", "version: 2\nmode: auto", "bulkhead: unknown", "{", "inject_delay: 1s", "mode: auto\n# seawall-expires: soon"} {
		f.apply(holding("GET=20/pay", bad), 0)
		assert.Equal(t, breaker.ForcedOpen, pay.State(), bad)
	}
	f.apply(contents{}, 0)
	assert.Equal(t, breaker.Closed, pay.State())
}

func TestASettingThatAnInstanceRefusesLeavesTheOthersWorking(t *testing.T) {
	eng := quietEngine(t)
	pay, f := eng.MustDefine("pay", seawall.Config{}), newFollower(nil, eng)
	unsuitable := seawall.Overrides{}.With(seawall.Override{Config: seawall.Config{Bulkhead: "unknown"}})
	for _, mode := range []seawall.Mode{seawall.ForcedOpen, 0} {
		value, err := encodeValue(unsuitable.With(seawall.Override{Config: seawall.Config{Mode: mode}}), 0)
		require.NoError(t, err)
		f.apply(holding("pay", value), 0)
		assert.Equal(t, mode == seawall.ForcedOpen, pay.State() == breaker.ForcedOpen)
	}
}

func TestTimeoutsThatTheFirstReleaseStoredStillApply(t *testing.T) {
	for _, timeout := range []string{"0s", "0", "1us", "500us", "off"} {
		eng := quietEngine(t)
		pay := eng.MustDefine("pay", seawall.Config{})
		newFollower(nil, eng).apply(holding("pay", "mode: forced_open\ntimeout: "+timeout+"\nversion: 1\n"), 0)
		assert.Equal(t, breaker.ForcedOpen, pay.State(), timeout)
	}
}

func TestAnOverrideIsStoredWholeAndExpiresByTheServersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := seawall.Override{
			Command: "pay", Fleet: true, Note: `"支付": #1`, Set: time.Now().UTC(), Expires: time.Now().Add(time.Minute).UTC(),
			Config: seawall.Config{Mode: seawall.ForcedOpen, Timeout: seawall.Off, Queue: seawall.Zero, Rate: 0.5, Group: "a: b", Cache: seawall.Off},
		}
		const ahead = -10 * time.Minute // the operator's clock and the instance's are both fast
		lasting := seawall.Override{Command: "pay", Fleet: true, Set: want.Set.Add(-time.Hour), Config: seawall.Config{Attempts: 2}}
		value, err := encodeValue(seawall.Overrides{lasting, want}, ahead)
		require.NoError(t, err)
		assert.Contains(t, value, time.Now().Add(-9*time.Minute).UTC().Format(time.RFC3339))
		stored := entry{value: value, written: time.Now().Add(ahead)}
		got, err := decodeEntry("pay", stored, ahead)
		require.NoError(t, err)
		assert.Equal(t, seawall.Overrides{lasting, want}, got)

		eng := quietEngine(t)
		pay := eng.MustDefine("pay", seawall.Config{})
		newFollower(nil, eng).apply(contents{entries: map[string]entry{"pay": stored}}, ahead)
		time.Sleep(59 * time.Second)
		assert.Equal(t, breaker.ForcedOpen, pay.State())
		time.Sleep(2 * time.Second)
		assert.Equal(t, breaker.Closed, pay.State())
		assert.Equal(t, []seawall.Override{lasting}, eng.Overrides())
	})
}

func TestAValueWithNoSectionsHasOneNoteAndExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := new(bytes.Buffer)
		eng := seawall.New(&seawall.Options{Logger: slog.New(slog.NewTextHandler(log, nil))})
		defer eng.Close()
		const stored = "version: 1\nlearn_latency: \"off\"\nmode: forced_open\n# seawall-note: \"why\"\ntimeout: 2s\n# seawall-expires: 2000-01-01T01:00:00Z\n"
		newFollower(nil, eng).apply(holding("pay", stored), 0)
		assert.Equal(t, []seawall.Override{{
			Command: "pay", Config: seawall.Config{Mode: seawall.ForcedOpen, Timeout: 2 * time.Second}, Note: "why",
			Set: time.Now(), Expires: time.Now().Add(time.Hour).UTC(), Fleet: true,
		}}, eng.Overrides())
		assert.Regexp(t, `WARN.*learn_latency`, log.String())
	})
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for _, bad := range []string{"nats://u:secret/x@host", "nats://u:1/secret@host", "nats://u:secret%@host", "http://u:secret@host", "nats://u:secret,x@host"} {
		_, err := Connect(bad, nil)
		require.Error(t, err, bad)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func FuzzEveryNameHasOneKey(f *testing.F) {
	for _, name := range []string{"api.example.com:443", "Client#get(String)", "..a..", "支付 *>", "=2E%"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		assert.Regexp(t, `^([-/_=a-zA-Z0-9]+(\.[-/_=a-zA-Z0-9]+)*)?$`, Key(name))
		back, err := commandOf(Key(name))
		require.NoError(t, err)
		assert.Equal(t, name, back)
	})
}
