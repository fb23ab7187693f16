// Command proxy prints the throughput of "seawall proxy" on one core, beside Caddy's, Traefik's and nginx's.
// It needs Linux with two cores, and those programs on PATH. Arguments name other seawall binaries to time too.
package main

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

func main() {
	rounds := flag.Int("rounds", 5, "turns that each proxy gets")
	round := flag.Duration("round", 250*time.Millisecond, "length of a turn")
	binary := flag.String("seawall", "", "`path` of the binary to time (default: build this checkout's)")
	only := flag.String("only", "", "time only the exchanges that match this `pattern`, as in \"^GET, 100 B x64\"")
	against := flag.String("against", "", "time only the peers whose names have this `text`")
	bare := flag.Bool("bare", false, "be the bare proxy, from the first argument's address to the second's")
	flag.Parse()
	if *bare {
		serveBare(flag.Arg(0), flag.Arg(1))
	}
	dir := measure.Must(os.MkdirTemp("", "seawall-bench"))
	defer os.RemoveAll(dir)
	if *binary == "" {
		*binary = filepath.Join(dir, "seawall")
		build := exec.Command("go", "build", "-o", *binary, "./cmd/seawall")
		build.Dir, build.Stderr = "..", os.Stderr
		measure.Must(0, build.Run())
	}
	measure.Must(0, exec.Command("taskset", "-apc", loadCore, strconv.Itoa(os.Getpid())).Run())

	upstream := measure.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer upstream.Close()
	go serveUpstream(upstream)
	contenders := []contender{seawall("Seawall", *binary)}
	for _, other := range flag.Args() {
		contenders = append(contenders, seawall(filepath.Base(other), other))
	}
	contenders = append(contenders, slices.DeleteFunc(peers(), func(c contender) bool { return !strings.Contains(c.name, *against) })...)
	columns, proxies := []string{"exchange", "clients"}, []addresses(nil)
	for _, c := range contenders {
		address, stop := c.start(dir, upstream.Addr().String())
		defer stop()
		columns, proxies = append(columns, c.name), append(proxies, address)
	}

	fmt.Println("Requests a second, and in brackets how many times that Seawall serves.")
	measure.Header(columns...)
	for _, l := range []load{
		{"GET, 100 B", http1, 1, 0, 100}, {"GET, 100 B", http1, 64, 0, 100}, {"GET, 100 kB", http1, 64, 0, 100_000},
		{"POST, 1 kB", http1, 64, 1000, 100}, {"POST, 100 kB", http1, 64, 100_000, 100},
		{"HTTP/2 GET, 100 B", h2c, 64, 0, 100}, {"gRPC, 100 B", grpc, 64, 100, 100}, {"20 events of 100 B", events, 64, 0, 100},
	} {
		if !regexp.MustCompile(*only).MatchString(fmt.Sprint(l.name, " x", l.clients)) {
			continue
		}
		rates := l.compare(proxies, *rounds, *round)
		row := []string{l.name, strconv.Itoa(l.clients), fmt.Sprintf("%.0f", rates[0])}
		for _, other := range rates[1:] {
			row = append(row, fmt.Sprintf("%.0f (%.2fx)", other, rates[0]/other))
		}
		measure.Row(row...)
	}
}

// compare returns each proxy's median rate. They take turns, so that a noisy moment harms all alike.
func (l load) compare(proxies []addresses, rounds int, round time.Duration) (medians []float64) {
	clients, rates := make([][]client, len(proxies)), make([][]float64, len(proxies))
	for i, proxy := range proxies {
		address, conns, newClient := proxy.http1, l.clients, l.http1Client
		if l.kind == h2c || l.kind == grpc {
			address, conns, newClient = proxy.http2, l.clients/streamsPerConn, l.http2Client
		}
		for range conns {
			conn := measure.Must(net.Dial("tcp", address))
			defer conn.Close()
			clients[i] = append(clients[i], newClient(conn))
		}
		rate(clients[i], round/2) // to warm up
	}
	for range rounds {
		for i := range clients {
			rates[i] = append(rates[i], rate(clients[i], round))
		}
	}
	for _, r := range rates {
		medians = append(medians, slices.Sorted(slices.Values(r))[rounds/2])
	}
	return medians
}
