package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

const (
	clusterName     = "cluster"
	credentialsName = "credentials"
	bootstrapName   = "bootstrap"
	// writers is how many objects are created or deleted at once.
	writers = 10
)

// fleet is a cluster's machines, with a namespace and a cloud project of their own.
type fleet struct {
	*rig
	*observer
	namespace string
	project   *tenant.Project
	// proxy sees the manager's requests and no others.
	proxy *faults.Proxy
	// countingSince is when the proxy last forgot its requests.
	countingSince time.Time
	size          int
}

type machineEdit func(name string, spec *infrav1.OpenStackMachineSpec)

func (r *rig) newFleet(ctx context.Context) (_ *fleet, err error) {
	f := &fleet{rig: r, namespace: fmt.Sprintf("fleet-%d", len(r.fleets)), observer: &observer{stopWatching: func() {}}}
	if f.proxy, err = faults.NewProxy(r.cloud.AuthURL(), faults.ProxyOptions{Transport: r.cloud.Transport}); err != nil {
		return nil, err
	}
	if f.project, err = r.cloud.NewProject(ctx, "bench"); err != nil {
		f.proxy.Close()
		return nil, err
	}
	r.fleets = append(r.fleets, f)
	if !r.cloud.Real() {
		f.proxy.SetLatency(r.latency)
	}
	if err := f.createCluster(ctx); err != nil {
		return nil, err
	}
	return f, f.watch(ctx, r.bed, f.namespace)
}

func (f *fleet) startCounting() {
	f.countingSince = time.Now()
	f.proxy.ResetRequests()
}

func (f *fleet) simulated() *simulator.Project { return f.cloud.Simulator.Project(f.project.ID) }

func (f *fleet) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: clusterName}}
}

func infraRef(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupName, Kind: kind, Name: name}
}

// createCluster makes an externally managed one, so that every request is for a machine.
func (f *fleet) createCluster(ctx context.Context) error {
	network, err := f.project.CreateNetwork(ctx, "fleet", "10.8.0.0/16")
	if err != nil {
		return err
	}
	cloudsYAML, err := tenant.CloudsYAML("openstack", f.project.Entry(f.proxy.AuthURL()))
	if err != nil {
		return err
	}
	cluster := &clusterv1.Cluster{ObjectMeta: f.meta(clusterName), Spec: clusterv1.ClusterSpec{InfrastructureRef: infraRef("OpenStackCluster", clusterName)}}
	infra := &infrav1.OpenStackCluster{ObjectMeta: f.meta(clusterName), Spec: infrav1.OpenStackClusterSpec{
		IdentityRef: infrav1.OpenStackIdentityReference{Name: credentialsName, CloudName: "openstack"},
	}}
	metav1.SetMetaDataAnnotation(&infra.ObjectMeta, clusterv1.ManagedByAnnotation, "bench")
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}},
		&corev1.Secret{ObjectMeta: f.meta(credentialsName), Data: map[string][]byte{"clouds.yaml": cloudsYAML}},
		&corev1.Secret{ObjectMeta: f.meta(bootstrapName), StringData: map[string]string{"value": "#cloud-config\n" + strings.Repeat("# padding\n", 400)}},
		cluster, infra,
	} {
		if err := f.bed.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	infra.Status = infrav1.OpenStackClusterStatus{
		Ready: true, Initialization: &infrav1.ClusterInitialization{Provisioned: true},
		Network: &infrav1.NetworkStatusWithSubnets{
			NetworkStatus: infrav1.NetworkStatus{ID: network.ID, Name: "fleet"},
			Subnets:       []infrav1.Subnet{{ID: network.SubnetID, Name: "fleet", CIDR: "10.8.0.0/16"}},
		},
	}
	if err := f.bed.Client.Status().Update(ctx, infra); err != nil {
		return err
	}
	cluster.Status.Initialization.InfrastructureProvisioned = ptr.To(true)
	return f.bed.Client.Status().Update(ctx, cluster)
}

func machineName(i int) string { return fmt.Sprintf("worker-%05d", i) }

// grow adds machines until there are size, one every pace. edit may be nil.
func (f *fleet) grow(ctx context.Context, size int, pace time.Duration, edit machineEdit) error {
	from := f.size
	f.size = size
	return forEach(ctx, from, size, pace, func(ctx context.Context, name string) error {
		machine := &clusterv1.Machine{ObjectMeta: f.meta(name), Spec: clusterv1.MachineSpec{
			ClusterName: clusterName, InfrastructureRef: infraRef("OpenStackMachine", name),
			Bootstrap: clusterv1.Bootstrap{DataSecretName: ptr.To(bootstrapName)},
		}}
		if err := f.bed.Client.Create(ctx, machine); err != nil {
			return err
		}
		infra := &infrav1.OpenStackMachine{ObjectMeta: f.meta(name), Spec: infrav1.OpenStackMachineSpec{
			Flavor: ptr.To(tenant.Flavor), Image: infrav1.ImageParam{Filter: &infrav1.ImageFilter{Name: ptr.To(tenant.Image)}}, SSHKeyName: tenant.KeyPair,
		}}
		infra.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(machine, clusterv1.GroupVersion.WithKind("Machine"))}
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
	return forEach(ctx, 0, f.size, 0, func(ctx context.Context, name string) error {
		return f.bed.Client.Delete(ctx, &infrav1.OpenStackMachine{ObjectMeta: f.meta(name)})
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

func forEach(ctx context.Context, from, to int, pace time.Duration, do func(ctx context.Context, name string) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := from; i < to && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, machineName(i)) })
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
