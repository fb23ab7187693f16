package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/replica"
	"github.com/seawall-go/seawall/stream"
)

// The script is a shop whose dependencies each go wrong in their own way, on virtual time.
const (
	scriptTrouble = time.Minute
	scriptEnd     = 10 * time.Minute
	scriptScrape  = 15 * time.Second
)

// A recording is what Prometheus would have scraped during the script: as the job "engine" from the engine, and
// as "fleet" from an aggregator of it. Each target has the label "service", as under the Prometheus Operator.
type recording struct {
	start  time.Time
	series map[string][]string // the value at each scrape, or "_" for none
}

func recordScript(t *testing.T) recording {
	r := recording{series: map[string][]string{}}
	synctest.Test(t, func(t *testing.T) {
		quiet := slog.New(slog.DiscardHandler)
		eng := seawall.New(&seawall.Options{Logger: quiet, Bulkheads: map[string]seawall.BulkheadConfig{"db": {MaxConcurrent: 1, Queue: 1}}})
		defer eng.Close()
		hosts := fleet.New(&fleet.Options{Logger: quiet})
		defer hosts.Close()
		inbox, err := hosts.Inbox("nats")
		require.NoError(t, err)
		inbox.SetError(nil)

		ctx, cancel := context.WithCancel(t.Context())
		s := &script{t: t, ctx: ctx, eng: eng, start: time.Now()}
		defer s.callers.Wait()
		defer cancel()
		s.outages()
		s.hangs()
		s.streams()
		s.load()

		r.start = s.start
		time.Sleep(time.Millisecond) // so that no scrape is at the same instant as a call
		for at := time.Duration(0); at <= scriptEnd; at += time.Second {
			message, err := json.Marshal(fleet.Message{Version: 1, Instance: "web", Host: "web", Sequence: uint64(1 + at), Report: *feed.Sample(eng)})
			require.NoError(t, err)
			inbox.Receive(message)
			if synctest.Wait(); at%scriptScrape == 0 {
				r.scrape(t, int(at/scriptScrape), "engine", eng)
				r.scrape(t, int(at/scriptScrape), "fleet", hosts)
			}
			time.Sleep(time.Second)
		}
	})
	return r
}

// scrape also checks that no counter falls, and that no operation or tenant shows.
func (r recording) scrape(t *testing.T, n int, job string, source feed.Source) {
	w := httptest.NewRecorder()
	seawallprom.Handler(source).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.NotContains(t, w.Body.String(), "refund")
	require.NotContains(t, w.Body.String(), "acme")
	for line := range strings.Lines(w.Body.String()) {
		if line[0] == '#' {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		name, labels, _ := strings.Cut(strings.TrimSuffix(line[:space], "}"), "{")
		key := name + "{" + strings.TrimSuffix(`job="`+job+`",instance="a",service="shop",`+labels, ",") + "}"
		if r.series[key] == nil {
			r.series[key] = strings.Fields(strings.Repeat("_ ", int(scriptEnd/scriptScrape)+1))
		}
		values := r.series[key]
		if values[n] = strings.TrimSpace(line[space:]); n > 0 && (strings.HasSuffix(name, "_total") || strings.Contains(name, "_seconds")) {
			before, _ := strconv.ParseFloat(values[n-1], 64)
			now, _ := strconv.ParseFloat(values[n], 64)
			require.GreaterOrEqual(t, now, before, key)
		}
	}
}

type script struct {
	t       *testing.T
	ctx     context.Context
	eng     *seawall.Engine
	start   time.Time
	callers sync.WaitGroup
}

var errScripted = errors.New("down")

func (s *script) inTrouble() bool { return time.Since(s.start) >= scriptTrouble }

// every starts a call at each interval, whether or not the one before has ended.
func (s *script) every(interval time.Duration, call func()) {
	s.callers.Go(func() {
		for s.ctx.Err() == nil {
			s.callers.Go(call)
			_ = taking(interval, nil)(s.ctx)
		}
	})
}

func taking(d time.Duration, err error) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *script) healthy(ctx context.Context) error { return taking(20*time.Millisecond, nil)(ctx) }

// turning is healthy work that turns into other work when the trouble starts.
func (s *script) turning(into func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if s.inTrouble() {
			return into(ctx)
		}
		return s.healthy(ctx)
	}
}

func (s *script) outages() {
	const tick = 250 * time.Millisecond
	failing := s.turning(taking(20*time.Millisecond, errScripted))
	run := func(ctx context.Context, cmd *seawall.Command, interval time.Duration, work func(context.Context) error) {
		s.every(interval, func() { _ = cmd.Run(ctx, work) })
	}
	run(s.ctx, s.eng.MustDefine("users", seawall.Config{}), tick, s.healthy)
	run(s.ctx, s.eng.MustDefine("grants", seawall.Config{}), tick, s.turning(taking(0, seawall.BadRequest(errScripted))))

	// One operation fails: a fifth of the calls of one command, and most of another's.
	pay, search := s.eng.MustDefine("pay", seawall.Config{}), s.eng.MustDefine("search", seawall.Config{})
	refund, charge := seawall.WithTenant(seawall.WithOperation(s.ctx, "refund"), "acme"), seawall.WithOperation(s.ctx, "charge")
	run(refund, pay, time.Second, failing)
	run(charge, pay, tick, s.healthy)
	time.AfterFunc(scriptTrouble, func() { // a fifth is too little to open a circuit, so a burst does it
		for range 60 {
			_ = pay.Run(refund, taking(0, errScripted))
		}
	})
	run(refund, search, tick, failing)
	run(charge, search, time.Second, s.healthy)

	prices := s.eng.MustDefine("prices", seawall.Config{Describe: func(error) string { return "no disk" }})
	stale := seawall.Fallback(func(context.Context, error) (int, error) {
		prices.Record(stream.Record{Kind: stream.Stale})
		return 1, nil
	})
	s.every(tick, func() {
		_, _ = seawall.Do(s.ctx, prices, func(ctx context.Context) (int, error) { return 1, failing(ctx) }, stale)
	})

	orders, err := replica.New(s.eng.MustDefine("orders", seawall.Config{}), "east:80", "west:80")
	require.NoError(s.t, err)
	s.every(tick, func() {
		_, _ = replica.Do(s.ctx, orders, func(ctx context.Context, address string) (int, error) {
			if address == "east:80" && s.inTrouble() {
				return 0, replica.Failover(errScripted)
			}
			return 1, s.healthy(ctx)
		})
	})

	mail := s.eng.MustDefine("mail", seawall.Config{})
	run(s.ctx, mail, tick, s.healthy)
	time.AfterFunc(scriptTrouble, func() { require.NoError(s.t, mail.Configure(seawall.Config{InjectErrors: 100})) })
	ads := s.eng.MustDefine("ads", seawall.Config{}) // its drill ends, and must leave no unmarked alert behind
	run(s.ctx, ads, tick, s.healthy)
	time.AfterFunc(scriptTrouble, func() { require.NoError(s.t, ads.Configure(seawall.Config{InjectErrors: 100})) })
	time.AfterFunc(4*time.Minute, func() { require.NoError(s.t, ads.Configure(seawall.Config{})) })
}

// hangs has workers that wait for an answer however long it takes, so that no call ends and none begins.
func (s *script) hangs() {
	workers := func(n int, cmd *seawall.Command, work func(context.Context) error) {
		for range n {
			s.callers.Go(func() {
				ctx, cancel := context.WithTimeout(s.ctx, time.Hour)
				defer cancel()
				for ctx.Err() == nil {
					_ = cmd.Run(ctx, work)
					time.Sleep(time.Second)
				}
			})
		}
	}
	hanging := s.turning(taking(time.Hour, nil))
	workers(8, s.eng.MustDefine("ledger", seawall.Config{Timeout: seawall.Off}), hanging)
	workers(1, s.eng.MustDefine("export", seawall.Config{Timeout: seawall.Off}), hanging)
	workers(4, s.eng.MustDefine("tax", seawall.Config{Role: seawall.Client}), hanging)
	workers(30, s.eng.MustDefine("bank", seawall.Config{Role: seawall.Client}), hanging)
}

func (s *script) streams() {
	listen := func(cmd *seawall.Command, body func(context.Context) error) {
		if call, err := cmd.Begin(s.ctx); err == nil {
			_ = call.Answer(s.healthy(s.ctx))
			_ = call.End(body(s.ctx))
		}
	}
	// Among 100 streams that stay open, one breaks every 20 s. Those are the only calls that end.
	chat := s.eng.MustDefine("chat", seawall.Config{MaxStreams: 200})
	for range 100 {
		s.callers.Go(func() { listen(chat, taking(time.Hour, nil)) })
	}
	s.every(20*time.Second, func() { listen(chat, taking(20*time.Second, errScripted)) })

	// Streams keep opening, and one call in 20 fails before its answer. Those too are the only calls that end.
	events := s.eng.MustDefine("events", seawall.Config{})
	s.every(time.Second, func() { listen(events, taking(time.Hour, nil)) })
	s.every(20*time.Second, func() { _ = events.Run(s.ctx, taking(0, errScripted)) })

	video := s.eng.MustDefine("video", seawall.Config{Mode: seawall.Disabled})
	s.every(time.Second, func() { listen(video, s.turning(taking(4500*time.Millisecond, errScripted))) })
}

func (s *script) load() {
	// Each second a call takes the one slot and another the queue, so the last, which matters least, is refused.
	reports := s.eng.MustDefine("reports", seawall.Config{Bulkhead: "db", Timeout: time.Minute})
	for i, priority := range []seawall.Priority{seawall.PriorityHigh, seawall.PriorityHigh, seawall.PriorityLow} {
		s.every(time.Second, func() {
			time.Sleep(time.Duration(900+i) * time.Millisecond)
			_ = reports.Run(seawall.WithPriority(s.ctx, priority), taking(200*time.Millisecond, nil))
		})
	}

	// A second attempt saves every call.
	second := func(cmd *seawall.Command, first func(context.Context) error) {
		s.every(time.Second, func() {
			attempts := make(chan func(context.Context) error, 2)
			attempts <- first
			attempts <- s.healthy
			_ = cmd.Run(s.ctx, func(ctx context.Context) error { return (<-attempts)(ctx) })
		})
	}
	stock := s.eng.MustDefine("stock", seawall.Config{Attempts: 2})
	second(stock, taking(0, errScripted))
	maps := s.eng.MustDefine("maps", seawall.Config{Hedge: 50 * time.Millisecond})
	second(maps, taking(500*time.Millisecond, nil))
	for _, cmd := range []*seawall.Command{stock, maps} { // enough other calls to pay for them
		s.every(50*time.Millisecond, func() { _ = cmd.Run(s.ctx, s.healthy) })
	}
}
