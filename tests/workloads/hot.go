// Spends 400 ms of CPU time in main.main -> main.hot.
package main

import "syscall"

var sink uint64

func cpuMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

//go:noinline
func hot() {
	for i := uint64(0); i < 1000000; i++ {
		sink = sink*31 + i
	}
}

func main() {
	for cpuMilliseconds() < 400 {
		hot()
	}
}
