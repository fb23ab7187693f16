package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/replica"
	"github.com/seawall-go/seawall/stream"
)

// mischief is everything that goes on around the calls.
type mischief struct {
	eng                  *seawall.Engine
	service              *replica.Set
	wg                   sync.WaitGroup
	subscribers, clients int
}

func startMischief(ctx context.Context, eng *seawall.Engine, service *replica.Set, seed uint64) *mischief {
	m := &mischief{eng: eng, service: service}
	mux := http.NewServeMux()
	mux.Handle("/0", dashboard.Stream(eng))
	mux.Handle("/1", dashboard.HystrixStream(eng))
	mux.Handle("/2", seawallprom.Handler(eng))
	server := httptest.NewServer(mux)

	// Each act starts often, and lasts for a random time of its own.
	repeat := func(every, longest time.Duration, act func(ctx context.Context, choice int), count *int) {
		random := rand.New(rand.NewPCG(seed, uint64(every)))
		m.wg.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(every) {
				ctx, cancel := context.WithTimeout(ctx, time.Duration(random.Int64N(int64(longest))))
				choice := random.IntN(1 << 20)
				m.wg.Go(func() { defer cancel(); act(ctx, choice); <-ctx.Done() })
				*count++
			}
		})
	}
	repeat(30*time.Millisecond, 1, m.reload, new(int))
	repeat(70*time.Millisecond, 20*time.Millisecond, m.force, new(int))
	repeat(40*time.Millisecond, 1, m.override, new(int))
	repeat(110*time.Millisecond, 1, m.moveReplicas, new(int))
	repeat(50*time.Millisecond, 300*time.Millisecond, m.subscribe, &m.subscribers)
	repeat(100*time.Millisecond, 2*time.Second, func(ctx context.Context, choice int) { watch(ctx, server, choice) }, &m.clients)
	m.wg.Go(func() { <-ctx.Done(); server.Close() })
	return m
}

func (m *mischief) reload(_ context.Context, choice int) {
	file := fmt.Sprintf("defaults:\n  buckets: %d\n  min_calls: %d\n  error_percent: %d\ncommands:\n  fixed-0:\n    policy: %s\n    isolation: %s\n",
		1+choice%20, 5+choice%50, 30+choice%80, // a percentage over 100 is refused
		[]string{"standard", "adaptive"}[choice/100%2], []string{"inline", "goroutine"}[choice/200%2])
	_ = m.eng.Reload(func() (seawall.Source, error) { return config.Parse("seawall.yml", []byte(file), nil) })
}

func (m *mischief) force(ctx context.Context, choice int) {
	cmd := m.eng.Command(fmt.Sprint("fixed-", choice%7))
	measure.Must(0, cmd.Force([]seawall.Mode{seawall.ForcedOpen, seawall.ForcedClosed, seawall.Disabled}[choice%3]))
	<-ctx.Done()
	measure.Must(0, cmd.Force(0))
}

// override sets one that must expire by itself.
func (m *mischief) override(_ context.Context, choice int) {
	measure.Must(0, m.eng.SetOverride(seawall.Override{
		Command: fmt.Sprint("fixed-", choice%10), Fleet: true, Note: "soak", Expires: time.Now().Add(time.Duration(choice%30) * time.Millisecond),
		Config: []seawall.Config{{Rate: 1000}, {Hedge: seawall.Zero}, {MaxConcurrent: 1}, {WindowCalls: 10}}[choice/10%4],
	}))
}

func (m *mischief) moveReplicas(_ context.Context, choice int) {
	measure.Must(0, m.service.Update([]string{"0", "1", "2", "3", "4"}[choice%2:3+choice%3]...))
}

func (m *mischief) subscribe(ctx context.Context, choice int) {
	switch choice % 4 {
	case 0:
		misbehave(ctx, m.eng.Events(), choice)
	case 1:
		misbehave(ctx, m.eng.Buckets(), choice)
	case 2:
		misbehave(ctx, m.eng.Snapshots(), choice)
	default:
		misbehave(ctx, m.eng.Transitions(), choice)
	}
}

func misbehave[T any](ctx context.Context, feed stream.Feed[T], choice int) {
	measure.Must(feed.WithQueue(1000).Subscribe(ctx, "soak", func(T) {
		switch choice % 3 {
		case 0:
			<-ctx.Done()
		case 1:
			panic("planned")
		}
	}))
}

// watch opens a feed or a scrape, and either reads it or stalls.
func watch(ctx context.Context, server *httptest.Server, choice int) {
	request := measure.Must(http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(server.URL, "/", choice%3), nil))
	response, err := server.Client().Do(request)
	if err != nil {
		return // it left before the answer came
	}
	defer response.Body.Close()
	if choice%2 == 0 {
		_, _ = io.Copy(io.Discard, response.Body)
	}
	<-ctx.Done()
}
