package preflight

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/view"
)

const (
	clusterKind         = "Cluster"
	classKind           = "ClusterClass"
	deploymentKind      = "MachineDeployment"
	infraClusterKind    = "OpenStackCluster"
	machineKind         = "OpenStackMachine"
	machineTemplateKind = "OpenStackMachineTemplate"
	serverKind          = "OpenStackServer"
	poolKind            = "OpenStackFloatingIPPool"
	secretKind          = "Secret"
)

// objects reads from the manifests and, for what they lack, from the management cluster.
type objects struct {
	files   *manifest.Set
	cluster func() (client.Reader, error)
	// derived has those of the files that a ClusterClass makes.
	derived map[identity]*derivation
}

func kindOf(object client.Object) string {
	return cmp.Or(object.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(object).Elem().Name())
}

func (o objects) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if file := o.files.Get(kindOf(object), key.Namespace, key.Name); file != nil {
		err := file.Decode(object)
		object.SetNamespace(key.Namespace)
		if secret, ok := object.(*corev1.Secret); ok {
			mergeStringData(secret)
		}
		return err
	}
	cluster, err := o.cluster()
	if err != nil {
		return fmt.Errorf("%s is not in the manifests, and %w", key.Name, err)
	}
	return cluster.Get(ctx, key, object)
}

func (o objects) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	cluster, err := o.cluster()
	if err != nil {
		return err
	}
	return cluster.List(ctx, list, options...)
}

func mergeStringData(secret *corev1.Secret) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for key, value := range secret.StringData {
		secret.Data[key] = []byte(value)
	}
}

// find gets an object, or returns a cause with the given reason if it does not exist.
func (o objects) find(ctx context.Context, namespace, name string, object client.Object, missingReason string) *cause.Cause {
	err := o.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
	if apierrors.IsNotFound(err) {
		return cause.New(missingReason, "%s %q is neither in the manifests nor in namespace %q", kindOf(object), name, namespace)
	}
	return cause.OfKubernetes("read the "+kindOf(object), err)
}

// namesakes tells which objects of a kind the manifests do have, as the mend for a name that they lack.
func (o objects) namesakes(kind, namespace string) string {
	var names []string
	for _, object := range o.files.Objects {
		if object.Kind == kind && object.Namespace == namespace && object.File != "" {
			names = append(names, object.Name)
		}
	}
	if len(names) == 0 {
		return "Add it to the manifests, or correct the name."
	}
	return fmt.Sprintf("Correct the name. The manifests have: %s.", listed(names))
}

// read gets an object at the first of the versions that the management cluster serves.
func (o objects) read(ctx context.Context, key client.ObjectKey, kind string, apiVersions ...string) (*unstructured.Unstructured, error) {
	reader, err := o.cluster()
	if err != nil {
		return nil, err
	}
	for _, apiVersion := range apiVersions {
		object := emptyObject(apiVersion, kind)
		if err = reader.Get(ctx, key, object); err == nil {
			return object, nil
		}
	}
	return nil, err
}

func versionsOf(kind string) (apiVersions []string) {
	for _, version := range view.Versions(kind) {
		apiVersions = append(apiVersions, version.String())
	}
	return apiVersions
}

// stored reads the management cluster's version of an object. One of CAPO's gets the fields of v1beta1.
func (o objects) stored(ctx context.Context, file *manifest.Object) (*manifest.Object, error) {
	apiVersions := []string{file.APIVersion}
	if types[file.Kind] != nil {
		apiVersions = versionsOf(file.Kind)
	}
	object, err := o.read(ctx, client.ObjectKey{Namespace: file.Namespace, Name: file.Name}, file.Kind, apiVersions...)
	if err != nil {
		return nil, err
	}
	view.Convert(object)
	stored := manifest.Object{APIVersion: object.GetAPIVersion(), Kind: file.Kind, Namespace: file.Namespace, Name: file.Name}
	return stored.With(object.Object), nil
}
