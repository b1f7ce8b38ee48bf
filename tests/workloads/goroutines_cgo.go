// A case for goroutines.go: C code, which runs on the thread's own stack.
package main

// __attribute__((noinline)) void in_c(void) { for (volatile int i = 0; i < 5000; i++); }
import "C"

func callsC() { repeat(func() { C.in_c() }) }

func init() { cases = append(cases, callsC) }
