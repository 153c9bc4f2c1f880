package preflight

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/internal/topology"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
)

type fields = map[string]any

// decodeCore reads an object of Cluster API in either version.
func decodeCore(object *manifest.Object, hub conversion.Hub, older conversion.Convertible) error {
	if object.APIVersion != clusterv1beta1.GroupVersion.String() {
		return object.Decode(hub)
	}
	return cmp.Or(object.Decode(older), older.ConvertTo(hub))
}

// applyClasses adds the objects that Cluster API would make for each Cluster with a topology, unless they are there.
func (c *checker) applyClasses(ctx context.Context) {
	for _, object := range c.objects.files.Objects {
		if object.Kind != clusterKind || !isCAPI(object) {
			continue
		}
		cluster := &clusterv1.Cluster{}
		if err := decodeCore(object, cluster, &clusterv1beta1.Cluster{}); err != nil {
			c.addInvalid(err)
			continue
		}
		cluster.Namespace = object.Namespace
		if ref := cluster.Spec.InfrastructureRef; !cluster.Spec.Topology.IsDefined() || c.objects.files.Get(ref.Kind, cluster.Namespace, ref.Name) != nil {
			continue
		}
		c.hasClasses = true
		var why *cause.Cause
		if err := c.applyClass(ctx, object, cluster); errors.As(err, &why) {
			c.add(why, sourceOf(object).at("topology"))
		} else {
			c.addInvalid(err)
		}
	}
}

func (c *checker) applyClass(ctx context.Context, file *manifest.Object, cluster *clusterv1.Cluster) error {
	key, class := cluster.GetClassKey(), &clusterv1.ClusterClass{}
	if object := c.objects.files.Get(classKind, key.Namespace, key.Name); object != nil {
		if err := decodeCore(object, class, &clusterv1beta1.ClusterClass{}); err != nil {
			return err
		}
	} else if why := c.objects.find(ctx, key.Namespace, key.Name, class, ObjectNotFoundReason); why != nil {
		return why
	}
	for _, patch := range class.Spec.Patches {
		if patch.External != nil && patch.External.GeneratePatchesExtension != "" {
			// Whatever the other patches make, this one may replace.
			return cause.New(NotCheckedReason, "ClusterClass %q has the external patch %q, which only its Runtime Extension can apply. "+
				"Once the Cluster exists, check it by name", key.Name, patch.Name)
		}
	}
	if class.Spec.Infrastructure.TemplateRef.Kind != infraClusterKind+"Template" {
		return nil
	}

	running := c.running(ctx, cluster.Namespace, cluster.Name)
	result, err := topology.Apply(topology.Input{
		Cluster: cluster, Class: class, Names: running.namesOf,
		Template: func(ref clusterv1.ClusterClassTemplateReference) (*unstructured.Unstructured, error) {
			template := emptyObject(ref.APIVersion, ref.Kind)
			if why := c.objects.find(ctx, key.Namespace, ref.Name, template, ObjectNotFoundReason); why != nil {
				return nil, why
			}
			return template, nil
		},
	})
	if why := (*cause.Cause)(nil); errors.As(err, &why) {
		return why
	} else if err != nil {
		return cause.New(InvalidManifestReason, "ClusterClass %q cannot be applied: %v", key.Name, err)
	}
	c.noteLostDeployments(cluster, running, sourceOf(file).at("workers topology"))
	made := classObjects{objects: c.objects, file: file, cluster: cluster, classNamespace: key.Namespace}
	return made.add(result, cmp.Or(running.infrastructure, cluster.Name))
}

// classObjects writes a topology out as ordinary objects.
type classObjects struct {
	objects
	file           *manifest.Object
	cluster        *clusterv1.Cluster
	classNamespace string
	err            error
}

func (o *classObjects) add(result topology.Result, infraName string) error {
	version := o.cluster.Spec.Topology.Version
	refs := fields{"infrastructureRef": o.instantiate(result.Infrastructure, infraName, nil)}
	if plane := result.ControlPlane; plane.MachineTemplate != nil && plane.ConfigTemplate != nil {
		refs["controlPlaneRef"] = o.instantiate(plane.ConfigTemplate, plane.Owner, fields{
			"replicas": plane.Replicas, "version": version,
			"machineTemplate": fields{
				"metadata": fields{"annotations": plane.Annotations},
				"spec":     fields{"infrastructureRef": o.clone(plane.MachineTemplate, plane.Machine)},
			},
		})
	}
	for i, md := range result.Deployments {
		o.put(clusterv1.GroupVersion.String(), deploymentKind, md.Owner, nil, o.file, fmt.Sprintf("spec.topology.workers.machineDeployments[%d]", i), fields{
			"clusterName": o.cluster.Name, "replicas": md.Replicas, "rollout": fields{"strategy": fields{"rollingUpdate": fields{"maxSurge": md.MaxSurge}}},
			"template": fields{"metadata": fields{"annotations": md.Annotations}, "spec": fields{
				"version": version, "failureDomain": md.FailureDomain,
				"infrastructureRef": o.clone(md.MachineTemplate, md.Machine), "bootstrap": fields{"configRef": o.clone(md.ConfigTemplate, md.Config)},
			}},
		})
	}
	o.put(o.file.APIVersion, clusterKind, o.cluster.Name, o.cluster.Annotations, o.file, "", refs)
	return o.err
}

func (o *classObjects) origin(template *topology.Template) *manifest.Object {
	return o.files.Get(template.GetKind(), o.classNamespace, template.GetName())
}

func (o *classObjects) clone(template *topology.Template, name string) reference {
	if template == nil {
		return reference{}
	}
	o.derived[identity{template.GetKind(), o.cluster.Namespace, name}] = &derivation{template, o.file}
	return o.put(template.GetAPIVersion(), template.GetKind(), name, template.GetAnnotations(), o.origin(template), "", template.Object["spec"])
}

// instantiate makes the object that a template describes. A control plane stands where its replicas do.
func (o *classObjects) instantiate(template *topology.Template, name string, controlPlane fields) reference {
	spec, _, _ := unstructured.NestedMap(template.Object, "spec", "template", "spec")
	annotations, _, _ := unstructured.NestedStringMap(template.Object, "spec", "template", "metadata", "annotations")
	from, path := o.origin(template), ""
	if controlPlane != nil {
		for field, value := range spec {
			if _, decided := controlPlane[field]; !decided {
				controlPlane[field] = value
			}
		}
		spec, from, path = controlPlane, o.file, "spec.topology.controlPlane"
	}
	kind := strings.TrimSuffix(template.GetKind(), "Template")
	o.derived[identity{kind, o.cluster.Namespace, name}] = &derivation{template, o.file}
	return o.put(template.GetAPIVersion(), kind, name, annotations, from, path, spec)
}

func (o *classObjects) put(apiVersion, kind, name string, annotations map[string]string, from *manifest.Object, path string, spec any) reference {
	encoded, err := json.Marshal(fields{"apiVersion": apiVersion, "kind": kind, "spec": spec, "metadata": fields{
		"namespace": o.cluster.Namespace, "name": name, "annotations": annotations,
		"labels": fields{clusterv1.ClusterNameLabel: o.cluster.Name, clusterv1.ClusterTopologyOwnedLabel: ""},
	}})
	if o.err = cmp.Or(o.err, err); o.err == nil {
		o.err = o.files.Derive(encoded, from, path)
	}
	return reference{Kind: kind, Name: name}
}
