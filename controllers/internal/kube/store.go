// Package kube holds the controllers' dealings with the Kubernetes API.
package kube

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Store reads and writes objects of one kind. It never returns one that is older
// than its own last write, which a cache may do, and every write fails on a newer version.
type Store struct {
	Client client.Client
	Live   client.Reader
	// written holds, by key, the version that the cache has yet to show.
	written sync.Map
	// unanswered holds the keys whose last write got no clear answer, and may yet land.
	unanswered sync.Map
	// patched holds, by key, the version that the last patch was made for.
	patched sync.Map
}

// Get reads from the cache unless that is behind.
func (s *Store) Get(ctx context.Context, key client.ObjectKey, object client.Object) error {
	version, pending := s.written.Load(key)
	if !pending {
		return s.Client.Get(ctx, key, object)
	}
	cached := object.DeepCopyObject().(client.Object)
	if s.Client.Get(ctx, key, cached) == nil && cached.GetResourceVersion() == version {
		s.written.Delete(key)
		return s.Client.Get(ctx, key, object)
	}
	err := s.Live.Get(ctx, key, object)
	if err == nil {
		s.written.Store(key, object.GetResourceVersion())
	} else if client.IgnoreNotFound(err) == nil && cached.GetResourceVersion() == "" {
		s.written.Delete(key)
		s.unanswered.Delete(key)
		s.patched.Delete(key)
	}
	return err
}

// Patch applies change to the object's metadata or spec, and stores that if it made a difference.
// If the write fails, the object is as it was.
func (s *Store) Patch(ctx context.Context, object client.Object, change func()) error {
	return s.write(object, change, func(before, after client.Object) error {
		s.patched.Store(client.ObjectKeyFromObject(before), before.GetResourceVersion())
		return s.Client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

// PatchWithRetry stores annotations that hold an answer of the cloud, which no later reconcile would know. So after a
// conflict, which it returns, it also writes them to the newest version, unless somebody has changed one of them.
func (s *Store) PatchWithRetry(ctx context.Context, object client.Object, annotations map[string]string) error {
	err := s.Patch(ctx, object, func() { Annotate(object, annotations) })
	newest := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	if !apierrors.IsConflict(err) || s.Live.Get(ctx, client.ObjectKeyFromObject(object), newest) != nil || newest.GetUID() != object.GetUID() {
		return err
	}
	for key := range annotations {
		if newest.GetAnnotations()[key] != object.GetAnnotations()[key] {
			return err
		}
	}
	_ = s.Patch(ctx, newest, func() { Annotate(newest, annotations) }) // If this fails too, the create stays unconfirmed.
	return err
}

// Annotate changes an object in memory. An empty value removes its annotation.
func Annotate(object client.Object, annotations map[string]string) {
	changed := labels.Merge(object.GetAnnotations(), annotations)
	maps.DeleteFunc(changed, func(key, value string) bool {
		_, given := annotations[key]
		return given && value == ""
	})
	object.SetAnnotations(changed)
}

// Refused reports whether the API server will not take a write as it is, however often it is sent.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// UpdateStatus is Patch for the status.
func (s *Store) UpdateStatus(ctx context.Context, object client.Object, change func()) error {
	return s.write(object, change, func(_, after client.Object) error { return s.Client.Status().Update(ctx, after) })
}

func (s *Store) write(object client.Object, change func(), send func(before, after client.Object) error) error {
	before := object.DeepCopyObject().(client.Object)
	change()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	key := client.ObjectKeyFromObject(object)
	sent := object.DeepCopyObject().(client.Object)
	if err := send(before, sent); err != nil {
		reflect.ValueOf(object).Elem().Set(reflect.ValueOf(before).Elem())
		// The write may have landed, or lost to one that the cache has not seen.
		s.written.Store(key, "unknown")
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			s.unanswered.Store(key, true)
		}
		return err
	}
	s.unanswered.Delete(key)
	object.SetResourceVersion(sent.GetResourceVersion())
	if sent.GetDeletionTimestamp() != nil && len(sent.GetFinalizers()) == 0 {
		// The answer to the write that ends an object repeats its old version.
		s.written.Store(key, "gone")
	} else {
		s.written.Store(key, sent.GetResourceVersion())
	}
	return nil
}

// Again repeats a reconcile that worked on an outdated object.
var Again = reconcile.Result{RequeueAfter: 20 * time.Millisecond}

// Outcome ends a reconcile after its last write. Losing to another writer, or to a deletion, is no error.
func Outcome(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		return Again, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
