package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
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
)

// schemas has the kinds that are read in full, each with its one served version.
var schemas = map[string]struct {
	version schema.GroupVersion
	empty   client.Object
}{
	infraClusterKind:           {infrav1.SchemeGroupVersion, &infrav1.OpenStackCluster{}},
	machineKind:                {infrav1.SchemeGroupVersion, &infrav1.OpenStackMachine{}},
	machineTemplateKind:        {infrav1.SchemeGroupVersion, &infrav1.OpenStackMachineTemplate{}},
	serverKind:                 {infrav1alpha1.SchemeGroupVersion, &infrav1alpha1.OpenStackServer{}},
	poolKind:                   {infrav1alpha1.SchemeGroupVersion, &infrav1alpha1.OpenStackFloatingIPPool{}},
	"OpenStackClusterIdentity": {infrav1alpha1.SchemeGroupVersion, &infrav1alpha1.OpenStackClusterIdentity{}},
	"Secret":                   {corev1.SchemeGroupVersion, &corev1.Secret{}},
}

// checkSchemas reports misspelt fields. It fails on an object that cannot be read at all.
func (c *checker) checkSchemas() error {
	var errs []error
	for _, object := range c.objects.files.Objects {
		known, ok := schemas[object.Kind]
		if !ok {
			continue
		}
		if object.APIVersion != known.version.String() {
			errs = append(errs, fmt.Errorf("%s: %s is served as %s, not as %s", object.At("apiVersion"), object.Kind, known.version, object.APIVersion))
			continue
		}
		errs = append(errs, object.Decode(known.empty.DeepCopyObject()))
		if object.File == "" {
			continue // A newer CAPO may have stored fields that are not known here.
		}
		for _, field := range object.UnknownFields(known.empty.DeepCopyObject()) {
			c.add(cause.New(InvalidManifestReason, "%s has no field %s", object.Kind, field.Path), Place{field.Position, object.Kind, object.Name})
		}
	}
	return errors.Join(errs...)
}

// objects reads from the manifests and, for what they lack, from the management cluster.
type objects struct {
	files   *manifest.Set
	cluster func() (client.Reader, error)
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

// source names an object that findings can point into.
type source struct {
	kind, name string
	// file is nil for an object of the management cluster.
	file *manifest.Object
}

func sourceOf(file *manifest.Object) source { return source{file.Kind, file.Name, file} }

func (o objects) sourceOf(object client.Object) source {
	return source{kindOf(object), object.GetName(), o.files.Get(kindOf(object), object.GetNamespace(), object.GetName())}
}

// at points at the first of the space-separated fields that the object has.
func (s source) at(fields string) Place {
	place := Place{Kind: s.kind, Name: s.name}
	if s.file != nil {
		place.Position = s.file.At(strings.Fields(fields)...)
	}
	return place
}
