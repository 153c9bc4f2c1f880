// Package memcap runs a test under a cap on memory.
package memcap

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"time"
)

// inChild names the test that a process was started for.
const inChild = "CANDOR_TEST_CAPPED"

// Run repeats the calling test in a process of its own, and runs body there. That process
// ends, and the test fails, as soon as Go has taken more than limitMiB from the system.
func Run(t *testing.T, limitMiB uint64, body func()) {
	t.Helper()
	if testing.Short() {
		t.Skip("filling memory takes seconds")
	}
	if os.Getenv(inChild) == t.Name() {
		watch(limitMiB, body)
		return
	}
	output, err := rerun(t)
	peak := regexp.MustCompile(`peak of memory: \d+ MiB`).Find(output)
	if err != nil || peak == nil {
		t.Fatalf("under a cap of %d MiB: %v\n%s", limitMiB, err, bytes.TrimSpace(output))
	}
	t.Logf("%s, of %d", peak, limitMiB)
}

func rerun(t *testing.T) ([]byte, error) {
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	args := []string{"-test.run=" + strings.Join(levels, "/")}
	if deadline, set := t.Deadline(); set {
		args = append(args, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	child := exec.CommandContext(t.Context(), os.Args[0], args...)
	// The peak follows the number of threads that allocate, so it is the same on any machine.
	child.Env = append(os.Environ(), inChild+"="+t.Name(), "GOMAXPROCS=2")
	return child.CombinedOutput()
}

func watch(limitMiB uint64, body func()) {
	// That is the manager's.
	debug.SetGCPercent(50)
	check := func() uint64 {
		// This counts memory that was given back too, so no peak passes unseen between two looks.
		taken := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
		metrics.Read(taken)
		mib := taken[0].Value.Uint64() >> 20
		if mib > limitMiB {
			fmt.Printf("the cap is passed: %d MiB\n", mib)
			os.Exit(1)
		}
		return mib
	}
	go func() {
		for range time.Tick(5 * time.Millisecond) {
			check()
		}
	}()
	body()
	fmt.Printf("peak of memory: %d MiB\n", check())
}
