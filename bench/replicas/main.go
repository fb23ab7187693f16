// Replicas measures routing around trouble. docs/replicas.md has the results.
//
//	go run ./replicas faults [N...]   lost requests, beside nginx and HAProxy, at 150 a second, with N replicas or 3
//	go run ./replicas light [N...]    the same at 3 a second, with default timeouts
//	go run ./replicas cost            the time that replicas, hedging and rate limits add to a call
//	go test -v ./replicas             hedging, beside failsafe-go, on virtual time
package main

import (
	"log"
	"os"
	"strconv"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "cost":
		compareCosts()
	case len(args) > 0 && args[0] == "faults":
		compareProxies(busy(), sizes(args[1:]))
	case len(args) > 0 && args[0] == "light":
		compareProxies(light(), sizes(args[1:]))
	default:
		log.Fatal("usage: replicas faults [N...] | replicas light [N...] | replicas cost")
	}
}

func sizes(args []string) (all []int) {
	if len(args) == 0 {
		return []int{3}
	}
	for _, arg := range args {
		all = append(all, measure.Must(strconv.Atoi(arg)))
	}
	return all
}
