package fleet_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/internal/limit"
	"github.com/seawall-go/seawall/stream"
)

// once serves text, and then nothing.
func (w *world) once(host, text string) {
	w.serve(host, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		io.WriteString(out, text) //nolint:errcheck // the context ends too
		out.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
}

func TestBadRecordsAreSkippedAndCountedAndTheNextIsRead(t *testing.T) {
	good := javaRecord(false, 7, 1, 2)
	bad := []string{
		"data: {\"type\":\n\n", "data: [1]\n\n", "data: {}\n\n", "data: " + strings.Repeat("[", 200_000) + "\n\n",
		`data: {"x":` + strings.Repeat("[", 400_000) + strings.Repeat("]", 400_000) + "}\n\n",
		strings.Replace(good, "pay", "p\xffy", 1), strings.Replace(good, "pay", `p\ny`, 1), strings.Replace(good, "pay", strings.Repeat("p", 257), 1),
		strings.Replace(good, ":7,", ":-7,", 1), strings.Replace(good, ":7,", `:"many",`, 1), strings.Replace(good, ":7,", ":9000000000000000000,", 1),
	}
	inWorld(t, func(t *testing.T, w *world) {
		w.once("a", strings.Join(bad, "")+"data: "+strings.Repeat("data:", limit.FleetRecordBytes/2)+"\n\n"+strings.ReplaceAll(good, "\n", "\r\n"))
		w.read("a")
		assert.Equal(t, feed.Skipped{Malformed: uint64(len(bad)), Oversized: 1}, w.target("a").Skipped)
		assert.Len(t, w.Report("").Commands, 1)
		assert.EqualValues(t, 7, w.command("pay").Calls)
	})
}

func TestBrokenHostsHarmNoOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		pay, _ := w.instance("good")
		w.once("stalled", javaRecord(true, 100, 1, 2)+"data: {")
		w.serve("mute", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		w.once("page", "<html>")
		w.once("newer", "event: hello\ndata: {\"version\":2}\n\n")
		w.serve("moved", http.RedirectHandler("http://good/", http.StatusFound))
		w.serve("curt", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		w.read("good", "stalled", "mute", "page", "newer", "moved", "absent", "curt")
		assert.Equal(t, 1, w.command("pay").Hosts.Open)

		w.wait(9 * time.Second)
		count(pay, 3, stream.Success, 0)
		w.wait(time.Second)
		assert.EqualValues(t, 3, w.command("pay").Calls)
		assert.Zero(t, w.command("pay").Hosts.Open)
		for name, why := range map[string]string{
			"stalled": "nothing came for 10s", "mute": "nothing came", "page": "a page, not a feed", "moved": "302 Found", "absent": "connection refused",
			"curt": "it closed the connection",
		} {
			assert.Contains(t, w.target(name).Error, why)
		}
		assert.Contains(t, w.log.String(), "it is 2, and this program reads 1")
		assert.EqualValues(t, 1, w.target("stalled").Skipped.Stalled)
	})
}

func TestMessagesThatCannotBeUsedAreCounted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		good := message(t, "a", 5, &feed.Report{Commands: []feed.Command{
			{Name: "pay", Window: 10, Calls: 2}, {Name: "impossible", Window: 10, Calls: 1, Errors: 2},
		}})
		for _, data := range [][]byte{
			good, good, good[:len(good)/2], nil, bytes.Replace(good, []byte(`"version":1`), []byte(`"version":2`), 1), make([]byte, limit.FleetRecordBytes+1),
		} {
			inbox.Receive(data)
		}
		w.wait(0)
		assert.Len(t, w.Report("").Commands, 1)
		assert.Equal(t, feed.Skipped{Malformed: 3, Oversized: 1}, w.target("inbox").Skipped)
		assert.Equal(t, feed.Skipped{Malformed: 1, Repeated: 1}, w.target("a").Skipped)

		w.wait(11 * time.Second)
		assert.Equal(t, "silent", w.target("a").State)
		w.wait(5 * time.Minute)
		assert.Len(t, w.Report("").Targets, 1)
	})
}

// flood sends n records of a kind, with little in them but a name.
func flood(inbox *fleet.Inbox, host, kind string, n int) {
	for sent := 0; sent < n; {
		data := fmt.Appendf(nil, `{"version":1,"instance":%q,"host":%[1]q,"sequence":%d,%q:[`, host, sent+1, kind)
		for end := min(sent+10_000, n); sent < end; sent++ {
			data = fmt.Appendf(data, `{"name":"%d","window":1},`, sent)
		}
		inbox.Receive(append(data[:len(data)-1], "]}"...))
	}
}

func TestRecordsPastTheLimitsAreRefusedAndCounted(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		flood(inbox, "first", "bulkheads", limit.FleetHostRecords+1)
		for i := range limit.FleetRecords/limit.FleetHostRecords - 1 {
			flood(inbox, fmt.Sprint("host", i), "bulkheads", limit.FleetHostRecords)
		}
		flood(inbox, "last", "bulkheads", 2)
		w.wait(0)
		refused := map[string]uint64{}
		for _, target := range w.Report("").Targets {
			refused[target.Name] = target.Skipped.OverLimit
		}
		assert.Subset(t, refused, map[string]uint64{"first": 1, "host3": 0, "last": 2})
	})
}

func TestOnlySoManySilentCommandsAreRemembered(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		inbox.Receive(message(t, "oldest", 1, seedReport()))
		w.wait(time.Second)
		for i := range limit.FleetSilentRecords / 10_000 {
			flood(inbox, fmt.Sprint("host", i), "commands", 10_000)
		}
		w.wait(11 * time.Second)
		assert.Equal(t, 10_000, len(w.counted("")), "the oldest host's commands are forgotten")
	})
}

func TestOnlySoManyDifferentCommandsAreTaken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		inbox := w.inbox()
		w.publish(inbox, "first", time.Now(), payRecord(0))
		flood(inbox, "flood", "commands", limit.FleetCommands)
		w.publish(inbox, "last", time.Now(), payRecord(0))
		assert.Equal(t, limit.FleetCommands, len(w.Report("").Commands))
		assert.Equal(t, []uint64{1, 0}, []uint64{w.target("flood").Skipped.OverLimit, w.target("last").Skipped.OverLimit})
	})
}

func TestAMessageOfTooManyObjectsIsNotDecoded(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.inbox().Receive([]byte(`{"version":1,"instance":"i","host":"h","commands":[{}` + strings.Repeat(",{}", 300_000) + "]}"))
		assert.Equal(t, feed.Skipped{Oversized: 1}, w.target("inbox").Skipped)
	})
}

// assertServable holds for whatever a fleet has taken in.
func assertServable(t *testing.T, w *world) {
	for _, c := range w.Report("").Commands {
		require.True(t, c.ErrorPercent >= 0 && c.ErrorPercent <= 100 && c.Latency.P50 >= 0 && c.Hosts.Reporting > 0, "%+v", c)
	}
	message(t, "all", 1, w.Report(""))
	w.serve("out", dashboard.HystrixStream(w.Fleet))
	if len(w.Report("").Commands) > 0 {
		top := w.newFleet()
		require.NoError(t, top.SetTargets("out"))
		w.wait(0)
		require.Zero(t, top.Report("").Targets[0].Skipped.Oversized)
	}
}

func seedReport() *feed.Report {
	eng := seawall.New(&seawall.Options{Bulkheads: map[string]seawall.BulkheadConfig{"db": {MaxConcurrent: 2}}})
	defer eng.Close()
	count(eng.MustDefine("pay", seawall.Config{Bulkhead: "db"}), 20, stream.Failure|stream.Batch, time.Millisecond)
	return feed.Sample(eng)
}

func FuzzFeed(f *testing.F) {
	f.Add(recording(f, "testdata/turbine1.txt")())
	f.Add(recording(f, "testdata/turbine2.txt")()[3000:])
	f.Add(javaRecord(1, 5, 1, 9))
	f.Add(`data: {"type":"HystrixCollapser","name":"c","rollingCountBatches":1,"batchSize":{"25":1}}` + "\n\n")
	f.Add("event: hello\ndata: {\"version\":1,\"instance\":\"i\"}\n\n" +
		"event: command\ndata: {\"name\":\"a\",\"window\":1,\"total\":{\"success\":1},\"hosts\":{\"states\":{\"open\":2}}}\n\n" +
		"event: detail\ndata: {\"name\":\"a\",\"settings\":{\"timeout\":\"1s\"}}\n\nevent: removed\ndata: {}\n\nevent: tick\ndata: {}\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		inWorld(t, func(t *testing.T, w *world) {
			w.once("a", text)
			w.once("b", javaRecord(false, 3, 1, 5)+text)
			w.read("a", "b")
			assertServable(t, w)
		})
	})
}

func FuzzMessage(f *testing.F) {
	seed := message(f, "a", 1, seedReport())
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		inWorld(t, func(t *testing.T, w *world) {
			inbox := w.inbox()
			inbox.Receive(bytes.Replace(seed, []byte(`"sequence":1`), []byte(`"sequence":0`), 1))
			inbox.Receive(data)
			w.wait(0)
			assertServable(t, w)
		})
	})
}
