package resolve

import (
	"cmp"
	"context"
	"fmt"

	orcv1alpha1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/filterconvert"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Image finds the image, and checks that it can be booted.
func (r Resolver) Image(ctx context.Context, param infrav1.ImageParam) (cloud.Image, *cause.Cause) {
	image, why := r.findImage(ctx, param)
	if why == nil && image.Status != "" && image.Status != "active" {
		why = cause.New(api.ImageNotActiveReason, "Image %s is not active: Glance says that it is %s", describeImage(param), cause.Clean(image.Status))
	}
	if why != nil {
		return cloud.Image{}, why
	}
	return image, nil
}

func (r Resolver) findImage(ctx context.Context, param infrav1.ImageParam) (cloud.Image, *cause.Cause) {
	id := ptr.Deref(param.ID, "")
	switch {
	case id != "":
	case param.Filter != nil:
		matches, err := r.Cloud.Images(ctx, filterconvert.ImageFilterToListOpts(param.Filter))
		return single(matches, err, api.ImageNotFoundReason, "image", describeImage(param), cause.Glance)
	case param.ImageRef != nil:
		var why *cause.Cause
		if id, why = r.ImageRef(ctx, param.ImageRef.Name); why != nil {
			return cloud.Image{}, why
		}
	}
	image, err := r.Cloud.Image(ctx, id)
	switch {
	case err != nil:
		// Stock needs no access to Glance for an ID, so neither do we. Nova checks it too.
		return cloud.Image{ID: id}, nil
	case image == nil:
		return cloud.Image{}, cause.New(api.ImageNotFoundReason, "Image %s matches no image in Glance", describeImage(param))
	default:
		return *image, nil
	}
}

func describeImage(param infrav1.ImageParam) string {
	switch {
	case param.ID != nil:
		return fmt.Sprintf("%q", *param.ID)
	case param.Filter != nil:
		return describeFilter(param.Filter, ptr.Deref(param.Filter.Name, ""))
	case param.ImageRef != nil:
		return fmt.Sprintf("%q (an ORC Image)", param.ImageRef.Name)
	default:
		return ""
	}
}

// ORCImageID judges the ORC Image with this name; image is nil if there is none.
func ORCImageID(name string, image *orcv1alpha1.Image) (string, *cause.Cause) {
	if image == nil {
		return "", cause.New(api.ImageNotFoundReason, "ORC Image %q does not exist", name)
	}
	if orcv1alpha1.IsAvailable(image) && image.Status.ID != nil {
		return *image.Status.ID, nil
	}
	var words string
	if progress := meta.FindStatusCondition(image.Status.Conditions, orcv1alpha1.ConditionProgressing); progress != nil {
		words = cause.Clean(progress.Message)
	}
	if orcv1alpha1.GetTerminalError(image) != nil {
		return "", cause.New(api.ImageImportFailedReason, "ORC Image %q failed: %s", name, words)
	}
	return "", cause.New(api.WaitingForImageReason, "Waiting for ORC Image %q: %s", name, cmp.Or(words, "ORC has not reported on it yet"))
}

// Fit applies Nova's and Cinder's rules for an image's minimum sizes, as far as the sizes are known.
func Fit(image cloud.Image, flavor cloud.Flavor, spec *infrav1alpha1.OpenStackServerSpec) *cause.Cause {
	misfit := func(what string, has, needs int, unit string) *cause.Cause {
		return cause.New(api.ImageDoesNotFitReason, "Image %s does not fit %s, which has %d %s: it needs %d", describeImage(spec.Image), what, has, unit, needs)
	}
	named := fmt.Sprintf("flavor %q", flavor.Name)
	switch {
	case flavor.RAM > 0 && flavor.RAM < image.MinRAM:
		return misfit(named, flavor.RAM, image.MinRAM, "MiB of memory")
	case bootsFromVolume(spec) && spec.RootVolume.SizeGiB < image.MinDisk:
		return misfit("the root volume", spec.RootVolume.SizeGiB, image.MinDisk, "GiB")
	case !bootsFromVolume(spec) && flavor.Disk > 0 && flavor.Disk < image.MinDisk:
		return misfit(named, flavor.Disk, image.MinDisk, "GiB of disk")
	default:
		return nil
	}
}
