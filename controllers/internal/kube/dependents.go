package kube

import (
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/capo-candor/candor/pkg/cloud"
)

// Dependents knows which objects have read which Secrets, identities and
// Images, so that a change wakes exactly those.
type Dependents struct {
	// Woken, if set, is told of each object that is about to be woken.
	Woken func(client.ObjectKey)

	mu      sync.Mutex
	readers map[cloud.Source]map[client.ObjectKey]bool
	sources map[client.ObjectKey][]cloud.Source
}

// Add records that reader depends on source.
func (d *Dependents) Add(reader client.ObjectKey, source cloud.Source) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if slices.Contains(d.sources[reader], source) {
		return
	}
	if d.readers == nil {
		d.readers, d.sources = map[cloud.Source]map[client.ObjectKey]bool{}, map[client.ObjectKey][]cloud.Source{}
	}
	if d.readers[source] == nil {
		d.readers[source] = map[client.ObjectKey]bool{}
	}
	d.readers[source][reader] = true
	d.sources[reader] = append(d.sources[reader], source)
}

// Forget drops all of a reader's dependencies.
func (d *Dependents) Forget(reader client.ObjectKey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, source := range d.sources[reader] {
		delete(d.readers[source], reader)
		if len(d.readers[source]) == 0 {
			delete(d.readers, source)
		}
	}
	delete(d.sources, reader)
}

// Handler wakes the readers of each changed object of a kind.
func (d *Dependents) Handler(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, changed client.Object) []reconcile.Request {
		d.mu.Lock()
		defer d.mu.Unlock()
		var requests []reconcile.Request
		for reader := range d.readers[cloud.Source{Kind: kind, ObjectKey: client.ObjectKeyFromObject(changed)}] {
			if d.Woken != nil {
				d.Woken(reader)
			}
			requests = append(requests, reconcile.Request{NamespacedName: reader})
		}
		return requests
	})
}
