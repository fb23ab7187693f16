package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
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
	requestRate  = 150 // per second
	usualLatency = 15 * time.Millisecond
	tooSlow      = 300 * time.Millisecond

	faultStart = 2 * time.Second
	faultEnd   = faultStart + 8*time.Second
	runLength  = faultEnd + time.Second
)

// A fault is how the bad replica answers.
type fault struct {
	name  string
	serve http.HandlerFunc
}

func faults() []fault {
	return []fault{
		{"hangs", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		{"fails", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }},
		{"takes 500 ms", func(http.ResponseWriter, *http.Request) { time.Sleep(500 * time.Millisecond) }},
		{"fails 30%", func(w http.ResponseWriter, _ *http.Request) {
			if time.Sleep(usualLatency); rand.Float64() < 0.3 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}},
	}
}

func compareProxies(sizes ...int) {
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
		for _, f := range faults() {
			for i, lost := range measure.Must(race(dir, proxies, f, size)) {
				rows[i], totals[i] = append(rows[i], fmt.Sprint(lost)), totals[i]+lost
			}
		}
		for i, p := range proxies {
			measure.Row(slices.Concat([]string{strconv.Itoa(size), p.name}, rows[i], []string{fmt.Sprint(totals[i])})...)
		}
	}
}

// race returns how many requests each proxy loses. They run at the same time, so that noise harms all alike,
// and each has replicas of its own.
func race(dir string, proxies []proxy, f fault, size int) (lost []int64, _ error) {
	var runs []*run
	for _, p := range proxies {
		r := newRun(dir, p, f, size)
		defer r.stop()
		runs = append(runs, r)
	}
	var running sync.WaitGroup
	for _, r := range runs {
		running.Go(r.load)
	}
	running.Wait()
	for _, r := range runs {
		if err := r.early.Load(); err != nil {
			return nil, fmt.Errorf("a request was lost before the fault, so this machine is too busy: %w", *err)
		}
		lost = append(lost, r.lost.Load())
	}
	return lost, nil
}

// A run is one proxy, over replicas of which the first has a fault for a while.
type run struct {
	url       string
	replicas  []*httptest.Server
	stopProxy func()
	faulty    atomic.Bool
	lost      atomic.Int64
	early     atomic.Pointer[error] // why a request was lost before the fault, if one was
}

func newRun(dir string, p proxy, f fault, size int) *run {
	r := new(run)
	var addresses []string
	for i := range size {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			switch {
			case req.URL.Path == "/health":
			case i == 0 && r.faulty.Load():
				f.serve(w, req)
			default:
				time.Sleep(usualLatency)
			}
		}))
		r.replicas, addresses = append(r.replicas, server), append(addresses, server.Listener.Addr().String())
	}
	r.url, r.stopProxy = p.start(dir, addresses)
	return r
}

// load sends requests at a steady rate, whether or not earlier ones have been answered.
func (r *run) load() {
	client := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: requestRate}}
	defer client.CloseIdleConnections()
	var requests sync.WaitGroup
	start := time.Now()
	for due := time.Duration(0); due < runLength; due += time.Second / requestRate {
		time.Sleep(due - time.Since(start))
		r.faulty.Store(due >= faultStart && due < faultEnd)
		requests.Go(func() {
			if err := post(client, r.url); err != nil {
				if r.lost.Add(1); due < faultStart/2 {
					r.early.Store(&err)
				}
			}
		})
	}
	requests.Wait()
}

// post returns an error if the request is lost.
func post(client *http.Client, url string) error {
	start := time.Now()
	resp, err := client.Post(url+"/orders", "application/json", strings.NewReader(`{"item":1}`))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	switch took := time.Since(start); {
	case resp.StatusCode != http.StatusOK:
		return errors.New(resp.Status)
	case took >= tooSlow:
		return fmt.Errorf("it took %v", took)
	default:
		return err
	}
}

func (r *run) stop() {
	r.stopProxy()
	for _, server := range r.replicas {
		server.Close()
	}
}
