package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/stream"
)

// busyEngine has n commands that all change every tick. One in twenty keeps opening and closing.
func busyEngine(t testing.TB, n int) *seawall.Engine {
	eng, random := newEngine(t), rand.New(rand.NewPCG(1, 2))
	for i := range n {
		eng.MustDefine(fmt.Sprintf("service-%d", i), seawall.Config{Group: fmt.Sprintf("team-%d", i%25), Sleep: 2 * time.Second})
	}
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	load.Go(func() {
		for ticks := time.Tick(500 * time.Millisecond); t.Context().Err() == nil; <-ticks {
			for i, c := range eng.Commands() {
				for range 2 + random.IntN(10) {
					r := stream.Record{Kind: stream.Success, Latency: time.Duration(1e7 * math.Exp(random.NormFloat64()))}
					if i%20 == 0 && random.IntN(2) == 0 {
						r.Kind = stream.Failure
					}
					c.Record(r)
				}
			}
		}
	})
	return eng
}

func TestOnlyTheTilesInSightAreDrawn(t *testing.T) {
	p := openPage(t, servePage(t, busyEngine(t, 1000))+"/#sort=name")
	p.awaitText(tileOf("service-0"), "p99")
	assert.Less(t, len(evaluate[[]string](p, tileNames)), 50)

	p.press("/" + kb.Enter + kb.End)
	p.awaitText(tileOf("service-999"), "p99")
	assert.Less(t, len(evaluate[[]string](p, tileNames)), 50)
	p.press(kb.ArrowUp)
	assert.Equal(t, "service-995", evaluate[string](p, focused))

	p.do(chromedp.EmulateViewport(390, 800))
	p.await(`document.querySelector(".tile").parentElement.style.gridTemplateRows.split(" ").length === 1000`) // the resize event comes later
	evaluate[chromedp.Void](p, `scrollTo(0, document.body.scrollHeight / 2)`)
	p.await(`document.elementFromPoint(100, 400).closest(".grid") && ` + textOf(tileOf("service-500")) + `.includes("p99")`)
	assert.Equal(t, "service-995", evaluate[string](p, focused))
	assert.Greater(t, evaluate[int](p, `document.querySelector(".tile").offsetWidth`), 340, "one column")
}

func TestSearchReachesCommandsPastTheLimitOnTiles(t *testing.T) {
	eng := newEngine(t)
	for i := range 2001 {
		eng.MustDefine(fmt.Sprint("c", i), seawall.Config{})
	}
	p := openPage(t, servePage(t, eng))
	p.awaitText("#remark", "Only the first 2,000")
	p.press("/" + kb.Enter + kb.End)
	assert.Equal(t, "c1999", evaluate[string](p, focused))
	p.choose("#search", "c2000")
	p.awaitTiles("c2000")
}

// BenchmarkPage reports the browser's main-thread CPU time for each update, and how long a key pressed in
// the search box, at any moment, takes to be handled and painted.
func BenchmarkPage(b *testing.B) {
	for _, n := range []int{10, 1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			p := openPage(b, servePage(b, busyEngine(b, n)))
			p.await(`document.querySelector(".tile .bars")`)
			_, err := chromedp.Call(p.ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})
			require.NoError(b, err)
			const requests = `performance.getEntriesByType("resource").length`
			time.Sleep(2 * time.Second) // for the first updates, which draw everything, to pass
			seconds, updates := taskSeconds(p), evaluate[float64](p, requests)
			time.Sleep(6 * time.Second)
			b.ReportMetric(1000*(taskSeconds(p)-seconds)/(evaluate[float64](p, requests)-updates), "ms/update")

			p.press("/")
			var waits []time.Duration
			for _, key := range slices.Repeat([]string{"7", "7", kb.Backspace, kb.Backspace}, 6) {
				time.Sleep(130 * time.Millisecond)
				pressed := time.Now()
				p.press(key)
				evaluate[chromedp.Void](p, `new Promise((done) => requestAnimationFrame(() => setTimeout(done)))`)
				waits = append(waits, time.Since(pressed))
			}
			slices.Sort(waits)
			b.ReportMetric(1000*waits[len(waits)/2].Seconds(), "median-ms/key")
			b.ReportMetric(1000*waits[len(waits)-1].Seconds(), "worst-ms/key")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func taskSeconds(p *page) float64 {
	result, err := chromedp.Call(p.ctx, performance.GetMetrics, cdp.Empty{})
	require.NoError(p.t, err)
	return result.Metrics[slices.IndexFunc(result.Metrics, func(m *performance.Metric) bool { return m.Name == "TaskDuration" })].Value
}
