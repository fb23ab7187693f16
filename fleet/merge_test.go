package fleet_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/stream"
)

func TestErrorsComeFromSumsAndPercentilesFromAllCalls(t *testing.T) {
	for name, serve := range map[string]func(feed.Source) http.Handler{"native": dashboard.Stream, "hystrix": dashboard.HystrixStream} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				good, bad := w.engine(), w.engine()
				count(good.MustDefine("pay", seawall.Config{}), 990, stream.Success, 10*time.Millisecond)
				count(bad.MustDefine("pay", seawall.Config{}), 10, stream.Failure, time.Second)
				w.serve("good", serve(good))
				w.serve("bad", serve(bad))
				w.read("good", "bad")

				pay := w.command("pay")
				assert.Equal(t, 1.0, pay.ErrorPercent)
				assert.InEpsilon(t, 0.010, pay.Latency.P50, 0.011)
				assert.InEpsilon(t, 0.010, pay.Latency.P99, 0.011)
				assert.InEpsilon(t, 1.0, pay.Latency.P995, 0.011)
				assert.InEpsilon(t, 0.0199, pay.Latency.Mean, 1e-6)
				assert.Equal(t, name == "hystrix", pay.Latency.Approximate)
				require.Len(t, pay.Hosts.Odd, 1)
				odd := pay.Hosts.Odd[0]
				assert.Equal(t, []any{"bad", "errors", int64(10), 100.0, 1.0, feed.Down}, []any{odd.Host, odd.Why, odd.Calls, odd.ErrorPercent, odd.P50, odd.Condition.Level})
			})
		})
	}
}

// Half the instances are polled. The rest push messages, of which some are lost, repeated or late.
func TestMergingInstancesEqualsOneEngineThatSawAllTheCalls(t *testing.T) {
	kinds := []stream.Kind{
		stream.Success, stream.Success, stream.Success | stream.Retry, stream.Failure | stream.FallbackSuccess, stream.Timeout,
		stream.Rejected, stream.ShortCircuited, stream.BadRequest, stream.Canceled, stream.CacheHit, stream.Batch,
	}
	for seed := range uint64(12) {
		inWorld(t, func(t *testing.T, w *world) {
			random, inbox, whole := rand.New(rand.NewPCG(seed, 7)), w.inbox(), w.engine()
			engines, targets := make([]*seawall.Engine, 1+random.IntN(6)), []string(nil)
			for i := range engines {
				if engines[i] = w.engine(); i%2 == 0 {
					targets = append(targets, fmt.Sprint("host", i))
					w.serve(fmt.Sprint("host", i), dashboard.Stream(engines[i]))
				}
			}
			w.read(targets...)
			w.wait(time.Millisecond)

			var sent [][]byte
			push := func(loss float64) {
				for i := 1; i < len(engines); i += 2 {
					if sent = append(sent, message(t, fmt.Sprint("host", i), len(sent)+1, feed.Sample(engines[i]))); random.Float64() >= loss {
						inbox.Receive(sent[len(sent)-1])
					}
					inbox.Receive(sent[random.IntN(len(sent))])
				}
			}
			for range 5 + random.IntN(70) {
				for range random.IntN(60) {
					name, r := fmt.Sprint("c", random.IntN(4)), stream.Record{
						Kind: kinds[random.IntN(len(kinds))], Latency: time.Duration(random.Int64N(1 << random.IntN(33))), BatchSize: 1 + random.Int32N(9),
					}
					for _, eng := range []*seawall.Engine{whole, engines[random.IntN(len(engines))]} {
						if eng.Command(name) == nil {
							eng.MustDefine(name, seawall.Config{})
						}
						eng.Command(name).Record(r)
					}
				}
				push(0.4)
				w.wait(time.Second)
			}
			push(0)
			w.wait(0)

			want, got := feed.Sample(whole), w.Report("")
			require.Len(t, got.Commands, len(want.Commands), "seed %d", seed)
			for i := range want.Commands {
				assert.Equal(t, sums(want.Commands[i]), sums(got.Commands[i]), "seed %d", seed)
				assert.InDelta(t, want.Commands[i].TotalLatency.Sum(), got.Commands[i].TotalLatency.Sum(), 1e-9)
			}
			for i := range got.Collapsers {
				// A host has no collapser, and so no cache hits for it, until it has sent a batch.
				got.Collapsers[i].Hosts, got.Collapsers[i].CacheHits = 0, want.Collapsers[i].CacheHits
			}
			assert.Equal(t, want.Collapsers, got.Collapsers, "seed %d", seed)
		})
	}
}

// sums leaves out what depends on the order in which floats are added.
func sums(c feed.Command) []any {
	latency := c.Latency
	latency.Mean, latency.Histogram = 0, bucket.Histogram{}
	return []any{
		c.Name, c.Calls, c.Errors, c.Excused, c.ErrorPercent, c.Rolling, c.Total, c.Collapsed, latency,
		maps.Collect(c.Latency.Histogram.Bins()), maps.Collect(c.TotalLatency.Bins()),
	}
}

func TestTheOddHostsOutAreNamed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		for i := range 20 {
			eng := w.engine()
			pay, latency := eng.MustDefine("pay", seawall.Config{MinCalls: 20}), time.Duration(10+i%3)*time.Millisecond
			if i == 3 {
				latency *= 5
			}
			count(pay, 100, stream.Success, latency)
			count(pay, map[int]int{1: 2, 7: 100, 11: 30}[i], stream.Failure, latency)
			inbox.Receive(message(t, fmt.Sprint("host", i), 1, feed.Sample(eng)))
		}
		w.wait(0)

		pay := w.command("pay")
		var odd []string
		for _, host := range pay.Hosts.Odd {
			odd = append(odd, host.Host+" "+host.Why)
		}
		assert.Equal(t, []string{"host7 state", "host11 errors", "host3 latency"}, odd)
		assert.Equal(t, []int{20, 1}, []int{pay.Hosts.Reporting, pay.Hosts.Open})
		assert.Equal(t, breaker.Open, pay.State)
		assert.Equal(t, "host7", pay.Trip.Host)
		assert.Equal(t, "host7", w.Report("").Details[0].Transitions[0].Host)
	})
}

func TestClustersAreSeenApartAndTogether(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for i, host := range []string{"a", "b", "c"} {
			pay, _ := w.instance(host)
			count(pay, 1<<i, stream.Success, 0)
		}
		w.read("east=a", "east=b", "c")

		assert.Equal(t, []int{7, 3, 4}, []int{w.successes(""), w.successes("east"), w.successes("default")})
		assert.Equal(t, []feed.Cluster{{Name: "default", Hosts: 1}, {Name: "east", Hosts: 2}}, w.Report("east").Clusters)
		assert.Len(t, w.Report("east").Targets, 2)
		assert.Nil(t, w.Report("west"))

		w.serve("fleet", dashboard.Stream(w.Fleet))
		top := w.newFleet()
		require.NoError(t, top.SetTargets("fleet/?cluster=east", "fleet/?cluster=west"))
		w.wait(0)
		r := top.Report("")
		assert.Equal(t, 2, r.Hosts)
		assert.EqualValues(t, 3, r.Commands[0].Calls)
		assert.Equal(t, "the answer was 404 Not Found for /seawall.stream: give the feed's path, such as /hystrix.stream", r.Targets[1].Error)
	})
}
