package view

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

// ServerKind has only the version v1alpha1, and upstream plans to drop it.
const ServerKind = "OpenStackServer"

// primarySubnetKey is an annotation that only a converted object has, in memory.
const primarySubnetKey = "view.capo-candor.github.io/primary-subnet"

type mapping = map[string]any

// Convert gives an object of v1beta2 the fields of v1beta1, in place, and leaves any other as it is.
// Its apiVersion stays, and so tells which names its user knows.
func Convert(object *unstructured.Unstructured) {
	if object.GetAPIVersion() != V1beta2.String() && object.GetKind() != ServerKind {
		return
	}
	for _, move := range moves[object.GetKind()] {
		for _, holder := range mappingsAt(object.Object, move.In) {
			move.undo(holder)
		}
	}
	keepPrimarySubnet(object)
	for _, status := range mappingsAt(object.Object, "status") {
		if provisioned, _, _ := unstructured.NestedBool(status, "initialization", "provisioned"); provisioned {
			status["ready"] = true
		}
		if _, isList := status["failureDomains"].([]any); isList {
			status["failureDomains"] = byName(mappingsAt(status, "failureDomains[]"))
		}
	}
}

func mappingsAt(root mapping, path string) []mapping {
	found := []mapping{root}
	for step := range strings.SplitSeq(path, ".") {
		name, isList := strings.CutSuffix(step, "[]")
		var next []mapping
		for _, holder := range found {
			values := []any{holder[name]}
			if isList {
				values, _ = holder[name].([]any)
			}
			for _, value := range values {
				if inner, ok := value.(mapping); ok {
					next = append(next, inner)
				}
			}
		}
		found = next
	}
	return found
}

func (m Move) undo(holder mapping) {
	value := take(holder, m.New)
	if flag, ok := value.(bool); ok && m.Negated {
		value = !flag
	}
	if value != nil {
		holder[m.Old] = value
	}
}

// take removes a value, and the mappings above it that are then empty.
func take(holder mapping, path string) any {
	name, rest, goesOn := strings.Cut(path, ".")
	value := holder[name]
	if !goesOn {
		delete(holder, name)
		return value
	}
	inner, ok := value.(mapping)
	if !ok {
		return nil
	}
	value = take(inner, rest)
	if len(inner) == 0 {
		delete(holder, name)
	}
	return value
}

func byName(items []mapping) mapping {
	named := mapping{}
	for _, item := range items {
		if name, ok := take(item, "name").(string); ok {
			named[name] = item
		}
	}
	return named
}

func keepPrimarySubnet(object *unstructured.Unstructured) {
	if subnet := take(object.Object, "spec.primarySubnet"); subnet != nil {
		encoded, _ := json.Marshal(subnet) // It was decoded from JSON.
		_ = unstructured.SetNestedField(object.Object, string(encoded), "metadata", "annotations", primarySubnetKey)
	}
}

// PrimarySubnet returns the field of that name, which only v1beta2 has, or nil.
func PrimarySubnet(cluster *infrav1.OpenStackCluster) (subnet *infrav1.SubnetParam) {
	_ = json.Unmarshal([]byte(cluster.Annotations[primarySubnetKey]), &subnet) // Most clusters have none.
	return subnet
}
