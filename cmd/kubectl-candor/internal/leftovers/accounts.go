package leftovers

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/stock"
)

type role int

const (
	machineRole role = iota
	clusterRole
	poolRole
)

// holder is an object by the name that its resources bear.
type holder struct {
	role role
	name string
}

// Accounts is what the management cluster's objects lay claim to.
type Accounts struct {
	// words has every ID, address and token that any object holds, in any field.
	words map[string]bool
	// untokened tells of each object whether it lacks a token, as under stock or after a restore.
	untokened map[holder]bool
}

// ReadAccounts reads every namespace, since any of them may use the project.
func ReadAccounts(ctx context.Context, reader client.Reader) (Accounts, error) {
	a := Accounts{words: map[string]bool{}, untokened: map[holder]bool{}}
	for kind, role := range map[schema.GroupVersionKind]role{
		infrav1.SchemeGroupVersion.WithKind("OpenStackMachineList"):              machineRole,
		infrav1alpha1.SchemeGroupVersion.WithKind("OpenStackServerList"):         machineRole,
		infrav1.SchemeGroupVersion.WithKind("OpenStackClusterList"):              clusterRole,
		infrav1alpha1.SchemeGroupVersion.WithKind("OpenStackFloatingIPPoolList"): poolRole,
	} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		if err := reader.List(ctx, list); err != nil {
			return a, fmt.Errorf("cannot tell what is accounted for without the objects of all namespaces: %w", err)
		}
		for i := range list.Items {
			if err := a.add(role, &list.Items[i]); err != nil {
				return a, err
			}
		}
	}
	return a, nil
}

func (a Accounts) add(role role, object *unstructured.Unstructured) error {
	key := holder{role, object.GetName()}
	if role == clusterRole {
		key.name = stock.ResourceName(object.GetNamespace(), stock.ClusterName(object))
	}
	a.untokened[key] = a.untokened[key] || object.GetAnnotations()[api.OwnerTokenAnnotation] == ""

	// A message may name what stands in the object's way.
	unstructured.RemoveNestedField(object.Object, "status", "conditions")
	encoded, err := object.MarshalJSON()
	for word := range strings.FieldsFuncSeq(string(encoded), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '.' }) {
		a.words[word] = true
	}
	return err
}

func (a Accounts) has(h holder) bool {
	_, exists := a.untokened[h]
	return exists
}

// claims reports whether an object holds the resource's ID or token, or would take it by name.
func (a Accounts) claims(o origin, id string) bool {
	if a.words[id] || a.words[o.token] {
		return true
	}
	for _, h := range o.holders {
		if untokened, exists := a.untokened[h]; exists && (o.byName || o.token == "" || untokened) {
			return true
		}
	}
	return false
}
