package invariants

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Version is an object as one write left it.
type Version[T client.Object] struct {
	Object T
	// Seen is no earlier than the write.
	Seen time.Time
	// Gone marks the write that removed the object.
	Gone bool
}

// Versions lists writes in order.
type Versions[T client.Object] []Version[T]

// History is every write to the objects of one namespace.
type History struct {
	Machines Versions[*infrav1.OpenStackMachine]
	Servers  Versions[*infrav1alpha1.OpenStackServer]
	Clusters Versions[*infrav1.OpenStackCluster]
	Events   Versions[*corev1.Event]
}

// Named returns the versions of the objects with a name.
func (vs Versions[T]) Named(name string) Versions[T] {
	return slices.DeleteFunc(slices.Clone(vs), func(v Version[T]) bool { return v.Object.GetName() != name })
}

// Live returns the latest version of each object that still exists.
func (vs Versions[T]) Live() []T {
	var live []T
	for _, life := range vs.lives() {
		if last := life[len(life)-1]; !last.Gone {
			live = append(live, last.Object)
		}
	}
	return live
}

// lives splits the versions by object. The name is part of the key because a fake client sets no UID.
func (vs Versions[T]) lives() []Versions[T] {
	type key struct {
		name string
		uid  types.UID
	}
	var lives []Versions[T]
	open := map[key]int{}
	for _, v := range vs {
		k := key{v.Object.GetName(), v.Object.GetUID()}
		i, known := open[k]
		if !known {
			i, open[k], lives = len(lives), len(lives), append(lives, nil)
		}
		lives[i] = append(lives[i], v)
		if v.Gone {
			delete(open, k)
		}
	}
	return lives
}

// Recorder builds a History. The zero value is ready to use, from any goroutine.
type Recorder struct {
	mu      sync.Mutex
	history History
}

// Observe records a write. It ignores kinds that a History does not hold.
func (r *Recorder) Observe(object runtime.Object, gone bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch object := object.(type) {
	case *infrav1.OpenStackMachine:
		record(&r.history.Machines, object.DeepCopy(), gone)
	case *infrav1alpha1.OpenStackServer:
		record(&r.history.Servers, object.DeepCopy(), gone)
	case *infrav1.OpenStackCluster:
		record(&r.history.Clusters, object.DeepCopy(), gone)
	case *corev1.Event:
		record(&r.history.Events, object.DeepCopy(), gone)
	}
}

func record[T client.Object](versions *Versions[T], object T, gone bool) {
	object.SetManagedFields(nil)
	*versions = append(*versions, Version[T]{Object: object, Seen: time.Now(), Gone: gone})
}

// History returns what has been recorded. Its objects must not be changed.
func (r *Recorder) History() History {
	r.mu.Lock()
	defer r.mu.Unlock()
	return History{slices.Clip(r.history.Machines), slices.Clip(r.history.Servers), slices.Clip(r.history.Clusters), slices.Clip(r.history.Events)}
}

// Watch records a namespace until the context ends.
func (r *Recorder) Watch(ctx context.Context, c client.WithWatch, namespace string) error {
	for _, list := range []client.ObjectList{&infrav1.OpenStackMachineList{}, &infrav1alpha1.OpenStackServerList{}, &infrav1.OpenStackClusterList{}, &corev1.EventList{}} {
		watcher, err := c.Watch(ctx, list, client.InNamespace(namespace), anyVersion())
		if err != nil {
			return fmt.Errorf("watching %T: %w", list, err)
		}
		go func() {
			// The API server ends a watch now and then.
			for err == nil {
				r.drain(ctx, watcher)
				if err = ctx.Err(); err == nil {
					watcher, err = c.Watch(ctx, list, client.InNamespace(namespace))
				}
			}
		}()
	}
	return nil
}

// anyVersion lets the API server answer from its cache, without waiting for that to catch up.
func anyVersion() client.ListOption {
	return &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
}

func (r *Recorder) drain(ctx context.Context, watcher watch.Interface) {
	defer watcher.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event, open := <-watcher.ResultChan():
			if !open {
				return
			}
			r.Observe(event.Object, event.Type == watch.Deleted)
		}
	}
}
