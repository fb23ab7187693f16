package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

const (
	usualLatency  = 15 * time.Millisecond
	healthyHeader = "Healthy" // marks the answers of a replica with no fault
)

// A fault is how the bad replica answers. over is closed when the fault ends. With no serve, it drops SYNs.
type fault struct {
	name  string
	serve func(w http.ResponseWriter, r *http.Request, over <-chan struct{})
}

func faults() []fault {
	status := func(code int) func(http.ResponseWriter, *http.Request, <-chan struct{}) {
		return func(w http.ResponseWriter, _ *http.Request, _ <-chan struct{}) { w.WriteHeader(code) }
	}
	return []fault{
		{"hangs", hang},
		{"500", status(http.StatusInternalServerError)},
		{"slow", func(http.ResponseWriter, *http.Request, <-chan struct{}) { time.Sleep(500 * time.Millisecond) }},
		{"fails 30%", func(w http.ResponseWriter, _ *http.Request, _ <-chan struct{}) {
			if time.Sleep(usualLatency); rand.Float64() < 0.3 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}},
		{"404", status(http.StatusNotFound)},
		{"429", status(http.StatusTooManyRequests)},
		{"breaks", func(w http.ResponseWriter, _ *http.Request, _ <-chan struct{}) {
			beginStream(w)
			time.Sleep(100 * time.Millisecond)
			panic(http.ErrAbortHandler)
		}},
		{"stalls", func(w http.ResponseWriter, r *http.Request, over <-chan struct{}) {
			beginStream(w)
			hang(w, r, over)
		}},
		{"drops SYNs", nil},
	}
}

func hang(_ http.ResponseWriter, r *http.Request, over <-chan struct{}) {
	select {
	case <-r.Context().Done():
	case <-over:
	}
}

func beginStream(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, "data: 1\n\n")
	_ = http.NewResponseController(w).Flush()
}

// A server is one replica. Its health check passes whatever its fault, if it can be reached.
type server struct {
	http.Server
	listener net.Listener
	faulty   atomic.Pointer[http.HandlerFunc]
}

func startServer() *server {
	s := new(server)
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch serve := s.faulty.Load(); {
		case r.URL.Path == "/health":
		case serve != nil:
			(*serve)(w, r)
		default:
			w.Header().Set(healthyHeader, "yes")
			time.Sleep(usualLatency)
		}
	})
	s.listen("127.0.0.1:0")
	return s
}

func (s *server) listen(address string) {
	s.listener = measure.Must(net.Listen("tcp", address))
	s.Addr = s.listener.Addr().String()
	go s.Serve(s.listener) //nolint:errcheck // it ends when the listener is closed
}

// suffer gives the server a fault, and returns when that is over.
func (s *server) suffer(f fault, length time.Duration) {
	if f.serve == nil {
		s.dropSYNs(length)
		return
	}
	over := make(chan struct{})
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.serve(w, r, over) })
	s.faulty.Store(&serve)
	time.Sleep(length)
	s.faulty.Store(nil)
	close(over)
}

// dropSYNs closes the server's connections once they are idle, and puts a listener whose backlog is full in its
// place. Linux then ignores new connections, as a host that has gone does.
func (s *server) dropSYNs(length time.Duration) {
	s.listener.Close()
	full := measure.Must(net.Listen("tcp", s.Addr))
	socket := measure.Must(full.(*net.TCPListener).SyscallConn())
	measure.Must(0, socket.Control(func(fd uintptr) { measure.Must(0, withNoBacklog(syscall.Listen, fd)) }))
	if filler, err := net.DialTimeout("tcp", s.Addr, usualLatency); err == nil {
		defer filler.Close()
	}
	s.SetKeepAlivesEnabled(false)
	time.Sleep(length)
	s.SetKeepAlivesEnabled(true)
	full.Close()
	s.listen(s.Addr)
}

// withNoBacklog is generic since a descriptor's type depends on the platform.
func withNoBacklog[FD ~int | ~uintptr](listen func(FD, int) error, fd uintptr) error {
	return listen(FD(fd), 0)
}
