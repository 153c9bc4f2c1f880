package bed

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

func resource(group, version, name string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: group, Version: version, Resource: name}
}

// collected lists by kind what the garbage collector follows, as owners and as dependents.
var collected = map[string]schema.GroupVersionResource{
	"Secret":                   resource("", "v1", "secrets"),
	"Cluster":                  resource("cluster.x-k8s.io", "v1beta2", "clusters"),
	"Machine":                  resource("cluster.x-k8s.io", "v1beta2", "machines"),
	"MachineSet":               resource("cluster.x-k8s.io", "v1beta2", "machinesets"),
	"MachineDeployment":        resource("cluster.x-k8s.io", "v1beta2", "machinedeployments"),
	"MachineHealthCheck":       resource("cluster.x-k8s.io", "v1beta2", "machinehealthchecks"),
	"IPAddressClaim":           resource("ipam.cluster.x-k8s.io", "v1beta2", "ipaddressclaims"),
	"IPAddress":                resource("ipam.cluster.x-k8s.io", "v1beta2", "ipaddresses"),
	"OpenStackCluster":         resource("infrastructure.cluster.x-k8s.io", "v1beta1", "openstackclusters"),
	"OpenStackMachine":         resource("infrastructure.cluster.x-k8s.io", "v1beta1", "openstackmachines"),
	"OpenStackMachineTemplate": resource("infrastructure.cluster.x-k8s.io", "v1beta1", "openstackmachinetemplates"),
	"OpenStackServer":          resource("infrastructure.cluster.x-k8s.io", "v1alpha1", "openstackservers"),
	"OpenStackFloatingIPPool":  resource("infrastructure.cluster.x-k8s.io", "v1alpha1", "openstackfloatingippools"),
}

// collector deletes objects whose owners are all gone, as kube-controller-manager does for background deletion.
// That program is not among setup-envtest's binaries.
type collector struct {
	client metadata.Interface
	stores map[schema.GroupVersionResource]cache.Store
}

func (b *Bed) startGarbageCollector() error {
	metadataClient, err := metadata.NewForConfig(b.Config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	b.onStop(func() error { cancel(); return nil })

	c := &collector{client: metadataClient, stores: map[schema.GroupVersionResource]cache.Store{}}
	for _, gvr := range collected {
		informer := metadatainformer.NewFilteredMetadataInformer(metadataClient, gvr, metav1.NamespaceAll, 0, nil, nil).Informer()
		// A CRD may be installed later, or never: the informer keeps trying.
		if err := informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}); err != nil {
			return err
		}
		c.stores[gvr] = informer.GetStore()
		go informer.RunWithContext(ctx)
	}
	go wait.UntilWithContext(ctx, c.sweep, 500*time.Millisecond)
	return nil
}

func (c *collector) sweep(ctx context.Context) {
	seen := sets.New[types.UID]()
	objects := map[*metav1.PartialObjectMetadata]schema.GroupVersionResource{}
	for gvr, store := range c.stores {
		for _, item := range store.List() {
			if object, ok := item.(*metav1.PartialObjectMetadata); ok {
				seen.Insert(object.UID)
				objects[object] = gvr
			}
		}
	}
	for object, gvr := range objects {
		alive := func(owner metav1.OwnerReference) bool {
			return seen.Has(owner.UID) || !c.provenGone(ctx, object.Namespace, owner)
		}
		if object.DeletionTimestamp != nil || len(object.OwnerReferences) == 0 || slices.ContainsFunc(object.OwnerReferences, alive) {
			continue
		}
		// After a failure, the next sweep tries again.
		_ = c.client.Resource(gvr).Namespace(object.Namespace).Delete(ctx, object.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion},
		})
	}
}

// provenGone asks the API server, because the owner's informer may lag behind the dependent's.
func (c *collector) provenGone(ctx context.Context, namespace string, owner metav1.OwnerReference) bool {
	gvr, followed := collected[owner.Kind]
	if !followed {
		return false
	}
	found, err := c.client.Resource(gvr).Namespace(namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	return apierrors.IsNotFound(err) || (err == nil && found.UID != owner.UID)
}
