package measure

import (
	"runtime"
	"syscall"
	"time"
)

// Heap is the bytes that are live after a collection.
func Heap() int64 {
	runtime.GC()
	runtime.GC() // the first leaves what pools hold
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// CPU is the processor time that this process has used.
func CPU() time.Duration {
	var usage syscall.Rusage
	Must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
