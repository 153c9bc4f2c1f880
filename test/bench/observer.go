package main

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/bed"
)

// sighting is an object's Ready condition.
type sighting struct {
	ready           bool
	reason, message string
	// since is when a watch first delivered it.
	since time.Time
}

// observer follows the OpenStackMachines, or the OpenStackClusters, of a namespace.
type observer struct {
	stopWatching func()

	mu        sync.Mutex
	sightings map[string]sighting
}

func (o *observer) watch(ctx context.Context, b *bed.Bed, namespace string, kind client.Object) error {
	o.sightings = map[string]sighting{}
	objects, err := cache.New(b.Config, cache.Options{Scheme: b.Client.Scheme(), DefaultNamespaces: map[string]cache.Config{namespace: {}}})
	if err != nil {
		return err
	}
	informer, err := objects.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: o.saw, UpdateFunc: func(_, object any) { o.saw(object) }, DeleteFunc: o.forget,
	}); err != nil {
		return err
	}
	ctx, o.stopWatching = context.WithCancel(ctx)
	go func() { _ = objects.Start(ctx) }() // It fails only if it is started twice.
	if !objects.WaitForCacheSync(ctx) {
		return errors.New("the watch did not start")
	}
	return nil
}

func (o *observer) saw(object any) {
	seen := object.(conditions.Getter)
	o.mu.Lock()
	defer o.mu.Unlock()
	previous := o.sightings[seen.GetName()]
	now := sighting{since: previous.since}
	for _, condition := range seen.GetConditions() {
		if condition.Type == clusterv1beta1.ReadyCondition {
			now.ready, now.reason, now.message = condition.Status == corev1.ConditionTrue, condition.Reason, condition.Message
		}
	}
	if now != previous {
		now.since = time.Now()
	}
	o.sightings[seen.GetName()] = now
}

func (o *observer) forget(object any) {
	if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.sightings, name.Name)
	}
}

func (o *observer) sighting(name string) sighting {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sightings[name]
}

func (o *observer) countWhere(matches func(name string, s sighting) bool) (n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, s := range o.sightings {
		if matches(name, s) {
			n++
		}
	}
	return n
}

func (o *observer) readyCount() int {
	return o.countWhere(func(_ string, s sighting) bool { return s.ready })
}

func (o *observer) allGone() bool {
	return o.countWhere(func(string, sighting) bool { return true }) == 0
}

// when returns since when the object's condition has matched, or zero if it does not.
func (o *observer) when(name string, matches func(name string, s sighting) bool) time.Time {
	if s := o.sighting(name); matches(name, s) {
		return s.since
	}
	return time.Time{}
}
