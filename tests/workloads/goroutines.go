// goroutines MILLISECONDS: burns that long under each kind of stack that Go has.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

var (
	duration time.Duration
	sink     int
	kept     []byte
	cases    = []func(){plain, deep, readsClock, allocates, makesCalls}
)

func threadTime() time.Duration {
	const clockThreadCPUTime = 3
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime,
		uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

//go:noinline
func repeat(work func()) {
	for end := threadTime() + duration; threadTime() < end; {
		for i := 0; i < 100; i++ {
			work()
		}
	}
}

//go:noinline
func spin() {
	for i := 0; i < 1000; i++ {
		sink += i
	}
}

//go:noinline
func descend(depth int) {
	if depth > 1 {
		descend(depth - 1)
	} else {
		repeat(spin)
	}
}

func plain() { repeat(spin) }

func deep() { descend(1000) }

// The vDSO runs on the thread's own stack.
func readsClock() { repeat(func() { sink += time.Now().Nanosecond() }) }

// So does the allocation of a large object.
func allocates() { repeat(func() { kept = make([]byte, 40000) }) }

func makesCalls() { repeat(func() { syscall.Getppid() }) }

func worker(run func(), done chan bool) {
	runtime.LockOSThread()
	run()
	done <- true
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	duration = time.Duration(milliseconds) * time.Millisecond
	done := make(chan bool)
	for _, run := range cases {
		go worker(run, done)
		<-done
	}
}
