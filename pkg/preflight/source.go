package preflight

import (
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/preflight/internal/topology"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/view"
)

// source names an object that findings can point into.
type source struct {
	identity
	apiVersion string
	// file is nil for an object of the management cluster.
	file *manifest.Object
	// spec is the path of the spec that is being checked.
	spec string
	// derived is nil unless a ClusterClass makes the object.
	derived *derivation
}

type identity struct{ kind, namespace, name string }

// derivation is how a ClusterClass makes an object.
type derivation struct {
	template *topology.Template
	// cluster is the Cluster as it was written, with its variables.
	cluster *manifest.Object
}

func specPath(kind string) string {
	if kind == machineTemplateKind {
		return "spec.template.spec"
	}
	return "spec"
}

func sourceOf(file *manifest.Object) source {
	return source{identity: identity{file.Kind, file.Namespace, file.Name}, apiVersion: file.APIVersion, file: file, spec: specPath(file.Kind)}
}

func (o objects) sourceOfFile(file *manifest.Object) source {
	s := sourceOf(file)
	s.derived = o.derived[s.identity]
	return s
}

func (o objects) sourceOf(object client.Object) source {
	kind := kindOf(object)
	if file := o.files.Get(kind, object.GetNamespace(), object.GetName()); file != nil {
		return o.sourceOfFile(file)
	}
	apiVersion := object.GetObjectKind().GroupVersionKind().GroupVersion().String()
	return source{identity: identity{kind, object.GetNamespace(), object.GetName()}, apiVersion: apiVersion, spec: specPath(kind)}
}

// within narrows a source to a spec inside its spec.
func (s source) within(path string) source {
	s.spec += "." + path
	return s
}

// at points at the first of the space-separated fields that the object has, at any depth.
// It is for Cluster API's kinds, whose paths differ between versions.
func (s source) at(fields string) Place {
	place := Place{Kind: s.kind, Namespace: s.namespace, Name: s.name}
	if s.derived != nil && s.kind == machineTemplateKind {
		// The copy's own name is a stand-in.
		place.Name = s.derived.template.GetName()
	}
	if s.file != nil {
		place.Position = s.file.At(strings.Fields(fields)...)
	}
	return place
}

// spelt gives the whole path of a field of the spec, named as in v1beta1, as the object's own version has it.
func (s source) spelt(field string) string { return view.Path(s.apiVersion, s.kind, s.spec+"."+field) }

// field points at a field of the spec, named as in v1beta1.
func (s source) field(name string) Place { return s.path(s.spelt(name)) }

// path points at a field, or at the variable from which a ClusterClass fills it in.
func (s source) path(path string) Place {
	if s.derived != nil {
		inTemplate := "spec.template." + strings.TrimPrefix(path, "spec.template.")
		if variables := s.derived.template.VariablesAt(inTemplate); len(variables) > 0 {
			return s.derived.placeOf(variables)
		}
	}
	place := s.at("")
	if place.Field = path; s.file != nil {
		place.Position = s.file.AtPath(path)
	}
	return place
}

func (d *derivation) placeOf(variables []topology.Variable) Place {
	var names []string
	for _, variable := range variables {
		names = append(names, variable.Name)
	}
	place := sourceOf(d.cluster).path(variables[0].Path)
	place.Variable = strings.Join(names, ", ")
	return place
}
