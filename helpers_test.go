package seawall_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/stream"
)

const ms = time.Millisecond

var errDown = errors.New("down")

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errDown }

func await(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// A rig is an engine with one command, on virtual time.
type rig struct {
	T *testing.T
	*seawall.Command
	eng *seawall.Engine
	log *logBuffer
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *logBuffer) String() string {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

func withCommand(t *testing.T, cfg seawall.Config, test func(r rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		log := new(logBuffer)
		eng := seawall.New(&seawall.Options{
			Logger:    slog.New(slog.NewTextHandler(log, nil)),
			Bulkheads: map[string]seawall.BulkheadConfig{"shared": {MaxConcurrent: 3, Queue: 2}},
		})
		defer eng.Close()
		test(rig{T: t, Command: eng.MustDefine("c", cfg), eng: eng, log: log})
	})
}

// inEitherIsolation is withCommand, once for each kind of isolation.
func inEitherIsolation(t *testing.T, cfg seawall.Config, test func(r rig)) {
	t.Helper()
	for _, cfg.Isolation = range []seawall.Isolation{seawall.Inline, seawall.Goroutine} {
		t.Run(cfg.Isolation.String(), func(t *testing.T) { withCommand(t, cfg, test) })
	}
}

func (r rig) Context() context.Context { return r.T.Context() }

func (r rig) repeat(n int, fn func(context.Context) error) {
	for range n {
		_ = r.Run(r.Context(), fn)
	}
}

func (r rig) trip() {
	r.T.Helper()
	r.repeat(20, fail)
	r.is(breaker.Open)
}

func (r rig) is(want breaker.State) {
	r.T.Helper()
	require.Equal(r.T, want, r.State())
}

// hold starts a call that ignores its context, and returns how to end it and get its error.
func (r rig) hold() (release func(error) error) {
	result, done := make(chan error, 1), make(chan error, 1)
	go func() { done <- r.Run(r.Context(), func(context.Context) error { return <-result }) }()
	synctest.Wait()
	return func(err error) error {
		result <- err
		defer synctest.Wait()
		return <-done
	}
}

func (r rig) total(kinds stream.Kind) int {
	s := r.Snapshot()
	return int(s.Total.Of(kinds))
}

// counted requires exactly these totals.
func (r rig) counted(want map[stream.Kind]int) {
	r.T.Helper()
	got := map[stream.Kind]int{}
	for kind := range stream.AllKinds.Each() {
		if n := r.total(kind); n > 0 {
			got[kind] = n
		}
	}
	require.Equal(r.T, want, got)
}

func together(n int, fn func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { fn(i) })
	}
	wg.Wait()
}

func valueOf[T any](v T, err error) func(context.Context) (T, error) {
	return func(context.Context) (T, error) { return v, err }
}
