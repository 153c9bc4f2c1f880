package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

const (
	// writers is how many objects are created or deleted at once.
	writers = 10
)

// fleet is machines with a namespace and a cloud project of their own.
type fleet struct {
	*rig
	*observer
	namespace string
	project   *tenant.Project
	// proxy sees the manager's requests and no others.
	proxy *faults.Proxy
	// countingSince is when the proxy last forgot its requests.
	countingSince time.Time
	// The machines are dealt out to the clusters in turn.
	size, clusters int
	// addsControlPlanes makes control planes of the machines that are added.
	addsControlPlanes bool
}

type machineEdit func(name string, spec *infrav1.OpenStackMachineSpec)

// newFleet has one cluster, and a proxy of its own.
func (r *rig) newFleet(ctx context.Context) (*fleet, error) {
	proxy, err := r.newProxy()
	if err != nil {
		return nil, err
	}
	return r.newFleetBehind(ctx, proxy, 1)
}

func (r *rig) newProxy() (*faults.Proxy, error) {
	proxy, err := faults.NewProxy(r.cloud.AuthURL(), faults.ProxyOptions{Transport: r.cloud.Transport})
	if err != nil {
		return nil, err
	}
	r.proxies = append(r.proxies, proxy)
	if !r.cloud.Real() {
		proxy.SetLatency(r.latency)
	}
	return proxy, nil
}

// newFleetBehind makes a fleet that is, to a manager, on the same cloud as the others behind the proxy.
func (r *rig) newFleetBehind(ctx context.Context, proxy *faults.Proxy, clusters int) (*fleet, error) {
	f, err := r.newTenant(ctx, proxy, clusters, &infrav1.OpenStackMachine{})
	if err != nil {
		return nil, err
	}
	return f, f.createClusters(ctx)
}

// newTenant makes an empty namespace and project, and watches the objects of one kind.
func (r *rig) newTenant(ctx context.Context, proxy *faults.Proxy, clusters int, watched client.Object) (_ *fleet, err error) {
	f := &fleet{rig: r, namespace: fmt.Sprintf("fleet-%d", len(r.fleets)), observer: &observer{stopWatching: func() {}}, proxy: proxy, clusters: clusters}
	if f.project, err = r.cloud.NewProject(ctx, "bench"); err != nil {
		return nil, err
	}
	r.fleets = append(r.fleets, f)
	if err := f.create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}}); err != nil {
		return nil, err
	}
	return f, f.watch(ctx, r.bed, f.namespace, watched)
}

func (f *fleet) startCounting() {
	f.countingSince = time.Now()
	f.proxy.ResetRequests()
}

func (f *fleet) simulated() *simulator.Project { return f.cloud.Simulator.Project(f.project.ID) }

func machineName(i int) string { return fmt.Sprintf("worker-%05d", i) }

// grow adds machines until there are size, one every pace. edit may be nil.
func (f *fleet) grow(ctx context.Context, size int, pace time.Duration, edit machineEdit) error {
	from := f.size
	f.size = size
	return forEach(ctx, from, size, pace, func(ctx context.Context, i int) error {
		name, cluster := machineName(i), clusterName(i%f.clusters)
		machine := fixture.NewMachine(f.meta(cluster, name))
		if f.addsControlPlanes {
			machine.Labels[clusterv1.MachineControlPlaneLabel] = ""
		}
		if err := f.bed.Client.Create(ctx, machine); err != nil {
			return err
		}
		// No guest boots here, and a machine at rest has a Node.
		machine.Status.NodeRef.Name = name
		if err := f.bed.Client.Status().Update(ctx, machine); err != nil {
			return err
		}
		infra := fixture.NewOpenStackMachine(machine)
		infra.Spec.SSHKeyName = tenant.KeyPair
		if edit != nil {
			edit(name, &infra.Spec)
		}
		return f.bed.Client.Create(ctx, infra)
	})
}

// build grows the fleet at once and returns how long it took until all were Ready.
func (f *fleet) build(ctx context.Context, size int) (took figure, err error) {
	err = f.profiled(ctx, fmt.Sprint("create-", size), func() error {
		start := time.Now()
		if err := f.grow(ctx, size, 0, nil); err != nil {
			return err
		}
		if err := f.await(ctx, "all machines are Ready", f.allReady); err != nil {
			return err
		}
		took = delay(start, time.Now())
		return nil
	})
	return took, err
}

func (f *fleet) allReady() bool { return f.readyCount() == f.size }

// deleteAll deletes the OpenStackMachines, as Cluster API does when their Machines go.
func (f *fleet) deleteAll(ctx context.Context) error {
	return forEach(ctx, 0, f.size, 0, func(ctx context.Context, i int) error {
		return f.bed.Client.Delete(ctx, &infrav1.OpenStackMachine{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: machineName(i)}})
	})
}

// checkEmpty keeps a provider from looking fast by leaving things behind.
func (f *fleet) checkEmpty(ctx context.Context) error {
	var left []tenant.Resource
	var err error
	empty, waitErr := f.within(ctx, time.Minute, func() bool {
		var inventory tenant.Inventory
		inventory, err = f.project.Inventory(ctx)
		left = inventory.Leftovers()
		return err != nil || len(left) == 0
	})
	switch {
	case err != nil:
		return err
	case waitErr == nil && !empty:
		return fmt.Errorf("deletion left %d resources, such as %s", len(left), left[0])
	}
	return waitErr
}

func forEach(ctx context.Context, from, to int, pace time.Duration, do func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := from; i < to && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
		time.Sleep(pace)
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// resourceVersions changes by one element for each OpenStackMachine or OpenStackServer that is written.
func (f *fleet) resourceVersions(ctx context.Context) (sets.Set[string], error) {
	versions := sets.New[string]()
	for _, kind := range []schema.GroupVersionKind{
		infrav1.SchemeGroupVersion.WithKind("OpenStackMachineList"), infrav1alpha1.SchemeGroupVersion.WithKind("OpenStackServerList"),
	} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind)
		if err := f.bed.Client.List(ctx, &list, client.InNamespace(f.namespace)); err != nil {
			return nil, err
		}
		for _, object := range list.Items {
			versions.Insert(string(object.UID) + "@" + object.ResourceVersion)
		}
	}
	return versions, nil
}
