package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Template is a patched one, which knows from which variables its fields were filled in.
type Template struct {
	*unstructured.Unstructured
	writes []write
}

// Variable is one of the class's. Path is where the Cluster sets it, or would.
type Variable struct{ Name, Path string }

// write is one step of a patch.
type write struct {
	path      []string
	variables []Variable
}

func steps(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune("./[]", r) })
}

// VariablesAt returns those behind the last write at, above or below a path such as spec.template.spec.ports[0].
func (t *Template) VariablesAt(path string) []Variable {
	wanted := steps(path)
	for _, w := range slices.Backward(t.writes) {
		shared := min(len(wanted), len(w.path))
		// "-" appends to a list.
		if slices.EqualFunc(w.path[:shared], wanted[:shared], func(a, b string) bool { return a == b || a == "-" }) {
			return w.variables
		}
	}
	return nil
}

// variablePaths tells for each of the class's variables where a group's value comes from.
func variablePaths(in Input, overrides []clusterv1.ClusterVariable, group string) map[string]string {
	paths := map[string]string{}
	for _, definition := range in.Class.Spec.Variables {
		paths[definition.Name] = "spec.topology.variables"
	}
	for i, variable := range in.Cluster.Spec.Topology.Variables {
		paths[variable.Name] = fmt.Sprintf("spec.topology.variables[%d]", i)
	}
	for i, variable := range overrides {
		paths[variable.Name] = fmt.Sprintf("spec.topology.%s.variables.overrides[%d]", group, i)
	}
	return paths
}

// topLevelField finds .name and $.name in a Go template, and not the rest of .name.more.
var topLevelField = regexp.MustCompile(`(?:^|[^\w)])\.(\w+)`)

func (t target) writeOf(step clusterv1.JSONPatch) write {
	from, w := ptr.Deref(step.ValueFrom, clusterv1.JSONPatchValue{}), write{path: steps(step.Path)}
	for _, match := range topLevelField.FindAllStringSubmatch("."+from.Variable+" "+from.Template, -1) {
		if variable := (Variable{match[1], t.paths[match[1]]}); variable.Path != "" && !slices.Contains(w.variables, variable) {
			w.variables = append(w.variables, variable)
		}
	}
	return w
}
