package preflight

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/view"
)

// This file compares CAPO's objects in the manifests with those that the management cluster has.

// storedVersionOf returns nil for an object that is new, or is itself the stored one.
func (c *checker) storedVersionOf(ctx context.Context, from source) *manifest.Object {
	// A ClusterClass makes a new template for each change.
	if from.file == nil || from.file.File == "" && from.derived == nil || from.derived != nil && from.kind != infraClusterKind {
		return nil
	}
	stored, err := c.objects.stored(ctx, from.file)
	if err != nil && !apierrors.IsNotFound(err) {
		c.skip("Whether the webhooks allow the manifests as a change to what runs. Only their management cluster can tell.")
	}
	return stored
}

// checkEdits names each field whose change the webhook would refuse.
func (c *checker) checkEdits(ctx context.Context) {
	for _, file := range c.objects.files.Objects {
		if !slices.Contains([]string{infraClusterKind, machineKind, machineTemplateKind, serverKind}, file.Kind) {
			continue
		}
		from := c.objects.sourceOfFile(file)
		stored := c.storedVersionOf(ctx, from)
		if stored == nil {
			continue
		}
		e := edit{kind: file.Kind}
		if err := errors.Join(stored.Decode(&e.before), file.Decode(&e.after)); err != nil {
			c.addInvalid(err)
			continue
		}
		inheritDefaults(e.after["spec"], e.before["spec"])
		refused, err := e.refusedFields(ctx, []string{"spec"})
		if err != nil {
			c.add(cause.New(NotCheckedReason, "Cannot tell whether the webhook allows the change: %v", err), from.at(""))
		}
		for _, path := range append(refused, e.changedRegion()...) {
			path = view.Path(from.apiVersion, from.kind, path)
			c.addWithMend(cause.New(ImmutableFieldReason, "%s of %s %q cannot be changed: the API server will refuse that", path, file.Kind, file.Name),
				immutableMends[file.Kind], from.path(path))
		}
	}
}

var immutableMends = map[string]string{
	infraClusterKind:    "Keep its present value. Another takes a new cluster.",
	machineTemplateKind: "Give the template a new name, and have its MachineDeployment or control plane refer to that.",
	machineKind:         "Replace the Machine.",
	serverKind:          "Replace the OpenStackServer.",
}

// defaults are what the API server fills in. nil stands for any value that a controller does.
var defaults = fields{"enabled": true, "from": "Name", "type": "Secret", "controlPlaneEndpoint": nil, "providerID": nil}

// inheritDefaults gives a value from a file what the stored one has without anybody having written it.
func inheritDefaults(written, stored any) {
	switch written := written.(type) {
	case []any:
		items, _ := stored.([]any)
		for i := range min(len(written), len(items)) {
			inheritDefaults(written[i], items[i])
		}
	case fields:
		storedFields, _ := stored.(fields)
		for name, value := range storedFields {
			if filled, isFilled := defaults[name]; written[name] == nil && isFilled && (filled == nil || filled == value) {
				written[name] = value
			}
			inheritDefaults(written[name], value)
		}
	}
}

// edit is an object before and after, with the fields of v1beta1.
type edit struct {
	kind          string
	before, after fields
}

func valueAt(object fields, path []string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

// refusedFields tries the change under a path by itself, since the webhook names no field, and then each of its parts.
func (e edit) refusedFields(ctx context.Context, path []string) (refused []string, err error) {
	was, is := valueAt(e.before, path), valueAt(e.after, path)
	if equality.Semantic.DeepEqual(was, is) {
		return nil, nil
	}
	tried := runtime.DeepCopyJSON(e.before)
	if err := unstructured.SetNestedField(tried, is, path...); err != nil {
		return nil, err
	}
	if allowed, err := admits(ctx, e.kind, e.before, tried["spec"]); allowed || err != nil {
		return nil, err
	}

	wasFields, _ := was.(fields)
	isFields, _ := is.(fields)
	if wasFields != nil && isFields != nil {
		for _, name := range sets.List(sets.KeySet(wasFields).Union(sets.KeySet(isFields))) {
			parts, err := e.refusedFields(ctx, append(slices.Clone(path), name))
			if err != nil {
				return nil, err
			}
			refused = append(refused, parts...)
		}
	}
	if len(refused) == 0 {
		refused = []string{strings.Join(path, ".")}
	}
	return refused, nil
}

// changedRegion is a rule of the CRDs, which the webhook leaves to them.
func (e edit) changedRegion() []string {
	path := []string{"spec", "identityRef", "region"}
	if valueAt(e.before, path[:2]) == nil || valueAt(e.after, path[:2]) == nil || valueAt(e.before, path) == valueAt(e.after, path) {
		return nil
	}
	return []string{strings.Join(path, ".")}
}
