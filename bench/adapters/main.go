// Command adapters prints what the HTTP and gRPC adapters add to a call, against failsafe-go's.
package main

import (
	"flag"
	"os"
	"runtime/pprof"

	"github.com/seawall-go/seawall/bench/internal/measure"
)

func main() {
	profile := flag.String("cpuprofile", "", "write a profile to this `file`")
	sockets := flag.Bool("sockets", false, "time the clients over loopback sockets instead")
	flag.Parse()
	if *profile != "" {
		measure.Must(0, pprof.StartCPUProfile(measure.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	if *sockets {
		compareSockets()
	} else {
		compareCalls()
	}
}
