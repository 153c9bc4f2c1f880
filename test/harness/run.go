package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
)

// Run gives a program what `go test` gives a test. It calls body and then the cleanups, and returns their failures.
func Run(ctx context.Context, name string, log io.Writer, body func(T)) error {
	r := &runner{ctx: ctx, name: name, log: log}
	for step := func() { body(r) }; step != nil; step = r.nextCleanup() {
		// Fatalf ends the goroutine that calls it.
		var done sync.WaitGroup
		done.Go(step)
		done.Wait()
	}
	return r.failures()
}

type runner struct {
	ctx  context.Context
	name string
	log  io.Writer

	mu       sync.Mutex
	cleanups []func()
	err      error
}

func (r *runner) Context() context.Context { return r.ctx }
func (r *runner) Name() string             { return r.name }
func (r *runner) Helper()                  {}
func (r *runner) Failed() bool             { return r.failures() != nil }

func (r *runner) Cleanup(cleanup func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}

func (r *runner) Logf(format string, args ...any) {
	_, _ = fmt.Fprintf(r.log, format+"\n", args...) // The failure itself is returned.
}

func (r *runner) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = errors.Join(r.err, fmt.Errorf(format, args...))
}

func (r *runner) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

// Skipf fails, since a program that skips its one scenario has not done its job.
func (r *runner) Skipf(format string, args ...any) { r.Fatalf(format, args...) }

func (r *runner) failures() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

func (r *runner) nextCleanup() (cleanup func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := len(r.cleanups) - 1; last >= 0 {
		cleanup, r.cleanups = r.cleanups[last], r.cleanups[:last]
	}
	return cleanup
}
