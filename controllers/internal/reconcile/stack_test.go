package reconcile

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPanicReachesTheWorker(t *testing.T) {
	tools := &Tools{starting: make(chan struct{}, 1)}
	defer func() {
		if told := fmt.Sprint(recover()); !strings.Contains(told, "broken") || len(tools.starting) > 0 {
			t.Errorf("the worker was told %q, and %d places are taken", told, len(tools.starting))
		}
	}()
	tools.onOwnStack(func() { panic("broken") })
}

func TestReconcilesThatHangDelayAnotherOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tools := &Tools{starting: make(chan struct{}, startsAtOnce)}
		for range startsAtOnce {
			go tools.onOwnStack(func() { <-t.Context().Done() })
		}
		synctest.Wait()
		start := time.Now()
		tools.onOwnStack(func() {})
		if waited := time.Since(start); waited != startTime {
			t.Errorf("it waited %s", waited)
		}
	})
}
