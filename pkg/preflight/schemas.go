package preflight

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/view"
)

// This file reports what is misspelt, mistyped or of an old version, and leaves every object in a form that decodes.

// types has the kinds that are read in full.
var types = map[string]reflect.Type{
	infraClusterKind:           reflect.TypeFor[infrav1.OpenStackCluster](),
	machineKind:                reflect.TypeFor[infrav1.OpenStackMachine](),
	machineTemplateKind:        reflect.TypeFor[infrav1.OpenStackMachineTemplate](),
	serverKind:                 reflect.TypeFor[infrav1alpha1.OpenStackServer](),
	poolKind:                   reflect.TypeFor[infrav1alpha1.OpenStackFloatingIPPool](),
	"OpenStackClusterIdentity": reflect.TypeFor[infrav1alpha1.OpenStackClusterIdentity](),
	secretKind:                 reflect.TypeFor[corev1.Secret](),
}

// formerNames are those of v1alpha7, from the mapping that had each, for which no field of the same name is near.
var formerNames = map[string]string{
	"nodeCidr": "managedSubnets[].cidr", "externalNetworkId": "externalNetwork.id", "subnet": "subnets",
	"imageUUID": "image.id", "serverGroupID": "serverGroup.id", "diskSize": "sizeGiB", "volumeType": "type",
}

// schemas has, by kind, that of v1beta1 or of the kind's only version, and then that of v1beta2.
var schemas = sync.OnceValue(func() map[string][2]*manifest.Schema {
	all := map[string][2]*manifest.Schema{}
	for kind, t := range types {
		older, newer := manifest.SchemaOf(t), manifest.SchemaOf(t)
		noteFormerNames(older)
		noteFormerNames(newer)
		applyMoves(kind, older, newer)
		all[kind] = [2]*manifest.Schema{older, newer}
	}
	return all
})

func noteFormerNames(s *manifest.Schema) {
	for name, path := range formerNames {
		if s.Fields[name] == nil && s.At(path) != nil {
			s.Moved[name] = manifest.Moved{Path: path}
		}
	}
	for _, inner := range s.Fields {
		noteFormerNames(cmp.Or(inner.Items, inner))
	}
}

// applyMoves turns a copy of v1beta1's schema into v1beta2's, and tells each of the other's names.
func applyMoves(kind string, older, newer *manifest.Schema) {
	moves := view.Moves(kind)
	for _, move := range moves {
		delete(newer.At(move.In).Fields, move.Old)
	}
	for _, move := range moves {
		was, is := older.At(move.In), newer.At(move.In)
		is.Put(move.New, was.Fields[move.Old])
		is.Moved[move.Old] = manifest.Moved{Path: move.New, Negated: move.Negated}
		if kind == serverKind {
			// Its one version has either name, by the provider's release.
			was.Put(move.New, was.Fields[move.Old])
		} else if !strings.Contains(move.New, ".") {
			was.Moved[move.New] = manifest.Moved{Path: move.Old, Negated: move.Negated}
		}
	}
	if kind == infraClusterKind {
		newer.Put("spec.primarySubnet", manifest.SchemaOf(reflect.TypeFor[infrav1.SubnetParam]()))
	}
	// Nobody writes a status by hand, and upstream adds to it.
	older.Fields["status"], newer.Fields["status"] = &manifest.Schema{}, &manifest.Schema{}
}

// ownerSchema has the few fields that are read of Cluster API's kinds.
var ownerSchema = sync.OnceValue(func() *manifest.Schema { return manifest.SchemaOf(reflect.TypeFor[owner]()) })

// checkSchemas replaces each object that will be decoded with one that is sound, and has the fields of v1beta1.
func (c *checker) checkSchemas() {
	for _, object := range c.objects.files.Objects {
		version, _ := schema.ParseGroupVersion(object.APIVersion) // A malformed one is no served one.
		known, inFull := schemas()[object.Kind]
		switch {
		case object.Kind == secretKind && version.Group == "":
			c.checkVersion(object, corev1.SchemeGroupVersion)
			c.conform(object, known[0], false)
		case inFull && object.Kind != secretKind:
			c.checkVersion(object, view.Versions(object.Kind)...)
			if version == view.V1beta2 {
				c.noteProvider(object)
				known[0] = known[1]
			}
			c.conform(object, known[0], false)
		case isCAPI(object):
			if version.Group == clusterv1.GroupVersion.Group || strings.HasPrefix(object.Kind, "Kubeadm") {
				c.checkVersion(object, schema.GroupVersion{Group: version.Group, Version: "v1beta2"}, schema.GroupVersion{Group: version.Group, Version: "v1beta1"})
			}
			if makesMachines(object) || object.Kind == clusterKind {
				c.conform(object, ownerSchema(), true)
			}
		}
	}
}

// checkVersion takes the served versions, the newest first.
func (c *checker) checkVersion(object *manifest.Object, served ...schema.GroupVersion) {
	if !slices.ContainsFunc(served, func(version schema.GroupVersion) bool { return version.String() == object.APIVersion }) {
		why := cause.New(InvalidManifestReason, "%s is not served as %s", object.Kind, object.APIVersion)
		c.addWithMend(why, "Write apiVersion: "+served[len(served)-1].String()+".", sourceOf(object).at("apiVersion"))
	}
}

// noteProvider is a problem where the cluster that is being changed shows that its provider is an older one.
func (c *checker) noteProvider(object *manifest.Object) {
	const who = "CAPO v0.15 and later serve v1beta2. Candor and CAPO v0.14 serve only v1beta1"
	switch at := sourceOf(object).at("apiVersion"); {
	case object.File == "" || c.servedVersion == view.V1beta2.String():
	case c.servedVersion == view.V1beta1.String():
		c.addWithMend(cause.New(InvalidManifestReason, "The management cluster does not serve this version. "+who), "Write it in v1beta1.", at)
	default:
		c.addAs(Note, cause.New(NotCheckedReason, who), at)
	}
}

func (c *checker) conform(object *manifest.Object, wanted *manifest.Schema, open bool) {
	content := &unstructured.Unstructured{}
	if err := object.Decode(&content.Object); err != nil {
		c.addInvalid(err)
		return
	}
	// A newer CAPO may have stored fields that are not known here.
	for _, fault := range manifest.Conform(content.Object, wanted, open || object.File == "") {
		why := cause.New(InvalidManifestReason, "%s has no field %s", object.Kind, fault.Path)
		if fault.Wants != "" {
			why = cause.New(InvalidManifestReason, "%s must be %s, not %s", fault.Path, fault.Wants, fault.Found)
		}
		c.addWithMend(why, fault.Mend, c.objects.sourceOfFile(object).path(fault.Path))
	}
	view.Convert(content)
	c.objects.files.Put(object.With(content.Object))
}

// addInvalid reports an object that does not decode. The error names its place.
func (c *checker) addInvalid(err error) {
	if err != nil {
		c.add(cause.New(InvalidManifestReason, "%v", err))
	}
}
