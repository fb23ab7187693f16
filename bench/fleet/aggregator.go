//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

const (
	warmUp         = 8 * time.Second // for connecting, which counts in CPU and memory but not in staleness
	scrapeInterval = 5 * time.Second
)

type load struct {
	instances, commands int
	length              time.Duration
	binary              string
}

// aggregators runs the real command on one processor, with a page's feed open and Prometheus scraping.
func aggregators(size load, transports []string) {
	if len(transports) == 0 {
		return
	}
	if size.binary == "" {
		dir := measure.Must(os.MkdirTemp("", "seawall"))
		defer os.RemoveAll(dir)
		size.binary = filepath.Join(dir, "seawall")
		build := exec.Command("go", "build", "-C", "..", "-o", size.binary, "./cmd/seawall")
		build.Stderr = os.Stderr
		check(build.Run())
	}
	scripts := newScripts(size.instances, size.commands)
	title := fmt.Sprintf("%d instances of %d commands", size.instances, size.commands)
	measure.Header(title, "input", "CPU, of one core", "peak memory", "oldest report in any tick", "fewest hosts in any tick")
	for _, transport := range transports {
		start, sent := serveFeeds, scripts[0].tick
		if transport == "nats" {
			start, sent = publish, scripts[0].message
		}
		args, stop := start(scripts, size.instances)
		measure.Row(append([]string{transport, fmt.Sprintf("%d MB/s", len(sent)*size.instances/1e6)}, aggregate(size, args)...)...)
		stop()
	}
}

func aggregate(size load, args []string) (cells []string) {
	cmd := exec.Command(size.binary, append([]string{"fleet", "--listen", "127.0.0.1:0"}, args...)...)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	log, began := bufio.NewScanner(measure.Must(cmd.StderrPipe())), time.Now()
	check(cmd.Start())
	defer cmd.Process.Kill() //nolint:errcheck // it has ended, unless there was a panic
	var url string
	for url == "" && log.Scan() {
		_, url, _ = strings.Cut(log.Text(), "site=fleet url=")
	}
	go func() {
		for log.Scan() {
			fmt.Fprintln(os.Stderr, log.Text())
		}
	}()

	ctx, cancel := context.WithTimeout(context.Background(), size.length)
	defer cancel()
	go func() {
		for range time.Tick(scrapeInterval) {
			body, err := get(ctx, url+"/metrics")
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, body) // the run may end meanwhile
			body.Close()
		}
	}()
	stalest, fewest := watch(measure.Must(get(ctx, url+"/seawall.stream")), began.Add(warmUp))

	elapsed, peak := time.Since(began), peakMemory(cmd.Process.Pid)
	check(cmd.Process.Signal(syscall.SIGTERM))
	check(cmd.Wait())
	used := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return []string{ofACore(used, elapsed), fmt.Sprintf("%.0f MB", peak/1e6), fmt.Sprintf("%.2f s", stalest.Seconds()), fmt.Sprint(fewest)}
}

// peakMemory is in bytes. The figure that wait gives would not do, since it starts at the parent's.
func peakMemory(pid int) (peak float64) {
	_, text, _ := strings.Cut(string(measure.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	measure.Must(fmt.Sscan(text, &peak))
	return peak * 1024
}

func get(ctx context.Context, url string) (io.ReadCloser, error) {
	response, err := http.DefaultClient.Do(measure.Must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// watch reads the aggregator's feed to its end. At each tick, the first command shows the oldest report in it.
func watch(body io.ReadCloser, from time.Time) (stalest time.Duration, fewest int) {
	defer body.Close()
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, 1<<20)
	var first struct {
		Since int64
		Hosts struct{ Reporting int }
	}
	first.Since = from.UnixMilli() // until the first report comes
	fewest = -1
	for lines.Scan() {
		switch line := lines.Text(); {
		case strings.HasPrefix(line, `data: {"name":"service0.Operation00000","group"`) && strings.HasSuffix(line, "}"):
			check(json.Unmarshal([]byte(line[len("data:"):]), &first))
		case line == "event: tick" && time.Now().After(from):
			stalest = max(stalest, time.Since(time.UnixMilli(first.Since)))
			if fewest < 0 || first.Hosts.Reporting < fewest {
				fewest = first.Hosts.Reporting
			}
		}
	}
	return stalest, fewest
}
