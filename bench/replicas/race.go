package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

const (
	// tooSlow is the latency from which a request is lost.
	tooSlow = 300 * time.Millisecond
	// maxRaces is how often a race is run while the machine is too busy for it.
	maxRaces = 8
)

// A traffic is a rate of requests, with the times that suit it.
type traffic struct {
	rate             int           // per second
	timeout          time.Duration // of the proxies; 0 is their default of about a minute
	patience         time.Duration // of the clients; 0 is for ever
	warmUp, faultFor time.Duration
	together         int // faults that run at the same time
}

func busy() traffic {
	return traffic{rate: 150, timeout: time.Second, patience: 3 * time.Second, warmUp: 2 * time.Second, faultFor: 8 * time.Second, together: 1}
}

func light() traffic {
	return traffic{rate: 3, warmUp: 10 * time.Second, faultFor: 90 * time.Second, together: len(faults())}
}

func compareProxies(t traffic, sizes []int) {
	dir := measure.Must(os.MkdirTemp("", "seawall-replicas"))
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "seawall")
	build := exec.Command("go", "build", "-o", binary, "./cmd/seawall")
	build.Dir, build.Stderr = "..", os.Stderr
	measure.Must(0, build.Run())
	proxies := []proxy{seawallProxy(binary), haproxy(), nginx()}

	columns := []string{"replicas", "proxy"}
	for _, f := range faults() {
		columns = append(columns, f.name)
	}
	measure.Header(append(columns, "total")...)
	for _, size := range sizes {
		rows, totals := make([][]string, len(proxies)), make([]int64, len(proxies))
		for some := range slices.Chunk(faults(), t.together) {
			for i, lost := range quietRace(dir, t, some, proxies, size) {
				p := i % len(proxies)
				rows[p], totals[p] = append(rows[p], fmt.Sprint(lost)), totals[p]+lost
			}
		}
		for i, p := range proxies {
			measure.Row(slices.Concat([]string{strconv.Itoa(size), p.name}, rows[i], []string{fmt.Sprint(totals[i])})...)
		}
	}
}

// quietRace is race, run again for every proxy if a healthy replica's answer was lost.
func quietRace(dir string, t traffic, faults []fault, proxies []proxy, size int) []int64 {
	for n := 1; ; n++ {
		lost, noise := race(dir, t, faults, proxies, size)
		if noise == 0 {
			return lost
		}
		if n == maxRaces {
			log.Printf("this machine is too busy, and added %d lost requests to the race for %q", noise, faults[0].name)
			return lost
		}
	}
}

// race returns how many requests are lost, for each fault and then each proxy. They run at the same time, so that
// noise harms all alike, and each has replicas of its own.
func race(dir string, t traffic, faults []fault, proxies []proxy, size int) (lost []int64, noise int64) {
	var runs []*run
	for _, f := range faults {
		for _, p := range proxies {
			r := newRun(dir, t, f, p, size)
			defer r.stop()
			runs = append(runs, r)
		}
	}
	var running sync.WaitGroup
	for _, r := range runs {
		running.Go(r.load)
	}
	running.Wait()
	for _, r := range runs {
		lost, noise = append(lost, r.lost.Load()), noise+r.noise.Load()
	}
	return lost, noise
}

// A run is one proxy, over replicas of which the first has a fault for a while.
type run struct {
	traffic
	fault     fault
	url       string
	replicas  []*server
	stopProxy func()
	lost      atomic.Int64
	noise     atomic.Int64 // those that were only late, and that the bad replica cannot have delayed
}

func newRun(dir string, t traffic, f fault, p proxy, size int) *run {
	r := &run{traffic: t, fault: f}
	var addresses []string
	for range size {
		s := startServer()
		r.replicas, addresses = append(r.replicas, s), append(addresses, s.Addr)
	}
	r.url, r.stopProxy = p.start(dir, addresses, t.timeout)
	return r
}

// load sends requests at a steady rate, whether or not earlier ones have been answered.
func (r *run) load() {
	client := &http.Client{Timeout: r.patience, Transport: &http.Transport{MaxIdleConnsPerHost: r.rate}}
	defer client.CloseIdleConnections()
	var work sync.WaitGroup
	start, gap := time.Now(), time.Second/time.Duration(r.rate)
	work.Go(func() {
		time.Sleep(r.warmUp + gap/2)
		r.replicas[0].suffer(r.fault, r.faultFor)
	})
	for due := time.Duration(0); due < r.warmUp+r.faultFor+time.Second; due += gap {
		time.Sleep(due - time.Since(start))
		work.Go(func() {
			sent := time.Now()
			answered, healthy := post(client, r.url)
			if !answered || time.Since(sent) >= tooSlow {
				r.lost.Add(1)
				if answered && healthy && r.fault.serve != nil {
					r.noise.Add(1)
				}
			}
		})
	}
	work.Wait()
}

// post reports whether a request got a whole, good answer, and whether that was a healthy replica's.
func post(client *http.Client, url string) (answered, healthy bool) {
	resp, err := client.Post(url+"/orders", "application/json", strings.NewReader(`{"item":1}`))
	if err != nil {
		return false, false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK, resp.Header.Get(healthyHeader) != ""
}

func (r *run) stop() {
	r.stopProxy()
	for _, s := range r.replicas {
		s.Close()
	}
}
