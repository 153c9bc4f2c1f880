package memkube

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An API that is too lenient would let the controllers' mistakes pass.

type fixture struct {
	*testing.T
	api     *API
	client  client.Client
	kill    context.CancelFunc
	machine *infrav1.OpenStackMachine
}

func withMachine(t *testing.T, test func(fixture)) {
	synctest.Test(t, func(t *testing.T) {
		alive, kill := context.WithCancel(t.Context())
		defer kill()
		f := fixture{T: t, api: New(func(client.Object, bool) {}), kill: kill}
		f.machine = &infrav1.OpenStackMachine{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"held"}}}
		f.expect("create", f.api.Create(f.machine), succeeds)
		f.client = f.api.NewManager(alive, func(_ context.Context, _ Request, send func() error) error { return send() }).GetClient()
		test(f)
	})
}

func succeeds(err error) bool { return err == nil }

func (f fixture) expect(what string, err error, wanted func(error) bool) {
	f.Helper()
	if !wanted(err) {
		f.Fatalf("%s: unexpected result: %v", what, err)
	}
}

func (f fixture) patch(object client.Object, change func()) error {
	before := clone(object)
	change()
	return f.client.Patch(f.Context(), object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func TestStatusAndSpecAreWrittenApart(t *testing.T) {
	withMachine(t, func(f fixture) {
		m, stale := f.machine, f.machine.DeepCopy()
		f.expect("patch", f.patch(m, func() { m.Spec.ProviderID, m.Status.Ready = ptr.To("one"), true }), succeeds)
		if m.Generation != 2 || m.Status.Ready {
			f.Errorf("after a patch: generation %d, ready %t", m.Generation, m.Status.Ready)
		}
		m.Spec.ProviderID, m.Status.Ready = nil, true
		f.expect("status", f.client.Status().Update(f.Context(), m), succeeds)
		if m.Generation != 2 || !m.Status.Ready || m.Spec.ProviderID == nil {
			f.Errorf("after a status update: generation %d, ready %t, providerID %v", m.Generation, m.Status.Ready, m.Spec.ProviderID)
		}
		f.expect("stale status", f.client.Status().Update(f.Context(), stale), apierrors.IsConflict)
		f.expect("stale patch", f.patch(stale, func() { stale.Finalizers = nil }), apierrors.IsConflict)
		f.expect("second providerID", f.patch(m, func() { m.Spec.ProviderID = ptr.To("two") }), apierrors.IsInvalid)
	})
}

func TestDeletionWaitsForFinalizersAndTakesDependents(t *testing.T) {
	withMachine(t, func(f fixture) {
		m, key := f.machine, client.ObjectKeyFromObject(f.machine)
		server := &infrav1alpha1.OpenStackServer{ObjectMeta: metav1.ObjectMeta{
			Name: "a", OwnerReferences: []metav1.OwnerReference{{Kind: "OpenStackMachine", Name: "a", UID: m.UID}},
		}}
		f.expect("create", f.api.Create(server), succeeds)
		f.expect("new spec", f.patch(server, func() { server.Spec.SSHKeyName = "other" }), apierrors.IsInvalid)
		f.expect("delete", f.api.Delete(m), succeeds)
		f.expect("get", f.api.Get(key, m), succeeds)
		late := m.DeepCopy()
		f.expect("new finalizer", f.patch(late, func() { late.Finalizers = []string{"held", "late"} }), apierrors.IsInvalid)
		f.expect("release", f.patch(m, func() { m.Finalizers = nil }), succeeds)
		f.expect("get the machine", f.api.Get(key, m), apierrors.IsNotFound)
		f.expect("get the server", f.api.Get(key, server), apierrors.IsNotFound)
	})
}

func TestCacheLagsAndTheDeadWriteNothing(t *testing.T) {
	withMachine(t, func(f fixture) {
		m, cached := f.machine, &infrav1.OpenStackMachine{}
		f.api.SetLag("OpenStackMachine", time.Second)
		f.expect("edit", f.api.Edit(m, func() { m.Status.Ready = true }), succeeds)
		for _, want := range []bool{false, true} {
			time.Sleep(600 * time.Millisecond)
			f.expect("get", f.client.Get(f.Context(), client.ObjectKeyFromObject(m), cached), succeeds)
			if cached.Status.Ready != want {
				f.Errorf("the cache has ready=%t, want %t", cached.Status.Ready, want)
			}
		}
		f.kill()
		f.expect("delete", f.client.Delete(f.Context(), m), func(err error) bool { return err != nil })
		f.expect("get", f.api.Get(client.ObjectKeyFromObject(m), m), succeeds)
		if m.DeletionTimestamp != nil {
			f.Error("a dead manager has deleted the machine")
		}
	})
}
