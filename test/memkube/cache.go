package memkube

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// informerCache follows the API's writes, each kind in order and at its own pace. It resyncs only when told, so a controller
// that misses a wake-up stays asleep. The methods that it does not define are not supported.
type informerCache struct {
	cache.Cache
	alive context.Context

	mu      sync.Mutex
	objects objects
	feeds   map[string]*feed
	indexes map[string]client.IndexerFunc
	// indexed has the values of each object's indexed fields, once a list has asked for them.
	indexed map[client.Object]map[string][]string
	// heldUntil is when a frozen process hears again.
	heldUntil time.Time
}

// feed is the watch of one kind.
type feed struct {
	// queue is guarded by the cache's mutex. A goroutine drains it while it is not empty.
	queue []change
	// delivery guards handlers, and keeps a new one from missing a change or getting it twice.
	delivery sync.Mutex
	handlers []func(change)
}

// newCache returns a cache that is in sync, and follows the API until alive ends.
func (a *API) newCache(alive context.Context) *informerCache {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &informerCache{
		alive:   alive,
		objects: objects{},
		feeds:   map[string]*feed{},
		indexes: map[string]client.IndexerFunc{},
		indexed: map[client.Object]map[string][]string{},
	}
	for kind, ofKind := range a.objects {
		c.objects[kind] = maps.Clone(ofKind)
	}
	a.caches = append(slices.DeleteFunc(a.caches, func(old *informerCache) bool { return old.alive.Err() != nil }), c)
	return c
}

func (c *informerCache) feedOf(object client.Object) *feed {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind := kindOf(object)
	if c.feeds[kind] == nil {
		c.feeds[kind] = &feed{}
	}
	return c.feeds[kind]
}

func (c *informerCache) hear(write change) {
	f := c.feedOf(write.after)
	c.mu.Lock()
	defer c.mu.Unlock()
	if write.due.Before(c.heldUntil) {
		write.due = c.heldUntil
	}
	if f.queue = append(f.queue, write); len(f.queue) == 1 {
		go c.drain(f, write)
	}
}

func (c *informerCache) drain(f *feed, next change) {
	for more := true; more && sleep(c.alive, time.Until(next.due)) == nil; {
		write := next
		f.delivery.Lock()
		c.mu.Lock()
		delete(c.indexed, c.objects.find(write.after))
		c.objects.apply(write)
		f.queue = f.queue[1:]
		if more = len(f.queue) > 0; more {
			next = f.queue[0]
		}
		c.mu.Unlock()
		for _, handle := range f.handlers {
			handle(write)
		}
		f.delivery.Unlock()
	}
}

func (c *informerCache) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.objects.get(key, into); err != nil {
		return err
	}
	return setKind(into)
}

// setKind fills in what only a cache's objects have. Upstream makes owner references of it.
func setKind(object runtime.Object) error {
	scheme, _ := kinds()
	kind, err := apiutil.GVKForObject(object, scheme)
	object.GetObjectKind().SetGroupVersionKind(kind)
	return err
}

func (c *informerCache) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	asked := new(client.ListOptions).ApplyOptions(options)
	var indexed fields.Requirements
	if asked.FieldSelector != nil {
		indexed = asked.FieldSelector.Requirements()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.objects.list(into, func(object client.Object) bool {
		misses := func(r fields.Requirement) bool {
			return !slices.Contains(c.valuesOf(object, r.Field), r.Value)
		}
		return selects(asked, object) && !slices.ContainsFunc(indexed, misses)
	})
	return meta.EachListItem(into, setKind)
}

func (c *informerCache) valuesOf(object client.Object, field string) []string {
	if c.indexed[object] == nil {
		c.indexed[object] = map[string][]string{}
	}
	values, known := c.indexed[object][field]
	if !known {
		values = c.indexes[kindOf(object)+field](object)
		c.indexed[object][field] = values
	}
	return values
}

// selects applies a list's namespace and labels.
func selects(asked *client.ListOptions, object client.Object) bool {
	return (asked.Namespace == "" || asked.Namespace == object.GetNamespace()) &&
		(asked.LabelSelector == nil || asked.LabelSelector.Matches(labels.Set(object.GetLabels())))
}

// resync hands each object to the handlers again, as an update that changes nothing.
func (c *informerCache) resync() {
	c.mu.Lock()
	feeds := maps.Clone(c.feeds)
	c.mu.Unlock()
	for kind, f := range feeds {
		f.delivery.Lock()
		c.mu.Lock()
		all := c.objects.sorted(kind)
		c.mu.Unlock()
		for _, object := range all {
			for _, handle := range f.handlers {
				handle(change{before: object, after: object})
			}
		}
		f.delivery.Unlock()
	}
}

func (c *informerCache) IndexField(_ context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.indexes[kindOf(object)+field] = extract
	return nil
}

func (c *informerCache) WaitForCacheSync(context.Context) bool { return true }

func (c *informerCache) GetInformer(_ context.Context, form client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return &informer{cache: c, form: form}, nil
}

type informer struct {
	cache.Informer
	cache *informerCache
	form  client.Object
}

func (i *informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, _ toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	f := i.cache.feedOf(i.form)
	f.delivery.Lock()
	defer f.delivery.Unlock()
	i.cache.mu.Lock()
	existing := i.cache.objects.sorted(kindOf(i.form))
	i.cache.mu.Unlock()
	for _, object := range existing {
		handler.OnAdd(inFormOf(i.form, object), true)
	}
	f.handlers = append(f.handlers, func(write change) {
		switch after := inFormOf(i.form, write.after); {
		case write.gone:
			handler.OnDelete(after)
		case write.before == nil:
			handler.OnAdd(after, false)
		default:
			handler.OnUpdate(inFormOf(i.form, write.before), after)
		}
	})
	return i, nil
}

func (i *informer) HasSynced() bool { return true }

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}
