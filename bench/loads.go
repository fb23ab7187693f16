package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
)

// A load is what the guarded function does.
type load struct {
	failEvery int  // with 1, the circuit is open before timing starts
	uses      work // unless nil, the function, which then runs under a parent that can be canceled
	held      int  // other calls that stay in flight meanwhile
}

type traceKey struct{}

// contextShapes are the ways in which functions use their context.
func contextShapes() []benchmark {
	ready := make(chan struct{})
	close(ready)
	done := func(ctx context.Context) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ready:
			return nil
		}
	}
	child := func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return done(ctx)
	}
	traced := func(ctx context.Context) error { return child(context.WithValue(ctx, traceKey{}, ready)) }

	second, hour := []peer{timedGoBreaker(time.Second)}, []peer{timedGoBreaker(time.Hour)}
	return []benchmark{
		{"ignores its context", 3.5, load{uses: func(context.Context) error { return nil }}, seawall.Config{}, second},
		{"asks for Done", 0.9, load{uses: done}, seawall.Config{}, second},
		{"derives a child", 0.9, load{uses: child}, seawall.Config{}, second},
		{"derives one behind WithValue", 0.9, load{uses: traced}, seawall.Config{}, second},
		{"the same, with 500 calls in flight", 0.9, load{uses: traced, held: 500}, seawall.Config{Timeout: time.Hour}, hour},
	}
}

func (p peer) under(l load) measure.Contender {
	return measure.Contender{Name: p.name, Start: func() (func() func(int), func()) {
		bind, stop := p.start()
		lifetime, cancel := context.WithCancel(context.Background())
		request := func() context.Context {
			ctx, end := context.WithCancel(context.Background())
			context.AfterFunc(lifetime, end)
			return ctx
		}
		var started, ended sync.WaitGroup
		for range l.held {
			started.Add(1)
			call := bind(request(), func(ctx context.Context) error { started.Done(); <-ctx.Done(); return nil })
			ended.Go(func() { measure.Must(0, call()) })
		}
		started.Wait()
		worker := func() func(int) {
			if l.uses != nil {
				return l.operation(p.name, bind(request(), l.uses), nil) // each goroutine serves its own request
			}
			ctx := context.Background()
			return l.operation(p.name, bind(ctx, func(context.Context) error { return nil }), bind(ctx, func(context.Context) error { return errDown }))
		}
		return worker, func() { cancel(); ended.Wait(); stop() }
	}}
}

// operation checks every answer, so that nobody is timed doing something else.
func (l load) operation(who string, good, bad func() error) func(int) {
	if l.failEvery == 1 {
		for good() == nil {
			for range 100 {
				_ = bad()
			}
			time.Sleep(time.Millisecond) // hystrix-go counts in the background
		}
		return func(int) {
			if good() == nil {
				panic(who + " let a call through an open circuit")
			}
		}
	}
	return func(i int) {
		if l.failEvery > 0 && i%l.failEvery == l.failEvery-1 {
			if bad() == nil {
				panic(who + " lost an error")
			}
		} else if err := good(); err != nil {
			panic(fmt.Sprint(who, " failed a good call: ", err))
		}
	}
}
