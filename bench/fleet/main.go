//go:build linux

// Command fleet measures the feeds, and one aggregator under a large fleet. Run it in the bench module:
//
//	go run ./fleet [feeds] [history] [sse] [nats]
package main

import (
	"flag"
	"fmt"
	"slices"
	"time"
)

func main() {
	var size load
	flag.IntVar(&size.instances, "instances", 1000, "simulated instances")
	flag.IntVar(&size.commands, "commands", 50, "commands of each")
	flag.DurationVar(&size.length, "for", 30*time.Second, "how long the aggregator runs")
	flag.StringVar(&size.binary, "seawall", "", "the seawall command, if it is already built")
	flag.Parse()
	wanted := func(part string) bool { return flag.NArg() == 0 || slices.Contains(flag.Args(), part) }

	if wanted("feeds") {
		feedTicks()
		feedClients()
	}
	if wanted("history") {
		historyCost()
	}
	aggregators(size, slices.DeleteFunc([]string{"sse", "nats"}, func(transport string) bool { return !wanted(transport) }))
}

func ofACore(used, elapsed time.Duration) string {
	return fmt.Sprintf("%.3g%%", 100*used.Seconds()/elapsed.Seconds())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
