package view

import (
	"context"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Client reads CAPO's typed objects at the newest version that the API server has. Everything else passes through.
type Client struct {
	client.WithWatch
	// lacksV1beta2 is set once a list has shown that.
	lacksV1beta2 atomic.Bool
}

// Versions lists those in which a kind of CAPO's may be served, the newest first.
func Versions(kind string) []schema.GroupVersion {
	if kind == ServerKind || moves[kind] == nil {
		return []schema.GroupVersion{infrav1alpha1.SchemeGroupVersion}
	}
	return []schema.GroupVersion{V1beta2, V1beta1}
}

// newest returns the version to ask for, if an object or list of this type may need converting.
func (c *Client) newest(typed runtime.Object) (kind schema.GroupVersionKind, converts bool) {
	if _, raw := typed.(runtime.Unstructured); raw {
		return kind, false
	}
	kind, err := c.GroupVersionKindFor(typed)
	item := strings.TrimSuffix(kind.Kind, "List")
	if err != nil || kind.Group != V1beta1.Group || moves[item] == nil || c.lacksV1beta2.Load() {
		return kind, false
	}
	return Versions(item)[0].WithKind(kind.Kind), true
}

// Get implements client.Reader.
func (c *Client) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if kind, converts := c.newest(object); converts {
		stored := &unstructured.Unstructured{}
		stored.SetGroupVersionKind(kind)
		if err := c.WithWatch.Get(ctx, key, stored, options...); err == nil {
			Convert(stored)
			return runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, object)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return c.WithWatch.Get(ctx, key, object, options...)
}

// List implements client.Reader.
func (c *Client) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	kind, converts := c.newest(list)
	if !converts {
		return c.WithWatch.List(ctx, list, options...)
	}
	stored := &unstructured.UnstructuredList{}
	stored.SetGroupVersionKind(kind)
	switch err := c.WithWatch.List(ctx, stored, options...); {
	case apierrors.IsNotFound(err) && kind.GroupVersion() == V1beta2:
		err = c.WithWatch.List(ctx, list, options...)
		c.lacksV1beta2.Store(err == nil)
		return err
	case err != nil:
		return err
	}
	for i := range stored.Items {
		stored.Items[i].SetManagedFields(nil)
		Convert(&stored.Items[i])
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(stored.UnstructuredContent(), list)
}

// Watch tells when a list has changed. It does not convert the objects.
func (c *Client) Watch(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	if kind, converts := c.newest(list); converts {
		list = &unstructured.UnstructuredList{}
		list.GetObjectKind().SetGroupVersionKind(kind)
	}
	return c.WithWatch.Watch(ctx, list, options...)
}
