package kube

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Memories holds what a controller remembers of each object between reconciles.
// Nothing that safety depends on may live only here. The zero value is ready.
type Memories[T any] struct {
	byKey sync.Map
}

type remembered[T any] struct {
	uid    types.UID
	memory T
}

// Of returns the object's memory, which is blank for a new object of an old name.
func (m *Memories[T]) Of(object client.Object) *T {
	key := client.ObjectKeyFromObject(object)
	if known, found := m.byKey.Load(key); found && known.(*remembered[T]).uid == object.GetUID() {
		return &known.(*remembered[T]).memory
	}
	blank := &remembered[T]{uid: object.GetUID()}
	m.byKey.Store(key, blank)
	return &blank.memory
}

// Forget drops an object's memory.
func (m *Memories[T]) Forget(key client.ObjectKey) { m.byKey.Delete(key) }
