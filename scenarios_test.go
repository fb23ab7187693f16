package seawall_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/stream"
)

// TestHystrixScenarios replays model-written scenarios whose expectations were recorded from Java Hystrix,
// except where one says how it departs. docs/hystrix.md describes the steps.
func TestHystrixScenarios(t *testing.T) {
	data, err := os.ReadFile(cmp.Or(os.Getenv("SEAWALL_SCENARIOS"), "testdata/scenarios.json"))
	require.NoError(t, err)
	var scenarios []struct {
		Name       string
		Properties map[string]json.RawMessage
		Steps      []json.RawMessage
	}
	require.NoError(t, json.Unmarshal(data, &scenarios))
	require.NotEmpty(t, scenarios)

	for _, scenario := range scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				require.NotEmpty(t, scenario.Steps, "the scenario has no steps")
				r := newReplay(t, scenario.Properties)
				for i, step := range scenario.Steps {
					r.step = fmt.Sprintf("step %d: %s", i+1, step)
					r.take(step)
				}
			})
		})
	}
}

type scenarioStep struct {
	Call, Fallback, ID, In, Release, As string
	Times, Hold                         int
	CacheKey                            string `json:"cache_key"`
	Expect                              *scenarioOutcome

	Set        map[string]json.RawMessage
	WaitMs     *int64 `json:"wait_ms"`
	NewRequest bool   `json:"new_request"`

	Health     map[string]float64 `json:"expect_health"`
	Rolling    map[string]float64 `json:"expect_rolling"`
	Open       *bool              `json:"expect_open"`
	Concurrent *float64           `json:"expect_concurrent"`
}

type scenarioOutcome struct {
	Ran           bool
	FallbackRan   bool `json:"fallback_ran"`
	Events        []string
	Result, Error string
}

// A replay is one scenario in progress.
type replay struct {
	t          *testing.T
	step       string // for messages
	engine     *seawall.Engine
	cmd        *seawall.Command
	properties map[string]json.RawMessage
	request    context.Context
	cached     map[string][]string // the events of the call that filled each key of the request's cache
	held       map[string][]*scenarioCall
	unclaimed  []string // events of held calls

	mu        sync.Mutex
	published []stream.Kind
}

func newReplay(t *testing.T, properties map[string]json.RawMessage) *replay {
	r := &replay{t: t, engine: seawall.New(nil), properties: map[string]json.RawMessage{}, held: map[string][]*scenarioCall{}}
	t.Cleanup(func() {
		synctest.Wait() // for calls still held, which end with the test's context
		r.engine.Close()
	})
	r.set(properties)
	r.cmd = r.engine.MustDefine("Command", seawall.Config{Group: "Group"})
	_, err := r.cmd.Events().Subscribe(t.Context(), "scenario", func(e stream.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.published = slices.AppendSeq(r.published, e.Kind.Each())
	})
	require.NoError(t, err)
	r.newRequest()
	return r
}

func (r *replay) take(raw json.RawMessage) {
	var s scenarioStep
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	require.NoError(r.t, decoder.Decode(&s), "unknown %s", r.step)

	var actions []func()
	when := func(asked bool, action func()) {
		if asked {
			actions = append(actions, action)
		}
	}
	when(s.Call != "", func() { r.call(s) })
	when(s.Hold != 0, func() { r.hold(s) })
	when(s.Release != "", func() { r.release(s) })
	when(s.Set != nil, func() { r.set(s.Set) })
	when(s.NewRequest, r.newRequest)
	when(s.WaitMs != nil, func() { time.Sleep(time.Duration(*s.WaitMs) * time.Millisecond) })
	when(s.Health != nil, func() { r.expectHealth(s.Health) })
	when(s.Rolling != nil, func() { r.expectRolling(s.Rolling) })
	when(s.Open != nil, func() { require.Equal(r.t, *s.Open, r.record()["isCircuitBreakerOpen"], r.step) })
	when(s.Concurrent != nil, func() { require.Equal(r.t, *s.Concurrent, r.record()["currentConcurrentExecutionCount"], r.step) })
	require.Len(r.t, actions, 1, "a step must do exactly one thing: unknown %s", r.step)
	actions[0]()

	if r.unclaimed = append(r.unclaimed, r.events()...); len(r.held) == 0 {
		require.Empty(r.t, r.unclaimed, "events that belong to no call, after %s", r.step)
	}
}

func (r *replay) oneOf(value string, allowed ...string) {
	require.Contains(r.t, allowed, value, "unknown value in %s", r.step)
}

func (r *replay) newRequest() {
	r.request, r.cached = seawall.WithRequestScope(r.t.Context()), map[string][]string{}
}

// set reloads the properties, with the changes, as a file.
func (r *replay) set(changes map[string]json.RawMessage) {
	maps.Copy(r.properties, changes)
	pool := cmp.Or(strings.Trim(string(r.properties["threadPoolKeyOverride"]), `"`), "Group")
	text := "scenario=" + r.t.Name() + "\n"
	for key, value := range r.properties {
		prefix := "hystrix.command.Command."
		if rest, ok := strings.CutPrefix(key, "threadpool."); ok {
			prefix, key = "hystrix.threadpool."+pool+".", rest
		}
		if string(value) != "null" {
			text += prefix + key + "=" + string(value) + "\n"
		}
	}
	file, err := config.Parse("scenario.properties", []byte(text), nil)
	require.NoError(r.t, err, r.step)
	for _, warning := range file.Warnings {
		require.NotRegexp(r.t, "no such property|not a property", warning.Message, r.step)
	}
	require.NoError(r.t, r.engine.Reload(func() (seawall.Source, error) { return file, nil }), r.step)
}

var (
	errScenarioFailure  = errors.New("the function failed")
	errScenarioFallback = errors.New("the fallback failed")
)

// A scenarioCall is one call, on its own goroutine.
type scenarioCall struct {
	outcome scenarioOutcome
	gate    chan string // how to end, once held
	done    chan struct{}
}

// start makes a call whose function and fallback act as named, and returns once it has ended or blocked.
func (r *replay) start(run, fallback, cacheKey string) *scenarioCall {
	c := &scenarioCall{gate: make(chan string, 1), done: make(chan struct{})}
	fn := func(ctx context.Context) (string, error) {
		c.outcome.Ran = true
		return "value", c.act(ctx, run, errScenarioFailure)
	}
	var option seawall.Option[string]
	if fallback != "none" {
		option = seawall.Fallback(func(ctx context.Context, _ error) (string, error) {
			c.outcome.FallbackRan = true
			return "fallback", c.act(ctx, fallback, errScenarioFallback)
		})
	}
	go func(ctx context.Context) {
		defer close(c.done)
		var err error
		if cacheKey == "" {
			c.outcome.Result, err = seawall.Do(ctx, r.cmd, fn, option)
		} else {
			c.outcome.Result, err = seawall.Cached(ctx, r.cmd, cacheKey, fn, option)
		}
		if err != nil {
			c.outcome.Result, c.outcome.Error = "error", r.failureType(err)
		}
	}(r.request)
	synctest.Wait()
	return c
}

func (c *scenarioCall) act(ctx context.Context, how string, failure error) error {
	if how == "hold" || how == "timeout" {
		select {
		case how = <-c.gate:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return map[string]error{"failure": failure, "bad_request": seawall.BadRequest(failure)}[how]
}

// wait returns what the caller saw.
func (r *replay) wait(c *scenarioCall) scenarioOutcome {
	select {
	case <-c.done:
	case <-time.After(max(r.cmd.Settings().Timeout, 0) + time.Minute):
		require.FailNow(r.t, "the call did not end", r.step)
	}
	synctest.Wait()
	return c.outcome
}

func (r *replay) call(s scenarioStep) {
	r.oneOf(s.Call, "success", "failure", "bad_request", "timeout")
	r.oneOf(s.Fallback, "none", "success", "failure")
	require.NotNil(r.t, s.Expect, r.step)
	for i := range max(s.Times, 1) {
		began := time.Now()
		got := r.wait(r.start(s.Call, s.Fallback, s.CacheKey))
		got.Events = r.events()
		switch {
		case slices.Equal(got.Events, []string{"RESPONSE_FROM_CACHE"}):
			got.Events = slices.Concat(r.cached[s.CacheKey], got.Events)
		case len(r.held) > 0 && time.Since(began) > 0: // held calls may have timed out meanwhile
			r.unclaimed = append(r.unclaimed, got.Events...)
			got.Events = r.claim(s.Expect.Events)
		default:
			r.cached[s.CacheKey] = got.Events
		}
		require.Equal(r.t, *s.Expect, got, "call %d of %s", i+1, r.step)
	}
}

func (r *replay) hold(s scenarioStep) {
	r.oneOf(s.In, "run", "fallback")
	r.oneOf(s.Fallback, "none", "success", "failure")
	run, fallback := "hold", s.Fallback
	if s.In == "fallback" {
		run, fallback = "failure", "hold"
	}
	for i := range s.Hold {
		c := r.start(run, fallback, s.CacheKey)
		r.held[s.ID], r.unclaimed = append(r.held[s.ID], c), append(r.unclaimed, r.events()...)
		blocked := c.outcome.Result == "" && (s.In == "run" && c.outcome.Ran || c.outcome.FallbackRan)
		require.True(r.t, blocked, "call %d did not block (%+v) in %s", i+1, c.outcome, r.step)
	}
}

func (r *replay) release(s scenarioStep) {
	r.oneOf(s.As, "success", "failure", "bad_request")
	require.Contains(r.t, r.held, s.Release, "nothing is held for %s", r.step)
	require.NotNil(r.t, s.Expect, r.step)
	for i, c := range r.held[s.Release] {
		c.gate <- s.As
		got := r.wait(c)
		// The call's last events are the newest, and any before them came while it was held.
		last := r.events()
		got.Events = append(r.claim(s.Expect.Events[:max(len(s.Expect.Events)-len(last), 0)]), last...)
		require.Equal(r.t, *s.Expect, got, "call %d of %s", i+1, r.step)
	}
	delete(r.held, s.Release)
}

// claim takes those of the events that were published out of the unclaimed ones, and returns them.
func (r *replay) claim(events []string) (found []string) {
	for _, event := range events {
		if i := slices.Index(r.unclaimed, event); i >= 0 {
			found, r.unclaimed = append(found, event), slices.Delete(r.unclaimed, i, i+1)
		}
	}
	return found
}

// events returns Hystrix's names for what the engine has published since the last time.
func (r *replay) events() (names []string) {
	synctest.Wait()
	r.cmd.Snapshot() // a read flushes the bus
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kind := range r.published {
		switch kind {
		case stream.ErrorReturned: // Hystrix counts this, but does not list it
		case stream.Rejected:
			names = append(names, r.byIsolation("THREAD_POOL_REJECTED", "SEMAPHORE_REJECTED"))
		case stream.FallbackRejected:
			names = append(names, "FALLBACK_REJECTION")
		case stream.CacheHit:
			names = append(names, "RESPONSE_FROM_CACHE")
		default:
			names = append(names, strings.ToUpper(kind.String()))
		}
	}
	r.published = nil
	return names
}

func (r *replay) byIsolation(thread, semaphore string) string {
	if r.cmd.Settings().Isolation == seawall.Goroutine {
		return thread
	}
	return semaphore
}

func (r *replay) failureType(err error) string {
	switch {
	case errors.Is(err, seawall.ErrFallbackRejected):
		return "REJECTED_SEMAPHORE_FALLBACK"
	case errors.Is(err, seawall.ErrOpen):
		return "SHORTCIRCUIT"
	case errors.Is(err, seawall.ErrRejected):
		return r.byIsolation("REJECTED_THREAD_EXECUTION", "REJECTED_SEMAPHORE_EXECUTION")
	case errors.Is(err, seawall.ErrTimeout):
		return "TIMEOUT"
	case seawall.IsBadRequest(err):
		return "BAD_REQUEST_EXCEPTION"
	case errors.Is(err, errScenarioFailure):
		return "COMMAND_EXCEPTION"
	default:
		return err.Error()
	}
}

func (r *replay) expectHealth(want map[string]float64) {
	record := r.record()
	fields := map[string]string{"total": "requestCount", "errors": "errorCount", "error_percentage": "errorPercentage"}
	for key, value := range want {
		require.Contains(r.t, fields, key, "unknown field in %s", r.step)
		require.Equal(r.t, value, record[fields[key]], "%s in %s", fields[key], r.step)
	}
}

func (r *replay) expectRolling(want map[string]float64) {
	got := map[string]float64{}
	for field, value := range r.record() {
		if _, listed := want[field]; strings.HasPrefix(field, "rollingCount") && (listed || value != 0.0) {
			got[field] = value.(float64)
		}
	}
	require.Equal(r.t, want, got, r.step)
}

// pipedResponse lets a handler stream with no network, which virtual time does not allow.
type pipedResponse struct{ *io.PipeWriter }

func (pipedResponse) Header() http.Header { return http.Header{} }
func (pipedResponse) WriteHeader(int)     {}
func (pipedResponse) Flush()              {}

// record connects to the Hystrix stream, and returns the command's first record.
func (r *replay) record() map[string]any {
	synctest.Wait()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	body, w := io.Pipe()
	defer synctest.Wait()
	defer body.Close()
	defer cancel()
	go func() {
		defer w.Close()
		dashboard.HystrixStream(r.engine).ServeHTTP(pipedResponse{w}, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	}()

	began := time.Now()
	for lines := bufio.NewScanner(body); lines.Scan(); {
		var record map[string]any
		if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
			require.NoError(r.t, json.Unmarshal([]byte(data), &record))
		}
		if record["type"] == "HystrixCommand" {
			require.Zero(r.t, time.Since(began), "waiting for a record would shift the scenario's times")
			return record
		}
	}
	require.FailNow(r.t, "the stream had no record for the command", r.step)
	return nil
}
