package resolve

import (
	"context"
	"slices"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Replacement returns why the cloud would refuse to build a spec in the place of a server, or nil if it finds no reason.
// It is asked before the old server is deleted, so it also looks up what a new machine leaves to Nova and Cinder.
func (r Resolver) Replacement(ctx context.Context, old *infrav1alpha1.OpenStackServer, clusterName string, spec *infrav1alpha1.OpenStackServerSpec) *cause.Cause {
	resolved, problems := r.Server(ctx, old.Name, clusterName, spec)
	if len(problems) > 0 {
		return cause.FirstProblem(problems...)
	}
	for _, why := range []*cause.Cause{r.keyPair(ctx, spec), r.volumeTypes(ctx, spec), r.room(ctx, old, resolved.FlavorID)} {
		// A policy against these look-ups is none against the server.
		if why != nil && why.Reason != api.OpenStackErrorReason {
			return why
		}
	}
	return nil
}

func (r Resolver) keyPair(ctx context.Context, spec *infrav1alpha1.OpenStackServerSpec) *cause.Cause {
	if spec.SSHKeyName == "" {
		return nil
	}
	err := r.Cloud.CheckKeyPair(ctx, spec.SSHKeyName)
	if cause.IsNotFound(err) {
		return cause.New(api.KeyPairNotFoundReason, "Nova has no keypair %q", spec.SSHKeyName)
	}
	return cause.Of(err)
}

func (r Resolver) volumeTypes(ctx context.Context, spec *infrav1alpha1.OpenStackServerSpec) *cause.Cause {
	for _, volume := range Volumes("", spec) {
		if volume.Type == "" {
			continue
		}
		types, err := r.Cloud.VolumeTypes(ctx)
		if err != nil {
			return cause.Of(err)
		}
		if !slices.ContainsFunc(types, func(t cloud.Named) bool { return t.Name == volume.Type || t.ID == volume.Type }) {
			return cause.New(api.VolumeTypeNotFoundReason, "Cinder has no volume type %q", volume.Type)
		}
	}
	return nil
}

// room checks that the flavor exists, and that the quota allows for what it takes beyond the old server's.
func (r Resolver) room(ctx context.Context, old *infrav1alpha1.OpenStackServer, flavorID string) *cause.Cause {
	wanted, err := r.Cloud.Flavor(ctx, flavorID)
	switch {
	case err != nil:
		return cause.Of(err)
	case wanted == nil:
		return cause.New(api.FlavorNotFoundReason, "Nova has no flavor with the ID %q", flavorID)
	}
	oldID, why := r.flavorOf(ctx, old)
	if oldID == "" || oldID == flavorID {
		return why
	}
	freed, err := r.Cloud.Flavor(ctx, oldID)
	if freed == nil {
		return cause.Of(err)
	}
	limits, err := r.Cloud.ComputeLimits(ctx)
	switch {
	case err != nil:
		return cause.Of(err)
	case limits.MaxTotalCores >= 0 && limits.TotalCoresUsed-freed.VCPUs+wanted.VCPUs > limits.MaxTotalCores:
		return cause.New(api.QuotaExceededReason, "Flavor %q needs more cores than the project's quota of %d leaves", wanted.Name, limits.MaxTotalCores)
	case limits.MaxTotalRAMSize >= 0 && limits.TotalRAMUsed-freed.RAM+wanted.RAM > limits.MaxTotalRAMSize:
		return cause.New(api.QuotaExceededReason, "Flavor %q needs more RAM than the project's quota of %d MiB leaves", wanted.Name, limits.MaxTotalRAMSize)
	}
	return nil
}

// flavorOf returns the ID of a server's flavor, or "" if Nova no longer has it. Status lacks it after a move.
func (r Resolver) flavorOf(ctx context.Context, server *infrav1alpha1.OpenStackServer) (string, *cause.Cause) {
	if resolved := server.Status.Resolved; resolved != nil && resolved.FlavorID != "" {
		return resolved.FlavorID, nil
	}
	flavor, why := r.Flavor(ctx, &server.Spec)
	if why.Inconclusive() {
		return "", why
	}
	return flavor.ID, nil
}
