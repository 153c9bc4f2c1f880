package lives

import (
	"context"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/memkube"
)

const (
	namespace   = "default"
	clusterName = "prod"
	poolName    = "pool"
	poolKind    = "OpenStackFloatingIPPool"

	// deletionLimit is how long a deletion is awaited.
	deletionLimit = 8 * time.Minute
)

// plane is a management cluster. Its methods do what a person and Cluster API do there.
type plane struct {
	*run
	kube *memkube.API
	mgr  manager.Manager
	// stop kills the provider's manager.
	stop context.CancelFunc
}

func (r *run) newPlane() *plane {
	p := &plane{run: r, kube: memkube.New(r.witness.observer()), stop: func() {}}
	r.planes = append(r.planes, p)
	p.setSecret(fixture.CredentialsName, r.cloudsYAML(asItIs))
	r.must(p.kube.Create(&corev1.Secret{ObjectMeta: named(fixture.BootstrapName), Data: map[string][]byte{"value": []byte("#cloud-config\n")}}))
	p.restartProvider()
	return p
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func (p *plane) setSecret(name string, cloudsYAML []byte) {
	secret := &corev1.Secret{ObjectMeta: named(name)}
	p.must(client.IgnoreAlreadyExists(p.kube.Create(secret)))
	p.must(p.kube.Edit(secret, func() { secret.Data = map[string][]byte{"clouds.yaml": cloudsYAML} }))
}

func (p *plane) createCluster(name string, spec *infrav1.OpenStackClusterSpec) {
	cluster := fixture.NewCluster(fixture.Meta(namespace, name, name))
	cluster.Finalizers = []string{clusterv1.ClusterFinalizer}
	p.must(p.kube.Create(cluster))
	infra := fixture.NewOpenStackCluster(fixture.Meta(namespace, name, name))
	infra.OwnerReferences = fixture.OwnedBy(clusterv1.ClusterKind, cluster)
	p.resolve(spec, &infra.Spec)
	p.must(p.kube.Create(infra))
}

// editCluster keeps the endpoint, which the provider has written.
func (p *plane) editCluster(spec *infrav1.OpenStackClusterSpec) {
	var wanted infrav1.OpenStackClusterSpec
	p.resolve(spec, &wanted)
	infra := &infrav1.OpenStackCluster{ObjectMeta: named(clusterName)}
	p.must(p.kube.Edit(infra, func() {
		wanted.ControlPlaneEndpoint = infra.Spec.ControlPlaneEndpoint
		infra.Spec = wanted
	}))
}

func (p *plane) setPaused(paused bool) {
	cluster := &clusterv1.Cluster{ObjectMeta: named(clusterName)}
	p.must(p.kube.Edit(cluster, func() { cluster.Spec.Paused = &paused }))
}

// deleteCluster stops where Cluster API would wait for good.
func (p *plane) deleteCluster(machines []machine) {
	cluster := &clusterv1.Cluster{ObjectMeta: named(clusterName)}
	p.must(p.kube.Delete(cluster))
	for _, m := range machines {
		if !p.deleteMachine(m.name) {
			return
		}
	}
	if p.delete(&infrav1.OpenStackCluster{ObjectMeta: named(clusterName)}) {
		p.must(p.kube.Edit(cluster, func() { cluster.Finalizers = nil }))
	}
}

func (p *plane) createMachine(m machine) {
	cluster := &clusterv1.Cluster{}
	p.must(p.kube.Get(client.ObjectKey{Namespace: namespace, Name: clusterName}, cluster))
	core := fixture.NewMachine(fixture.Meta(namespace, clusterName, m.name))
	core.OwnerReferences = fixture.OwnedBy(clusterv1.ClusterKind, cluster)
	if m.controlPlane {
		core.Labels[clusterv1.MachineControlPlaneLabel] = ""
	}
	if m.spread {
		core.Labels[clusterv1.MachineDeploymentNameLabel] = spreadPrefix
	}
	p.must(p.kube.Create(core))

	infra := fixture.NewOpenStackMachine(core)
	if m.spread {
		infra.Annotations = map[string]string{api.AntiAffinityAnnotation: api.SoftAntiAffinity}
	}
	if m.fromPool {
		infra.Spec.FloatingIPPoolRef = fixture.PoolRef(poolName)
	}
	if m.dataVolume {
		infra.Spec.AdditionalBlockDevices = []infrav1.AdditionalBlockDevice{{Name: "data", SizeGiB: 1, Storage: infrav1.BlockDeviceStorage{Type: infrav1.VolumeBlockDevice}}}
	}
	p.must(p.kube.Create(infra))
}

func (p *plane) deleteMachine(name string) (ended bool) {
	if !p.delete(&infrav1.OpenStackMachine{ObjectMeta: named(name)}) {
		return false
	}
	p.must(client.IgnoreNotFound(p.kube.Delete(&clusterv1.Machine{ObjectMeta: named(name)})))
	return true
}

func (p *plane) createPool(spec *infrav1alpha1.OpenStackFloatingIPPoolSpec) {
	pool := &infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: named(poolName)}
	p.resolve(spec, &pool.Spec)
	p.must(p.kube.Create(pool))
}

// stripPool leaves what a manifest holds, as a restore from Git does.
func (p *plane) stripPool() {
	pool := &infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: named(poolName)}
	p.must(p.kube.Edit(pool, func() { pool.Finalizers = nil }))
	p.must(p.kube.Delete(pool))
	p.createPool(&pool.Spec)
}

func (p *plane) deletePool() {
	p.delete(&infrav1alpha1.OpenStackFloatingIPPool{ObjectMeta: named(poolName)})
}

func (p *plane) createClaim(name string) {
	p.must(p.kube.Create(&ipamv1.IPAddressClaim{
		ObjectMeta: named(name), Spec: ipamv1.IPAddressClaimSpec{PoolRef: ipamv1.IPPoolReference{APIGroup: infrav1.GroupName, Kind: poolKind, Name: poolName}},
	}))
}

func (p *plane) deleteClaim(name string) { p.delete(&ipamv1.IPAddressClaim{ObjectMeta: named(name)}) }

// delete waits for the object to go, and records how long that took.
func (p *plane) delete(object client.Object) (ended bool) {
	began := time.Now()
	p.must(client.IgnoreNotFound(p.kube.Delete(object)))
	for !ended && time.Since(began) < deletionLimit {
		time.Sleep(time.Second)
		ended = apierrors.IsNotFound(p.kube.Get(client.ObjectKeyFromObject(object), object))
	}
	p.deletions[objectLabel(object)] = deletion{ended, time.Since(began)}
	return ended
}

func objectLabel(object client.Object) string {
	return label(reflect.TypeOf(object).Elem().Name(), object.GetName())
}
