package fleet_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream"
)

// payRecord is a record of a command "pay" that has lost some of 100 calls.
func payRecord(lost uint64) feed.Command {
	var counts bucket.Counts
	counts.Add(stream.Success, 100-lost)
	counts.Add(stream.Failure, lost)
	c := feed.Command{Name: "pay", Window: 10, Calls: 100, Errors: int64(lost), Rolling: feed.Counts(counts), RecentOffered: 100, RecentLost: lost}
	c.Assess()
	return c
}

func (w *world) publish(inbox *fleet.Inbox, host string, clock time.Time, c feed.Command) {
	inbox.Receive(message(w.t, host, int(time.Now().UnixMilli()), &feed.Report{Tick: feed.Tick{Time: clock.UnixMilli()}, Commands: []feed.Command{c}}))
	w.wait(0)
}

func TestCausesAndLossesAddUpAcrossHosts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox, now := w.inbox(), time.Now()
		a, b, steady := payRecord(90), payRecord(80), payRecord(1)
		a.Causes = []feed.Cause{{Text: "HTTP 503", Count: 50, First: 30, Last: 40}, {Text: "connection refused", Count: 40, First: 35, Last: 50}}
		b.Causes = []feed.Cause{{Text: "connection refused", Count: 80, First: 20, Last: 45}}
		a.Cause, b.Cause = a.Causes[0].Text, b.Causes[0].Text
		a.TroubleSince, b.TroubleSince, steady.TroubleSince = 30, 20, 1
		for host, c := range map[string]feed.Command{"a": a, "b": b, "steady": steady} {
			c.RateLimit, c.ReplicaOf = 5, "shop"
			w.publish(inbox, host, now, c)
		}

		pay := w.command("pay")
		assert.Equal(t, []feed.Cause{{Text: "connection refused", Count: 120, First: 20, Last: 50}, a.Causes[0]}, pay.Causes)
		assert.Equal(t, []uint64{300, 171, 300, 171}, []uint64{pay.Offered, pay.Lost, pay.RecentOffered, pay.RecentLost})
		assert.Equal(t, []any{"shop", 15.0, a.Cause, int64(20)}, []any{pay.ReplicaOf, pay.RateLimit, pay.Condition.Cause, pay.Condition.Since})
	})
}

func TestAFleetsOverrideIsListedOnceAndALocalOneNamesItsHost(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		shared := feed.Override{Command: "pay", Settings: map[string]string{"timeout": "2s"}, Fleet: true, Set: 1}
		for i := range 30 {
			c := payRecord(0)
			c.Overrides = []feed.Override{shared, {Command: "pay", Settings: map[string]string{"mode": "disabled"}, Set: int64(2 + i)}}
			w.publish(inbox, fmt.Sprint("host", i), time.Now(), c)
		}
		overrides := w.command("pay").Overrides
		require.Len(t, overrides, 20)
		assert.Equal(t, []any{shared, "host11", "host29"}, []any{overrides[0], overrides[1].Host, overrides[19].Host})
	})
}

func TestAFailingJavaHostIsNotTakenToBeRecovering(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		send, _ := w.script("java")
		w.read("java")
		send(hystrixEvent())
		w.wait(time.Second)
		send(hystrixEvent(fields{"rollingCountSuccess": 0, "rollingCountFailure": 200}))
		began := time.Now().UnixMilli()
		w.wait(time.Second)
		send(hystrixEvent(fields{"rollingCountSuccess": 0, "rollingCountFailure": 300}))
		w.publish(w.inbox(), "go", time.Now(), payRecord(0))
		is := w.command("pay").Condition
		assert.Equal(t, []any{feed.Down, began}, []any{is.Level, is.Since})
	})
}

func TestEveryHostIsListedWorstFirstAndTheWorstIsAlwaysNamed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		w.publish(inbox, "alone", time.Now(), payRecord(60))
		assert.Equal(t, "alone", w.command("pay").Hosts.Worst.Host)

		for host, lost := range map[string]uint64{"open": 90, "worst": 100, "open too": 80, "good": 0} {
			c := payRecord(lost)
			if lost > 0 {
				c.State = breaker.Open
			}
			w.publish(inbox, host, time.Now(), c)
		}
		assert.Equal(t, "worst", w.command("pay").Hosts.Worst.Host)
		var names []string
		for _, h := range w.Hosts("", "pay") {
			names = append(names, h.Host)
		}
		assert.Equal(t, []string{"worst", "open", "open too", "alone", "good"}, names)
		assert.Empty(t, w.Hosts("other", "pay"))

		w.serve("lower", dashboard.Stream(w.Fleet))
		top := w.newFleet()
		require.NoError(t, top.SetTargets("lower"))
		w.wait(0)
		assert.Equal(t, "worst", top.Report("").Commands[0].Hosts.Worst.Host)
		assert.Equal(t, "worst", top.Hosts("", "pay")[0].Host)
	})
}

func TestAHostsTimesAreMovedToTheFleetsClock(t *testing.T) {
	for _, skew := range []time.Duration{10 * time.Minute, -time.Hour, 0} {
		inWorld(t, func(t *testing.T, w *world) {
			clock, c := time.Now().Add(skew), payRecord(100)
			tripped, want := clock.UnixMilli()-2000, time.Now().UnixMilli()-2000
			c.State, c.Since, c.NextProbe, c.Trip = breaker.Open, tripped, tripped+5000, &feed.Transition{Time: tripped}
			c.Causes = []feed.Cause{{Text: "HTTP 500", First: tripped, Last: tripped}}
			check := func() {
				pay := w.command("pay")
				assert.Equal(t, []int64{want, want, want, want, want + 5000}, []int64{pay.Since, pay.Trip.Time, pay.Condition.Since, pay.Causes[0].First, pay.NextProbe})
			}
			inbox := w.inbox()
			for range 2 {
				w.publish(inbox, "host", clock, c)
				check()
				w.wait(300 * time.Millisecond) // a delay is not a change of clock
			}
		})
	}
}

func TestAFeedsRecordsAreCorrectedWhenItsFirstTickComes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		send, _ := w.script("fast")
		w.read("fast")
		clock, text := time.Now().Add(10*time.Minute).UnixMilli(), "event: hello\ndata: {\"version\":1,\"instance\":\"i\"}\n\n"
		for i := range 40 {
			text += fmt.Sprintf("event: command\ndata: {\"name\":\"%d\",\"window\":10,\"state\":\"open\",\"since\":%d}\n\n", i, clock-2000)
		}
		send(text + fmt.Sprintf("event: tick\ndata: {\"time\":%d}\n\n", clock))
		require.Len(t, w.Report("").Commands, 40)
		for _, c := range w.Report("").Commands {
			assert.Equal(t, time.Now().UnixMilli()-2000, c.Since)
		}
	})
}

func TestAHostThatDiesWhileFailingStaysInSightAtEveryLevel(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		pay, kill := w.instance("bad")
		w.instance("good")
		count(pay, 50, stream.Failure, time.Millisecond)
		w.read("bad", "good")
		w.serve("lower", dashboard.Stream(w.Fleet))
		top := w.newFleet()
		require.NoError(t, top.SetTargets("web=lower"))
		w.wait(time.Second)
		assert.Len(t, top.Report("").Targets, 1)

		kill()
		w.wait(time.Minute)
		assert.Equal(t, []string{"pay"}, w.target("bad").Failing)
		lost := top.Report("web").Targets[0]
		assert.Equal(t, []any{"bad", "lower", "down", []string{"pay"}}, []any{lost.Name, lost.Via, lost.State, lost.Failing})

		w.instance("bad")
		w.wait(10 * time.Second)
		assert.Empty(t, w.target("bad").Failing)
		assert.Len(t, top.Report("").Targets, 1)
	})
}

func TestAnInstanceThatFallsSilentWhileFailingSaysSo(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.publish(w.inbox(), "bad", time.Now(), payRecord(100))
		w.wait(time.Minute)
		assert.Equal(t, []string{"pay"}, w.target("bad").Failing)
	})
}

func TestAnAddressThatLeavesDNSWhileFailingIsListedForAWhile(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		pay, _ := w.instance("10.0.0.1")
		w.instance("10.0.0.2")
		count(pay, 50, stream.Failure, time.Millisecond)
		w.dns.answer.Store(&dnsAnswer{addresses: []string{"10.0.0.1", "10.0.0.2"}})
		w.read("dns+http://pay")
		w.dns.answer.Store(new(dnsAnswer))
		w.wait(time.Minute)
		require.Len(t, w.Report("").Targets, 2)
		assert.Equal(t, []string{"pay"}, w.target("10.0.0.1:80").Failing)
		w.wait(5 * time.Minute)
		assert.Len(t, w.Report("").Targets, 1)
	})
}

func TestAFeedOfGarbageIsDown(t *testing.T) {
	for _, garbage := range []string{
		"data: junk\n\n", ": ping\n\ndata: {\n\n", "\x00\xff junk\n", "event: price\ndata: 3\n\n", `data: {"type":"tweet"}` + "\n\n",
	} {
		inWorld(t, func(t *testing.T, w *world) {
			w.serve("junk", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
				out.Header().Set("Content-Type", "text/event-stream")
				for r.Context().Err() == nil {
					fmt.Fprint(out, garbage)
					out.(http.Flusher).Flush()
					select {
					case <-time.After(time.Second):
					case <-r.Context().Done():
					}
				}
			}))
			w.read("junk")
			for range 30 {
				target := w.target("junk")
				require.Equal(t, "down", target.State, garbage)
				require.Regexp(t, "not a feed|nothing that it sends", target.Error)
				w.wait(time.Second)
			}
		})
	}
}

func TestAFeedThatTurnsToGarbageGoesDownAndComesBack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		send, _ := w.script("turbine")
		w.read("turbine")
		assert.Equal(t, "up", w.target("turbine").State)
		send(hystrixEvent())
		for range 25 {
			send("data: junk\n\n")
			w.wait(time.Second)
		}
		assert.Equal(t, "down", w.target("turbine").State)
		assert.Empty(t, w.Report("").Commands)
		send(hystrixEvent())
		assert.Equal(t, "up", w.target("turbine").State)
	})
}

func TestARefusedEditOfTheTargetsFileShowsUntilItIsMended(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		path := filepath.Join(t.TempDir(), "targets")
		write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
		write("a\n")
		require.NoError(t, w.WatchTargets(path))
		w.serve("lower", dashboard.Stream(w.Fleet))
		top := w.newFleet()
		require.NoError(t, top.SetTargets("lower"))

		write("a\nftp://b\n")
		w.wait(10 * time.Second)
		assert.Contains(t, w.Report("").TargetsError, "line 2")
		assert.Regexp(t, "^lower: .*line 2", top.Report("").TargetsError)
		write("a\n")
		w.wait(10 * time.Second)
		assert.Empty(t, top.Report("").TargetsError)
	})
}
