// Replicas measures routing around trouble. docs/replicas.md has the results.
//
//	go run ./replicas faults [N...]   lost requests, beside nginx and HAProxy, with N replicas or 3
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
	case len(args) == 1 && args[0] == "faults":
		compareProxies(3)
	case len(args) > 1 && args[0] == "faults":
		var sizes []int
		for _, arg := range args[1:] {
			sizes = append(sizes, measure.Must(strconv.Atoi(arg)))
		}
		compareProxies(sizes...)
	default:
		log.Fatal("usage: replicas faults [N...] | replicas cost")
	}
}
