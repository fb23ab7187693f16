//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/stream"
)

const (
	// Instances send the reports of a few real engines, encoded beforehand so that the simulation leaves the
	// aggregator a core. The aggregator has no cache that this could flatter.
	variants     = 10
	realCommands = 50   // in each engine. Any more are copies, under other names
	calls        = 3000 // of each command: a minute at 50 a second

	// Each of these in an encoded report is replaced as it is sent.
	stampNumber = 1111111111111
	nameText    = "@@@@"
)

// A script is what an instance sends.
type script struct{ greeting, tick, message []byte }

func newScripts(instances, commands int) (scripts []script) {
	for seed := range uint64(min(instances, variants)) {
		eng := usedEngine(min(commands, realCommands), calls, seed)
		for i, c := range eng.Commands() {
			if i%10 == 1 { // a full list of transitions
				for range 6 {
					check(c.Force(seawall.ForcedOpen))
					check(c.Force(0))
				}
			}
		}
		r := feed.Sample(eng)
		eng.Close()
		for i := realCommands; i < commands; i++ {
			c, d := r.Commands[i%realCommands], r.Details[i%realCommands]
			c.Name = fmt.Sprintf("%s.Operation%05d", c.Group, i)
			d.Name = c.Name
			r.Commands, r.Details = append(r.Commands, c), append(r.Details, d)
		}
		// A fleet shows the earliest "since" of a command that has never tripped, which is then its oldest report.
		// The report has no time, or the fleet would take a long delay for a wrong clock, and hide it.
		r.Time, r.Commands[0].Since = 0, stampNumber
		for i := range r.Commands {
			r.Commands[i].Total[stream.CacheHit.Index()] = stampNumber
		}

		m := fleet.Message{Version: feed.Version, Instance: nameText, Host: nameText, Sequence: stampNumber, Report: *r}
		m.Details = r.Details[:(commands+9)/10] // as many as a publisher repeats
		hello := feed.Hello{Version: feed.Version, Instance: nameText}
		scripts = append(scripts, script{
			greeting: slices.Concat(events("hello", hello), events("command", r.Commands...), events("detail", r.Details...), history(r.Commands, 60), events("tick", r.Tick)),
			tick:     slices.Concat(events("command", r.Commands...), history(r.Commands[:commands/2], 1), events("tick", r.Tick)),
			message:  measure.Must(json.Marshal(m)),
		})
	}
	return scripts
}

func events[T any](kind string, records ...T) (text []byte) {
	for _, r := range records {
		text = fmt.Appendf(text, "event: %s\ndata: %s\n\n", kind, measure.Must(json.Marshal(r)))
	}
	return text
}

// history is of no use to an aggregator, but it has to read past it. A command gets a point every other tick.
func history(commands []feed.Command, points int) (text []byte) {
	point := []any{time.Now().UnixMilli(), 98, 2, 0, 0, 0, 0, 0, 0.012345, 0.010987, 0.043219}
	for _, c := range commands {
		text = append(text, events("history", map[string]any{"name": c.Name, "points": slices.Repeat([]any{point}, points)})...)
	}
	return text
}

func stamped(text []byte, instance int) []byte {
	text = bytes.ReplaceAll(text, []byte(strconv.Itoa(stampNumber)), strconv.AppendInt(nil, time.Now().UnixMilli(), 10))
	return bytes.ReplaceAll(text, []byte(nameText), fmt.Append(nil, "host", instance))
}

// eachSecond calls report at the instance's own point in each second.
func eachSecond(ctx context.Context, instance, instances int, report func()) {
	phase := time.Second * time.Duration(instance) / time.Duration(instances)
	for {
		select {
		case <-time.After(time.Until(time.Now().Add(-phase).Truncate(time.Second).Add(time.Second + phase))):
			report()
		case <-ctx.Done():
			return
		}
	}
}

// serveFeeds returns the aggregator's arguments.
func serveFeeds(scripts []script, instances int) (args []string, stop func()) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		instance := measure.Must(strconv.Atoi(r.URL.Path[1:]))
		send := func(text []byte) {
			_, _ = w.Write(stamped(text, instance)) // a failure also ends the context
			w.(http.Flusher).Flush()
		}
		send(scripts[instance%variants].greeting)
		eachSecond(r.Context(), instance, instances, func() { send(scripts[instance%variants].tick) })
	}))
	for i := range instances {
		args = append(args, fmt.Sprint(site.URL, "/", i))
	}
	return args, site.Close
}

// publish is serveFeeds for NATS, with a connection for each instance.
func publish(scripts []script, instances int) (args []string, stop func()) {
	broker := measure.Must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true}))
	broker.Start()
	if !broker.ReadyForConnections(time.Minute) {
		panic("NATS did not start")
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for i := range instances {
		conn := measure.Must(nats.Connect(broker.ClientURL()))
		running.Go(func() {
			defer conn.Close()
			eachSecond(ctx, i, instances, func() { check(conn.Publish("seawall.reports.default", stamped(scripts[i%variants].message, i))) })
		})
	}
	return []string{"--nats", broker.ClientURL()}, func() {
		cancel()
		running.Wait()
		broker.Shutdown()
	}
}
