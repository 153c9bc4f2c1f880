package leftovers

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/kube"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/view"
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
func ReadAccounts(ctx context.Context, reader client.Reader, progress func(step string)) (Accounts, error) {
	a, count := Accounts{words: map[string]bool{}, untokened: map[holder]bool{}}, 0
	for kind, role := range map[string]role{
		"OpenStackMachine": machineRole, view.ServerKind: machineRole, "OpenStackCluster": clusterRole, stock.PoolKind: poolRole,
	} {
		err := eachStoredPage(ctx, reader, kind, func(page []runtime.Object) (err error) {
			count += len(page)
			progress(fmt.Sprintf("Reading the management cluster: %d objects", count))
			for _, object := range page {
				err = cmp.Or(err, a.add(role, object.(*unstructured.Unstructured)))
			}
			return err
		})
		// A later CAPO may have no OpenStackServers.
		if err != nil && (kind != view.ServerKind || !apierrors.IsNotFound(err)) {
			return a, fmt.Errorf("cannot tell what is accounted for without the objects of all namespaces: %w", err)
		}
	}
	return a, nil
}

// eachStoredPage converts nothing, so that an ID in a field that is not known here counts too.
func eachStoredPage(ctx context.Context, reader client.Reader, kind string, visit func([]runtime.Object) error) (err error) {
	for _, version := range view.Versions(kind) {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(version.WithKind(kind + "List"))
		if _, err = kube.EachPage(ctx, reader, list, visit); !apierrors.IsNotFound(err) {
			break
		}
	}
	return err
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
