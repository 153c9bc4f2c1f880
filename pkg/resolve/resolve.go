package resolve

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Resolver looks up what a server's spec names. It only reads.
type Resolver struct {
	Cloud *cloud.Connection
	// ImageRef returns the Glance ID of the ORC Image with this name.
	ImageRef func(ctx context.Context, name string) (string, *cause.Cause)
	// StopAtOutage ends Server early if Glance or Nova cannot be asked: each further look-up might take minutes to fail.
	StopAtOutage bool
}

// Server resolves a whole spec, and lists every problem. The result is complete only if there is none.
func (r Resolver) Server(ctx context.Context, name, clusterName string, spec *infrav1alpha1.OpenStackServerSpec) (*infrav1alpha1.ResolvedServerSpec, []*cause.Cause) {
	resolved := &infrav1alpha1.ResolvedServerSpec{}
	if problems := Validate(spec); len(problems) > 0 {
		return resolved, problems
	}
	image, imageProblem := r.Image(ctx, spec.Image)
	if r.StopAtOutage && imageProblem.Inconclusive() {
		return resolved, []*cause.Cause{imageProblem}
	}
	flavor, flavorProblem := r.Flavor(ctx, spec)
	if r.StopAtOutage && flavorProblem.Inconclusive() {
		return resolved, []*cause.Cause{cause.FirstProblem(imageProblem, flavorProblem)}
	}
	groupID, groupProblem := r.ServerGroup(ctx, spec.ServerGroup)
	ports, portProblems := r.Ports(ctx, name, clusterName, spec)
	resolved.ImageID, resolved.FlavorID, resolved.ServerGroupID, resolved.Ports = image.ID, flavor.ID, groupID, ports

	problems := append([]*cause.Cause{imageProblem, flavorProblem, Fit(image, flavor, spec), groupProblem}, portProblems...)
	return resolved, slices.DeleteFunc(problems, func(c *cause.Cause) bool { return c == nil })
}

// Flavor knows only the ID of a flavor that is named by ID: Nova accepts some that it does not list.
func (r Resolver) Flavor(ctx context.Context, spec *infrav1alpha1.OpenStackServerSpec) (cloud.Flavor, *cause.Cause) {
	if spec.FlavorID != nil {
		return cloud.Flavor{ID: *spec.FlavorID}, nil
	}
	name := ptr.Deref(spec.Flavor, "")
	flavors, err := r.Cloud.Flavors(ctx)
	if err != nil {
		return cloud.Flavor{}, cause.Of(err)
	}
	if i := slices.IndexFunc(flavors, func(f cloud.Flavor) bool { return f.Name == name }); i >= 0 {
		return flavors[i], nil
	}
	return cloud.Flavor{}, cause.New(api.FlavorNotFoundReason, "Flavor %q matches no flavor in Nova", name)
}

// WholeFlavor is Flavor with the sizes of one that is named by ID.
func (r Resolver) WholeFlavor(ctx context.Context, name, id *string) (cloud.Flavor, *cause.Cause) {
	if id == nil {
		return r.Flavor(ctx, &infrav1alpha1.OpenStackServerSpec{Flavor: name})
	}
	flavor, err := r.Cloud.Flavor(ctx, *id)
	if err == nil && flavor == nil {
		return cloud.Flavor{}, cause.New(api.FlavorNotFoundReason, "Flavor %q matches no flavor in Nova", *id)
	}
	return ptr.Deref(flavor, cloud.Flavor{}), cause.Of(err)
}

// ServerGroup returns the group's ID, or "" for no group.
func (r Resolver) ServerGroup(ctx context.Context, param *infrav1.ServerGroupParam) (string, *cause.Cause) {
	switch {
	case param == nil:
		return "", nil
	case param.ID != nil:
		return *param.ID, nil
	}
	name := serverGroupName(param)
	groups, err := r.Cloud.ServerGroups(ctx)
	groups = slices.DeleteFunc(groups, func(g cloud.ServerGroup) bool { return g.Name != name })
	group, why := single(groups, err, api.ServerGroupNotFoundReason, "server group", fmt.Sprintf("%q", name), cause.Nova)
	return group.ID, why
}

func serverGroupName(param *infrav1.ServerGroupParam) string {
	switch {
	case param == nil:
		return ""
	case param.Filter != nil:
		return ptr.Deref(param.Filter.Name, "")
	default:
		return ptr.Deref(param.ID, "")
	}
}

// single returns the one match of a look-up, or says that there are none or several.
func single[T any](matches []T, err error, missing, kind, asked string, service cause.Service) (T, *cause.Cause) {
	var none T
	subject := strings.ToUpper(kind[:1]) + kind[1:] + " " + asked
	switch {
	case err != nil && cause.Of(err).Reason == api.LookupRejectedReason:
		return none, cause.New(api.LookupRejectedReason, "%s is not valid. %s says: %s", subject, service, cause.Words(err)).WithDetail("%s", cause.Of(err).Detail)
	case err != nil:
		return none, cause.Of(err)
	case len(matches) == 0:
		return none, cause.New(missing, "%s matches no %s in %s", subject, kind, service)
	case len(matches) == 1:
		return matches[0], nil
	case missing == api.ImageNotFoundReason:
		return none, cause.New(api.ImageAmbiguousReason, "%s matches %d images in %s", subject, len(matches), service)
	default:
		return none, cause.New(api.FilterAmbiguousReason, "%s matches %d %ss in %s", subject, len(matches), kind, service)
	}
}

// describeFilter words a filter as the user wrote it: just the name if that is all there is.
func describeFilter[T any](filter *T, name string) string {
	encoded, _ := yaml.Marshal(filter) // An API type always encodes.
	lines := strings.Split(strings.TrimSpace(string(encoded)), "\n")
	if name != "" && len(lines) == 1 {
		return fmt.Sprintf("%q", name)
	}
	fields := strings.NewReplacer(":, - ", ": ", ", - ", " and ").Replace(strings.Join(lines, ", "))
	return "with filter (" + strings.Trim(fields, "{}") + ")"
}

// Inputs names what the spec asks for, for the cloud's refusals that do not.
func Inputs(spec *infrav1alpha1.OpenStackServerSpec) cause.Inputs {
	flavor := ptr.Deref(spec.FlavorID, ptr.Deref(spec.Flavor, ""))
	return cause.Inputs{
		Image: describeImage(spec.Image), Flavor: flavor, Size: fmt.Sprintf("flavor %q", flavor),
		KeyPair: spec.SSHKeyName, Zone: ptr.Deref(spec.AvailabilityZone, ""), ServerGroup: serverGroupName(spec.ServerGroup),
	}
}
