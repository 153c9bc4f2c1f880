package preflight

import (
	"context"

	orcv1alpha1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
)

// orcImage gives the Glance ID behind an imageRef, as far as it can be known yet.
func (c *checker) orcImage(ctx context.Context, p *project, namespace, name string) (string, *cause.Cause) {
	image := &orcv1alpha1.Image{}
	switch err := c.objects.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, image); {
	case apierrors.IsNotFound(err):
		return resolve.ORCImageID(name, nil)
	case err != nil:
		return "", cause.OfKubernetes("read the ORC Image", err)
	}
	switch imported := image.Spec.Import; {
	case len(image.Status.Conditions) > 0:
		return resolve.ORCImageID(name, image)
	case imported != nil && imported.ID != nil:
		return *imported.ID, nil
	case imported != nil && imported.Filter != nil && imported.Filter.Visibility == nil:
		filter := &infrav1.ImageFilter{Name: (*string)(imported.Filter.Name)}
		for _, tag := range imported.Filter.Tags {
			filter.Tags = append(filter.Tags, string(tag))
		}
		found, why := resolve.Resolver{Cloud: p.Connection}.Image(ctx, infrav1.ImageParam{Filter: filter})
		return found.ID, why
	default:
		return "", cause.New(api.WaitingForImageReason, "ORC has yet to import Image %q, so whether it loads and fits is not known", name)
	}
}

func (c *checker) checkBootstrap(ctx context.Context, g group) {
	if name := g.Bootstrap.DataSecretName; name != "" {
		secret := &corev1.Secret{}
		err := c.objects.Get(ctx, client.ObjectKey{Namespace: g.namespace, Name: name}, secret)
		why := cause.OfKubernetes("read the bootstrap Secret", err)
		if apierrors.IsNotFound(err) {
			why = cause.New(api.BootstrapDataNotFoundReason, "The bootstrap Secret %q does not exist", name)
		} else if err == nil {
			_, why = resolve.UserData(secret)
		}
		c.add(why, g.owner.at("dataSecretName userDataRef"))
		return
	}

	kubeadm, from := g.kubeadm, g.owner
	if ref := g.Bootstrap.ConfigRef; ref.Kind == "KubeadmConfig" || ref.Kind == "KubeadmConfigTemplate" {
		var config struct {
			Spec struct {
				kubeadmSpec
				Template struct {
					Spec kubeadmSpec `json:"spec"`
				} `json:"template"`
			} `json:"spec"`
		}
		if file := c.objects.files.Get(ref.Kind, g.namespace, ref.Name); file != nil {
			if err := file.Decode(&config); err != nil {
				c.addInvalid(err)
			}
			kubeadm.Files, from = append(config.Spec.Files, config.Spec.Template.Spec.Files...), sourceOf(file)
		}
	}
	// The bootstrap data holds every inline file and more, so it is too long if they are.
	var inline []byte
	for _, file := range kubeadm.Files {
		inline = append(inline, file.Content...)
	}
	_, why := resolve.UserData(&corev1.Secret{Data: map[string][]byte{"value": inline}})
	c.add(why, from.at("files"))
}

func (c *checker) checkPool(ctx context.Context, g group, spec *infrav1alpha1.OpenStackServerSpec) {
	ref := spec.FloatingIPPoolRef
	if ref == nil || ref.Kind != poolKind {
		return
	}
	pool := &infrav1alpha1.OpenStackFloatingIPPool{}
	why := c.objects.find(ctx, g.namespace, ref.Name, pool, api.WaitingForIPAMProviderReason)
	if most := pool.Spec.MaxIPs; why == nil && most != nil {
		if size := *most + len(pool.Spec.PreAllocatedFloatingIPs); size < g.replicas {
			why = cause.New(api.WaitingForIPAMProviderReason, "The pool %q can give at most %d of the %d addresses that the machines need", ref.Name, size, g.replicas)
		}
	}
	c.add(why, g.template.field("floatingIPPoolRef"))
}
