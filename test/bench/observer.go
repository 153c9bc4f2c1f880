package main

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/capo-candor/candor/test/bed"
)

// sighting is an OpenStackMachine's Ready condition.
type sighting struct {
	ready           bool
	reason, message string
	// since is when a watch first delivered it.
	since time.Time
}

// observer follows the OpenStackMachines of a namespace.
type observer struct {
	stopWatching func()

	mu       sync.Mutex
	machines map[string]sighting
}

func (o *observer) watch(ctx context.Context, b *bed.Bed, namespace string) error {
	o.machines = map[string]sighting{}
	objects, err := cache.New(b.Config, cache.Options{Scheme: b.Client.Scheme(), DefaultNamespaces: map[string]cache.Config{namespace: {}}})
	if err != nil {
		return err
	}
	informer, err := objects.GetInformer(ctx, &infrav1.OpenStackMachine{})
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
		return errors.New("the watch of OpenStackMachines did not start")
	}
	return nil
}

func (o *observer) saw(object any) {
	machine := object.(*infrav1.OpenStackMachine)
	o.mu.Lock()
	defer o.mu.Unlock()
	previous := o.machines[machine.Name]
	now := sighting{since: previous.since}
	for _, condition := range machine.Status.Conditions {
		if condition.Type == clusterv1beta1.ReadyCondition {
			now.ready, now.reason, now.message = condition.Status == corev1.ConditionTrue, condition.Reason, condition.Message
		}
	}
	if now != previous {
		now.since = time.Now()
	}
	o.machines[machine.Name] = now
}

func (o *observer) forget(object any) {
	if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.machines, name.Name)
	}
}

func (o *observer) sighting(name string) sighting {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.machines[name]
}

func (o *observer) countWhere(matches func(name string, s sighting) bool) (n int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, s := range o.machines {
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

// when returns since when the machine's condition has matched, or zero if it does not.
func (o *observer) when(name string, matches func(name string, s sighting) bool) time.Time {
	if s := o.sighting(name); matches(name, s) {
		return s.since
	}
	return time.Time{}
}
