package topology

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
)

// variables are JSON values by name, as patches see them.
type variables map[string]any

func clusterVariables(class clusterv1.ClusterClassSpec, given []clusterv1.ClusterVariable) (variables, error) {
	values := variables{}
	if err := values.set(class, given); err != nil {
		return nil, err
	}
	for _, definition := range class.Variables {
		value := withDefaults(values[definition.Name], &definition.Schema.OpenAPIV3Schema)
		if value != nil {
			values[definition.Name] = value
		} else if ptr.Deref(definition.Required, false) {
			return nil, fmt.Errorf("it requires the variable %q", definition.Name)
		}
	}
	return values, nil
}

// with returns the variables of one group. An override replaces a whole variable.
func (v variables) with(class clusterv1.ClusterClassSpec, overrides []clusterv1.ClusterVariable, builtins hooks.Builtins) (variables, error) {
	values := maps.Clone(v)
	encoded, err := json.Marshal(builtins)
	if err != nil {
		return nil, err
	}
	values[hooks.BuiltinsName] = decode(encoded)
	return values, values.set(class, overrides)
}

func (v variables) set(class clusterv1.ClusterClassSpec, given []clusterv1.ClusterVariable) error {
	discovers := slices.ContainsFunc(class.Patches, func(p clusterv1.ClusterClassPatch) bool {
		return p.External != nil && p.External.DiscoverVariablesExtension != ""
	})
	for _, variable := range given {
		if i := slices.IndexFunc(class.Variables, func(d clusterv1.ClusterClassVariable) bool { return d.Name == variable.Name }); i >= 0 {
			v[variable.Name] = withDefaults(decode(variable.Value.Raw), &class.Variables[i].Schema.OpenAPIV3Schema)
		} else if !discovers {
			return fmt.Errorf("it defines no variable %q", variable.Name)
		}
	}
	return nil
}

// decode takes JSON that has been parsed before.
func decode(encoded []byte) (value any) {
	_ = json.Unmarshal(encoded, &value)
	return value
}

// withDefaults fills a value in place, as an API server does a custom resource.
func withDefaults(value any, schema *clusterv1.JSONSchemaProps) any {
	if schema == nil {
		return value
	}
	if value == nil && schema.Default != nil {
		value = decode(schema.Default.Raw)
	}
	switch value := value.(type) {
	case []any:
		for i := range value {
			value[i] = withDefaults(value[i], schema.Items)
		}
	case map[string]any:
		for name := range value {
			if _, declared := schema.Properties[name]; !declared {
				value[name] = withDefaults(value[name], schema.AdditionalProperties)
			}
		}
		for name, property := range schema.Properties {
			if filled := withDefaults(value[name], &property); filled != nil {
				value[name] = filled
			}
		}
	}
	return value
}

// lookUp follows a path such as network.subnets[0].cidr.
func (v variables) lookUp(path string) (any, error) {
	var value any = map[string]any(v)
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if field, found := fields[step]; found {
			value = field
		} else if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			value = items[i]
		} else {
			return nil, fmt.Errorf("the variable %q is not set", path)
		}
	}
	return value, nil
}
