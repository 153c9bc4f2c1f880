package memkube

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// latency puts each request at a later time than what caused it.
const latency = 3 * time.Millisecond

// Request is a call that a manager makes to the API, past its cache.
type Request struct {
	// Verb is get, create, update, patch, delete, "update status" or "patch status".
	Verb, Kind, Name string
}

func (r Request) String() string { return r.Verb + " " + r.Kind + " " + r.Name }

// Interceptor decides what comes of a request. It may call send at any time, or never.
type Interceptor func(ctx context.Context, request Request, send func() error) error

// apiClient is a manager's client. The methods that it does not define are not supported.
type apiClient struct {
	client.Client
	api       *API
	alive     context.Context
	intercept Interceptor
	// cache is nil in the API reader.
	cache *informerCache
}

// call hands do a copy of the object, which may outlive the call.
func (c *apiClient) call(verb, name string, object client.Object, do func(sent client.Object) error) error {
	if err := sleep(c.alive, latency); err != nil {
		return err
	}
	sent := clone(object)
	if err := c.intercept(c.alive, Request{verb, kindOf(object), name}, func() error { return do(sent) }); err != nil {
		return err
	}
	assign(object, sent)
	return nil
}

func (c *apiClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if _, isSecret := into.(*corev1.Secret); c.cache == nil || isSecret || c.alive.Err() != nil {
		return c.call("get", key.Name, into, func(sent client.Object) error { return c.api.Get(key, sent) })
	}
	return c.cache.Get(ctx, key, into)
}

func (c *apiClient) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	if c.cache == nil {
		return c.intercept(c.alive, Request{Verb: "get", Kind: reflect.TypeOf(into).Elem().Name()}, func() error {
			c.api.List(into, options...)
			return c.alive.Err()
		})
	}
	return c.cache.List(ctx, into, options...)
}

func (c *apiClient) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	return c.call("create", object.GetName(), object, c.api.Create)
}

func (c *apiClient) Delete(_ context.Context, object client.Object, options ...client.DeleteOption) error {
	return c.call("delete", object.GetName(), object, func(sent client.Object) error { return c.api.Delete(sent, options...) })
}

func (c *apiClient) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	return c.update("update", object, false)
}

func (c *apiClient) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	return c.patch("patch", object, patch, false)
}

// Direct returns a client without a cache or faults.
func (a *API) Direct(ctx context.Context) client.Client {
	return &apiClient{api: a, alive: ctx, intercept: func(_ context.Context, _ Request, send func() error) error { return send() }}
}

func (c *apiClient) Scheme() *runtime.Scheme {
	scheme, _ := kinds()
	return scheme
}

func (c *apiClient) Status() client.SubResourceWriter { return statusWriter{client: c} }

type statusWriter struct {
	client.SubResourceWriter
	client *apiClient
}

func (s statusWriter) Update(_ context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.client.update("update status", object, true)
}

func (s statusWriter) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	return s.client.patch("patch status", object, patch, true)
}

func (c *apiClient) update(verb string, object client.Object, status bool) error {
	return c.call(verb, object.GetName(), object, func(sent client.Object) error {
		if event, isEvent := sent.(*corev1.Event); isEvent {
			return c.api.putEvent(event)
		}
		return c.api.write(sent, status, func(client.Object) (client.Object, error) { return overTheWire(sent) })
	})
}

func (c *apiClient) patch(verb string, object client.Object, patch client.Patch, status bool) error {
	if patch.Type() != types.MergePatchType {
		return fmt.Errorf("memkube takes no patch of type %s", patch.Type())
	}
	changes, err := patch.Data(object)
	if err != nil {
		return err
	}
	return c.call(verb, object.GetName(), object, func(sent client.Object) error {
		return c.api.write(sent, status, func(stored client.Object) (client.Object, error) {
			data, err := json.Marshal(stored)
			if err == nil {
				data, err = jsonpatch.MergePatch(data, changes)
			}
			if err != nil {
				return nil, err
			}
			return decode(data, stored)
		})
	})
}

// putEvent needs no resource version, and creates an Event that is missing.
func (a *API) putEvent(event *corev1.Event) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	stored, err := overTheWire(event)
	if err == nil {
		a.commit(a.objects.find(event), stored, false)
	}
	return err
}
