// Command adapters prints what the HTTP and gRPC adapters add to a call, against failsafe-go's and against gobreaker.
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
	plain := flag.Bool("plain", false, "time the HTTP transport against gobreaker and WithTimeout instead")
	flag.Parse()
	if *profile != "" {
		measure.Must(0, pprof.StartCPUProfile(measure.Must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	switch {
	case *sockets:
		compareSockets()
	case *plain:
		comparePlain()
	default:
		compareCalls()
	}
}
