// Command adapters prints what the HTTP and gRPC adapters add to a call, against failsafe-go's, and the
// proxy's throughput against a bare reverse proxy's. An argument, "calls" or "proxy", picks one table.
package main

import (
	"flag"
	"os"
	"runtime/pprof"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

func main() {
	profile := flag.String("cpuprofile", "", "write a profile to this `file`")
	flag.Parse()
	if *profile != "" {
		measure.Must(0, pprof.StartCPUProfile(measure.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	if flag.Arg(0) != "proxy" {
		compareCalls()
	}
	if flag.Arg(0) != "calls" {
		compareProxies()
	}
}
