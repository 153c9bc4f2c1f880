// Package pace decides when an object is reconciled again: back-off, turns
// among objects that wait for the same thing, and a lane for each project.
package pace

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Key names an object.
type Key = types.NamespacedName

// Waker is a source through which any goroutine can queue an object.
type Waker struct {
	mu    sync.RWMutex
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Start is called by the controller.
func (w *Waker) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = queue
	return nil
}

// Wake queues the object. Before Start it does nothing, since every object is queued then anyway.
func (w *Waker) Wake(key Key) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.queue != nil {
		w.queue.Add(reconcile.Request{NamespacedName: key})
	}
}

// String names the source in the controller's log.
func (w *Waker) String() string { return "wake-ups" }
