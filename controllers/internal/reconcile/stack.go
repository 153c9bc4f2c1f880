package reconcile

import (
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// A controller has hundreds of workers, so that clouds that hang hold up no others. A reconcile needs
// a large stack and copies of its objects. This file keeps the workers from all having those.

const (
	// startsAtOnce reconciles may be in their first startTime. That takes the edge off a restart, when all objects are due.
	startsAtOnce = 16
	startTime    = 100 * time.Millisecond
)

// onOwnStack runs do in a goroutine, and waits for it. A panic reaches the caller.
func (t *Tools) onOwnStack(do func()) {
	t.starting <- struct{}{}
	started := sync.OnceFunc(func() { <-t.starting })
	defer started()
	defer time.AfterFunc(startTime, started).Stop()

	panicked := make(chan error, 1)
	go func() {
		defer close(panicked)
		defer func() {
			if r := recover(); r != nil {
				panicked <- fmt.Errorf("%v\n%s", r, debug.Stack())
			}
		}()
		do()
	}()
	if err := <-panicked; err != nil {
		panic(err)
	}
}
