package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	// servers has the names of each owner's servers.
	servers map[reference][]string
}

func emptyObject(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: fields{"apiVersion": apiVersion, "kind": kind}}
}

// running reads a cluster once.
func (c *checker) running(ctx context.Context, namespace, name string) *running {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	if c.runningClusters[key] == nil {
		r := &running{name: name, groups: map[string]group{}, servers: map[reference][]string{}}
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
	get := func(name, kind string, apiVersions ...string) (err error) {
		for _, apiVersion := range apiVersions {
			object := emptyObject(apiVersion, kind)
			if err = reader.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, object); err == nil {
				return r.keep(object)
			}
		}
		return client.IgnoreNotFound(err)
	}
	errs := []error{get(key.Name, clusterKind, clusterv1.GroupVersion.String())}
	if infra.Kind == infraClusterKind {
		errs = append(errs, get(infra.Name, infra.Kind, infrav1.SchemeGroupVersion.String()))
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
		server, _, _ := unstructured.NestedString(object.Object, "spec", "infrastructureRef", "name")
		r.servers[owner] = append(r.servers[owner], server)
		return nil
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

// addRunning adds a running cluster's objects to those of the files.
func (c *checker) addRunning(ctx context.Context, key client.ObjectKey) error {
	r, files := c.running(ctx, key.Namespace, key.Name), c.objects.files
	if apierrors.IsNotFound(r.err) {
		return fmt.Errorf("found no Cluster %q in namespace %q; a file is named with -f FILE", key.Name, key.Namespace)
	} else if r.err != nil {
		return errors.Join(fmt.Errorf("cannot read Cluster %q; a file is named with -f FILE", key.Name), r.err)
	}
	// Any file may change what the ClusterClass makes, so that is made anew.
	remake := len(files.Objects) > 0
	for _, object := range slices.Backward(r.objects.Objects) {
		var made struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
		}
		if err := object.Decode(&made); err != nil {
			return err
		}
		_, ofClass := made.Metadata.Labels[clusterv1.ClusterTopologyOwnedLabel]
		if files.Get(object.Kind, object.Namespace, object.Name) == nil && (!ofClass || !remake || object.Kind == clusterKind) {
			files.Put(object)
		}
	}
	return nil
}
