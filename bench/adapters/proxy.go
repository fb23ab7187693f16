package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/bench/internal/measure"
	"github.com/seawall-go/seawall/config"
	"github.com/seawall-go/seawall/internal/proxy"
)

const (
	proxyRounds = 15
	proxyRound  = 100 * time.Millisecond
)

// A load is clients that repeat one exchange. They and the upstream work on bare sockets, so that nearly
// all the time goes to the proxy, and its overhead is not diluted.
type load struct {
	name                           string
	clients, requestBody, respBody int
}

func compareProxies() {
	measure.Header("exchange", "clients", "Seawall, requests/s", "httputil", "share", "target", "httputil with pooled buffers", "share")
	for _, l := range []load{
		{"GET, 100 B", 1, 0, 100}, {"GET, 100 B", 64, 0, 100}, {"GET, 100 kB", 64, 0, 100_000}, {"POST, 1 kB", 64, 1000, 100},
	} {
		l.compare()
	}
}

func (l load) compare() {
	listener := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go l.serveUpstream(listener)
	upstream := &url.URL{Scheme: "http", Host: listener.Addr().String()}

	eng := seawall.New(nil)
	defer eng.Close()
	ours := proxy.New(eng, seawall.Config{Timeout: 15 * time.Second})
	measure.Must(0, ours.SetRoutes([]config.Route{{Name: "upstream", Prefix: "/", Upstream: upstream}}))
	bare := func(pool httputil.BufferPool) http.Handler {
		return &httputil.ReverseProxy{Transport: proxy.NewTransport(), BufferPool: pool, Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.SetXForwarded()
		}}
	}

	var clients [3][]net.Conn
	for i, h := range []http.Handler{ours, bare(nil), bare(new(proxy.BufferPool))} {
		server := httptest.NewServer(h)
		defer server.Close()
		for range l.clients {
			clients[i] = append(clients[i], measure.Must(net.Dial("tcp", server.Listener.Addr().String())))
		}
	}
	var rates [3][]float64
	for range proxyRounds { // they take turns, so that a noisy moment harms all alike
		for i := range clients {
			rates[i] = append(rates[i], l.rate(clients[i]))
		}
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(rates[i]))[proxyRounds/2] }
	rate := func(i int) string { return fmt.Sprintf("%.0f", median(i)) }
	share := func(i int) string { return fmt.Sprintf("**%.0f%%**", 100*median(0)/median(i)) }
	measure.Row(l.name, fmt.Sprint(l.clients), rate(0), rate(1), share(1), "90%", rate(2), share(2))
}

// rate is the requests a second that clients get answered in one round.
func (l load) rate(clients []net.Conn) float64 {
	request := []byte("GET /users/7?full=1 HTTP/1.1\r\nHost: users.test\r\nAccept: */*\r\n\r\n")
	if l.requestBody > 0 {
		request = message("POST /users HTTP/1.1\r\nHost: users.test", l.requestBody)
	}
	var done atomic.Int64
	var wg sync.WaitGroup
	start := time.Now()
	for _, conn := range clients {
		wg.Go(func() {
			reader := bufio.NewReader(conn)
			for time.Since(start) < proxyRound {
				measure.Must(conn.Write(request))
				if status := measure.Must(reader.Peek(12)); string(status) != "HTTP/1.1 200" {
					panic("the proxy answered " + string(status))
				}
				measure.Must(0, skipMessage(reader, l.respBody))
				done.Add(1)
			}
		})
	}
	wg.Wait()
	return float64(done.Load()) / time.Since(start).Seconds()
}

func (l load) serveUpstream(listener net.Listener) {
	response := message("HTTP/1.1 200 OK", l.respBody)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			for reader := bufio.NewReader(conn); skipMessage(reader, l.requestBody) == nil; {
				_, _ = conn.Write(response) // if it fails, so does the next read
			}
		}()
	}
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
