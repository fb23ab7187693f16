package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

const readBytes = 64 << 10

// A kind is how a load's clients and upstream talk.
type kind int

const (
	http1  kind = iota
	events      // HTTP/1.1, and the answer is eventsPerStream events, each in a write of its own
	h2c         // HTTP/2 from the clients, and HTTP/1.1 to the upstream
	grpc        // HTTP/2 on both sides
)

const eventsPerStream = 20

// A load is clients that repeat one exchange. They and the upstream work on bare sockets, so that the proxy is
// what limits the rate.
type load struct {
	name                    string
	kind                    kind
	clients, upload, answer int
}

// A client repeats the exchange on one connection until end, and returns how often.
type client func(end time.Time) (done int)

func (l load) path() string { return fmt.Sprintf("/%d/%d/%d?full=1", l.kind, l.upload, l.answer) }

func (l load) http1Client(conn net.Conn) client {
	const headers = "Host: users.test\r\nUser-Agent: bench\r\nAccept: */*"
	request := fmt.Appendf(nil, "GET %s HTTP/1.1\r\n%s\r\n\r\n", l.path(), headers)
	if l.upload > 0 {
		request = message(fmt.Sprintf("POST %s HTTP/1.1\r\n%s", l.path(), headers), l.upload)
	}
	reader := bufio.NewReaderSize(conn, readBytes)
	return func(end time.Time) (done int) {
		for ; time.Now().Before(end); done++ {
			measure.Must(conn.Write(request))
			if status := measure.Must(reader.Peek(12)); string(status) != "HTTP/1.1 200" {
				panic("the proxy answered " + string(status))
			}
			if l.kind != events {
				measure.Must(0, skipMessage(reader, l.answer))
				continue
			}
			measure.Must(0, skipMessage(reader, 0))
			if size := measure.Must(io.Copy(io.Discard, httputil.NewChunkedReader(reader))); size != int64(eventsPerStream*l.answer) {
				panic("the proxy lost some events")
			}
			measure.Must(0, skipMessage(reader, 0)) // the trailers
		}
		return done
	}
}

// rate is the requests a second that clients get answered in one round.
func rate(clients []client, round time.Duration) float64 {
	var done atomic.Int64
	var failure atomic.Pointer[any]
	var wg sync.WaitGroup
	start := time.Now()
	for _, run := range clients {
		wg.Go(func() {
			defer func() {
				if p := recover(); p != nil {
					failure.Store(&p)
				}
			}()
			done.Add(int64(run(start.Add(round))))
		})
	}
	if wg.Wait(); failure.Load() != nil {
		panic(*failure.Load()) // here, so that main stops the proxies
	}
	return float64(done.Load()) / time.Since(start).Seconds()
}

func serveUpstream(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			reader := bufio.NewReaderSize(conn, readBytes)
			if start, _ := reader.Peek(3); string(start) == "PRI" {
				serveGRPC(conn, reader)
			} else {
				serveHTTP1(conn, reader)
			}
		}()
	}
}

// serveHTTP1 takes the load from each request's path.
func serveHTTP1(conn net.Conn, reader *bufio.Reader) {
	var last, method string
	var l load
	var parts [][]byte
	for {
		line, err := reader.ReadSlice('\n')
		if err == nil && string(line) != last {
			last = string(line)
			measure.Must(fmt.Sscanf(last, "%s /%d/%d/%d", &method, &l.kind, &l.upload, &l.answer))
			parts = l.response()
		}
		if err != nil || skipMessage(reader, l.upload) != nil {
			return
		}
		for _, part := range parts {
			_, _ = conn.Write(part) // if it fails, so does the next read
			if len(parts) > 1 {
				runtime.Gosched() // so that the streams take turns, and a proxy seldom finds two events in one read
			}
		}
	}
}

func (l load) response() (parts [][]byte) {
	if l.kind != events {
		return [][]byte{message("HTTP/1.1 200 OK", l.answer)}
	}
	const head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nX-Accel-Buffering: no\r\nTransfer-Encoding: chunked\r\n\r\n"
	event := fmt.Appendf(nil, "%x\r\ndata: %s\n\n\r\n", l.answer, strings.Repeat("7", l.answer-len("data: \n\n")))
	return slices.Concat([][]byte{[]byte(head)}, slices.Repeat([][]byte{event}, eventsPerStream), [][]byte{[]byte("0\r\n\r\n")})
}

func message(head string, size int) []byte {
	return fmt.Appendf(nil, "%s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", head, size, strings.Repeat("7", size))
}

func skipMessage(reader *bufio.Reader, size int) error {
	for {
		line, err := reader.ReadSlice('\n')
		if err != nil {
			return err
		}
		if len(line) == len("\r\n") {
			_, err = reader.Discard(size)
			return err
		}
	}
}
