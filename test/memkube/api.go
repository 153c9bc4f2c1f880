// Package memkube is a Kubernetes API in memory, with just enough of a manager to run controllers against it. It
// needs no socket and takes microseconds for a write, so whole histories run inside testing/synctest.
//
// It keeps resource versions, UIDs, generations, finalizers, status subresources, owner references and the rule that
// the specs of OpenStackMachines and OpenStackServers do not change. It does not validate against the CRDs' schemas.
package memkube

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// leastLag has a writer see its answer before its cache does, as is usual.
const leastLag = time.Millisecond

// API is the server. Its own methods take effect at once and never fail by chance: they are the test's way in.
type API struct {
	observe func(object client.Object, gone bool)

	mu      sync.Mutex
	objects objects
	version int
	caches  []*informerCache
	lags    map[string]time.Duration
}

// New returns an empty API. observe sees every write in order, and must neither call the API nor change the object.
func New(observe func(object client.Object, gone bool)) *API {
	return &API{observe: observe, objects: objects{}, lags: map[string]time.Duration{}}
}

// SetLag delays what caches hear of later writes to a kind.
func (a *API) SetLag(kind string, lag time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lags[kind] = lag
}

// Get reads an object.
func (a *API) Get(key client.ObjectKey, into client.Object) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.objects.get(key, into)
}

// List reads the objects of the list's kind. It selects by namespace and labels, and not by fields.
func (a *API) List(into client.ObjectList, options ...client.ListOption) {
	asked := new(client.ListOptions).ApplyOptions(options)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.objects.list(into, func(object client.Object) bool { return selects(asked, object) })
}

// Create stores an object without its status.
func (a *API) Create(object client.Object) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.objects.find(object) != nil {
		return apierrors.NewAlreadyExists(resourceOf(object), object.GetName())
	}
	created, err := overTheWire(object)
	if err != nil {
		return err
	}
	if status := part(created, "Status"); status.IsValid() {
		status.SetZero()
	}
	created.SetUID(types.UID("uid-" + strconv.Itoa(a.version+1)))
	created.SetGeneration(1)
	created.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	a.commit(nil, created, false)
	assign(object, created)
	if owners := created.GetOwnerReferences(); len(owners) > 0 && !a.objects.hasOwner(created) {
		a.remove(created)
	}
	return nil
}

// Edit changes any part of the stored object, status included, and leaves the result in object.
func (a *API) Edit(object client.Object, change func()) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.objects.get(client.ObjectKeyFromObject(object), object); err != nil {
		return err
	}
	change()
	changed, err := overTheWire(object)
	if err != nil {
		return err
	}
	return a.replace(a.objects.find(object), changed, object)
}

// Delete removes an object, or marks it if it has finalizers.
func (a *API) Delete(object client.Object, options ...client.DeleteOption) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	stored := a.objects.find(object)
	if stored == nil {
		return apierrors.NewNotFound(resourceOf(object), object.GetName())
	}
	if wants := new(client.DeleteOptions).ApplyOptions(options).Preconditions; wants != nil &&
		(wants.UID != nil && *wants.UID != stored.GetUID() || wants.ResourceVersion != nil && *wants.ResourceVersion != stored.GetResourceVersion()) {
		return conflict(object)
	}
	a.remove(stored)
	return nil
}

// write stores what a client sent: only the status, or all but the status. sent makes that of the stored object.
func (a *API) write(object client.Object, status bool, sent func(stored client.Object) (client.Object, error)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	stored := a.objects.find(object)
	if stored == nil {
		return apierrors.NewNotFound(resourceOf(object), object.GetName())
	}
	changed, err := sent(stored)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if changed.GetResourceVersion() != stored.GetResourceVersion() || changed.GetUID() != stored.GetUID() {
		return conflict(object)
	}
	if status {
		wanted := part(changed, "Status")
		changed = clone(stored)
		part(changed, "Status").Set(wanted)
	} else if kept := part(stored, "Status"); kept.IsValid() {
		part(changed, "Status").Set(kept)
	}
	return a.replace(stored, changed, object)
}

func (a *API) replace(stored, changed, answer client.Object) error {
	if err := admit(stored, changed); err != nil {
		return err
	}
	if spec := part(stored, "Spec"); spec.IsValid() && !equality.Semantic.DeepEqual(spec.Interface(), part(changed, "Spec").Interface()) {
		changed.SetGeneration(stored.GetGeneration() + 1)
	}
	switch {
	case reflect.DeepEqual(stored, changed):
	case changed.GetDeletionTimestamp() != nil && len(changed.GetFinalizers()) == 0:
		// As with a real API server, watchers get the stored object and the writer gets its own at the old version.
		a.commit(stored, clone(stored), true)
	default:
		a.commit(stored, changed, false)
	}
	assign(answer, changed)
	return nil
}

func (a *API) remove(stored client.Object) {
	if stored.GetDeletionTimestamp() != nil {
		return
	}
	changed, gone := clone(stored), len(stored.GetFinalizers()) == 0
	if !gone {
		now := metav1.Now().Rfc3339Copy()
		changed.SetDeletionTimestamp(&now)
		changed.SetGeneration(stored.GetGeneration() + 1)
	}
	a.commit(stored, changed, gone)
}

// commit takes after over. A stored object is never changed, so caches share it.
func (a *API) commit(before, after client.Object, gone bool) {
	a.version++
	after.SetResourceVersion(strconv.Itoa(a.version))
	write := change{before: before, after: after, gone: gone, due: time.Now().Add(max(a.lags[kindOf(after)], leastLag))}
	a.objects.apply(write)
	a.observe(after, gone)
	for _, cache := range a.caches {
		cache.hear(write)
	}
	if gone {
		a.collectGarbage(after.GetUID())
	}
}

func (a *API) collectGarbage(owner types.UID) {
	for _, ofKind := range a.objects {
		for _, object := range ofKind {
			if slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == owner }) {
				a.remove(object)
			}
		}
	}
}

func conflict(object client.Object) error {
	return apierrors.NewConflict(resourceOf(object), object.GetName(), errors.New("the object has been modified"))
}

func resourceOf(object client.Object) schema.GroupResource {
	return schema.GroupResource{Resource: kindOf(object)}
}

// overTheWire returns a copy that has lost what JSON loses, such as empty lists and fractions of a second.
func overTheWire(object client.Object) (client.Object, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return decode(data, object)
}

func decode(data []byte, like client.Object) (client.Object, error) {
	object := reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.Object)
	err := json.Unmarshal(data, object)
	// A typed client drops these too.
	object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return object, err
}
