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
	"slices"
	"strconv"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

func main() {
	rounds := flag.Int("rounds", 5, "turns that each proxy gets")
	round := flag.Duration("round", 250*time.Millisecond, "length of a turn")
	binary := flag.String("seawall", "", "`path` of the binary to time (default: build this checkout's)")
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
	contenders = append(contenders, peers()...)
	columns, addresses := []string{"exchange", "clients"}, []string(nil)
	for _, c := range contenders {
		address, stop := c.start(dir, upstream.Addr().String())
		defer stop()
		columns, addresses = append(columns, c.name), append(addresses, address)
	}

	fmt.Println("Requests a second, and in brackets how many times that Seawall serves.")
	measure.Header(columns...)
	for _, l := range []load{
		{"GET, 100 B", 1, 0, 100}, {"GET, 100 B", 64, 0, 100}, {"GET, 100 kB", 64, 0, 100_000},
		{"POST, 1 kB", 64, 1000, 100}, {"POST, 100 kB", 64, 100_000, 100},
	} {
		rates := l.compare(addresses, *rounds, *round)
		row := []string{l.name, strconv.Itoa(l.clients), fmt.Sprintf("%.0f", rates[0])}
		for _, rate := range rates[1:] {
			row = append(row, fmt.Sprintf("%.0f (%.2fx)", rate, rates[0]/rate))
		}
		measure.Row(row...)
	}
}

// compare returns each proxy's median rate. They take turns, so that a noisy moment harms all alike.
func (l load) compare(addresses []string, rounds int, round time.Duration) (medians []float64) {
	clients, rates := make([][]net.Conn, len(addresses)), make([][]float64, len(addresses))
	for i, address := range addresses {
		for range l.clients {
			conn := measure.Must(net.Dial("tcp", address))
			defer conn.Close()
			clients[i] = append(clients[i], conn)
		}
		l.rate(clients[i], round/2) // to warm up
	}
	for range rounds {
		for i := range clients {
			rates[i] = append(rates[i], l.rate(clients[i], round))
		}
	}
	for _, r := range rates {
		medians = append(medians, slices.Sorted(slices.Values(r))[rounds/2])
	}
	return medians
}
