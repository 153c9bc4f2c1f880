package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/internal/topology"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
)

// running is a cluster as the management cluster has it now. It is empty if err is set.
type running struct {
	err  error
	name string
	// objects are the Cluster, its OpenStackCluster, and whatever makes its machines.
	objects        manifest.Set
	infrastructure string
	// groups has the control plane under "", and the MachineDeployments under their names in the topology.
	groups map[string]group
	// servers has the names of each owner's servers, and outdated those of them that Cluster API is replacing.
	servers, outdated map[reference][]string
}

func emptyObject(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: fields{"apiVersion": apiVersion, "kind": kind}}
}

// running reads a cluster once.
func (c *checker) running(ctx context.Context, namespace, name string) *running {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	if c.runningClusters[key] == nil {
		r := &running{name: name, groups: map[string]group{}, servers: map[reference][]string{}, outdated: map[reference][]string{}}
		if err := r.read(ctx, c.objects, key); err != nil {
			r = &running{name: name, err: err}
		}
		c.runningClusters[key] = r
	}
	return c.runningClusters[key]
}

func (r *running) read(ctx context.Context, from objects, key client.ObjectKey) error {
	reader, err := from.cluster()
	if err != nil {
		return err
	}
	cluster := &clusterv1.Cluster{}
	if err := reader.Get(ctx, key, cluster); err != nil {
		return err
	}
	infra, plane := cluster.Spec.InfrastructureRef, cluster.Spec.ControlPlaneRef
	r.infrastructure = infra.Name
	get := func(name, kind string, apiVersions ...string) error {
		object, err := from.read(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, kind, apiVersions...)
		if err != nil {
			return client.IgnoreNotFound(err)
		}
		return r.keep(object)
	}
	errs := []error{get(key.Name, clusterKind, clusterv1.GroupVersion.String())}
	if infra.Kind == infraClusterKind {
		errs = append(errs, get(infra.Name, infra.Kind, versionsOf(infra.Kind)...))
	}
	if plane.IsDefined() {
		// The reference names no version, and a tenant may not read the CRD that does.
		errs = append(errs, get(plane.Name, plane.Kind, plane.APIGroup+"/v1beta2", plane.APIGroup+"/v1beta1", plane.APIGroup+"/v1alpha3"))
	}
	for _, kind := range []string{deploymentKind, "MachineSet", "Machine"} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(kind + "List"))
		errs = append(errs, reader.List(ctx, list, client.InNamespace(key.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: key.Name}))
		for i := range list.Items {
			errs = append(errs, r.keep(&list.Items[i]))
		}
	}
	return cmp.Or(errs...)
}

func (r *running) keep(object *unstructured.Unstructured) error {
	labels, controller := object.GetLabels(), metav1.GetControllerOf(object)
	if object.GetKind() == "Machine" && controller != nil {
		owner := reference{Kind: controller.Kind, Name: controller.Name}
		if deployment := labels[clusterv1.MachineDeploymentNameLabel]; deployment != "" {
			owner = reference{Kind: deploymentKind, Name: deployment}
		}
		var machine clusterv1.Machine
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &machine)
		r.servers[owner] = append(r.servers[owner], machine.Spec.InfrastructureRef.Name)
		if meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineUpToDateCondition) {
			r.outdated[owner] = append(r.outdated[owner], machine.Spec.InfrastructureRef.Name)
		}
		return err
	}
	encoded, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	if err := r.objects.Derive(encoded, nil, ""); err != nil {
		return err
	}
	g, owned, err := groupOf(r.objects.Get(object.GetKind(), object.GetNamespace(), object.GetName()))
	if g.ofClass && !owned {
		r.groups[labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel]] = g
	}
	return err
}

// namesOf returns the names that a group of the topology has, or else stand-ins.
func (r *running) namesOf(deployment string) topology.Names {
	if g, exists := r.groups[deployment]; exists {
		return topology.Names{Owner: g.owner.name, Machine: g.InfrastructureRef.Name, Config: g.Bootstrap.ConfigRef.Name}
	}
	owner := r.name
	if deployment != "" {
		owner += "-" + deployment
	}
	// No template of the class may be replaced by its copy.
	return topology.Names{Owner: owner, Machine: owner + "-xxxxx", Config: owner + "-xxxxx"}
}

// addRunning adds the objects of the running clusters that are to be checked to those of the files.
func (c *checker) addRunning(ctx context.Context) error {
	// Any file may change what a ClusterClass makes, so that is made anew.
	remake := len(c.objects.files.Objects) > 0
	if c.options.All {
		return c.addAllRunning(ctx, remake)
	}
	namespace, name := c.objects.files.Namespace, c.options.Cluster
	if name == "" {
		return nil
	}
	switch r := c.running(ctx, namespace, name); {
	case apierrors.IsNotFound(r.err):
		return fmt.Errorf("found no Cluster %q in namespace %q; a file is named with -f FILE", name, namespace)
	case r.err != nil:
		return errors.Join(fmt.Errorf("cannot read Cluster %q; a file is named with -f FILE", name), r.err)
	default:
		return c.addObjectsOf(r, remake)
	}
}

// addAllRunning goes on past a cluster that it cannot read.
func (c *checker) addAllRunning(ctx context.Context, remake bool) error {
	var clusters clusterv1.ClusterList
	if err := c.objects.List(ctx, &clusters); err != nil {
		return fmt.Errorf("cannot list the Clusters: %w", err)
	}
	for i, cluster := range clusters.Items {
		c.progress("Reading clusters", i, len(clusters.Items))
		// A Cluster with a topology has no infrastructureRef until its class has been applied.
		if cmp.Or(cluster.Spec.InfrastructureRef.Kind, infraClusterKind) != infraClusterKind || cluster.DeletionTimestamp != nil {
			continue
		}
		r := c.running(ctx, cluster.Namespace, cluster.Name)
		c.add(cause.OfKubernetes("read the cluster", cmp.Or(r.err, c.addObjectsOf(r, remake))), Place{Kind: clusterKind, Namespace: cluster.Namespace, Name: cluster.Name})
	}
	return nil
}

func (c *checker) addObjectsOf(r *running, remake bool) error {
	files := c.objects.files
	for _, object := range slices.Backward(r.objects.Objects) {
		var made struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
		}
		if err := object.Decode(&made); err != nil {
			return err
		}
		if object.Kind == infraClusterKind {
			c.servedVersion = object.APIVersion
		}
		_, ofClass := made.Metadata.Labels[clusterv1.ClusterTopologyOwnedLabel]
		if files.Get(object.Kind, object.Namespace, object.Name) == nil && (!ofClass || !remake || object.Kind == clusterKind) {
			files.Put(object)
		}
	}
	return nil
}
