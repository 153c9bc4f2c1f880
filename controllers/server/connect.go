package server

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// connect leads to the object's home. Until something is known to be there, the user may still correct the project.
func (p *pass) connect(ctx context.Context) access.Grant {
	own, current := p.server.Spec.IdentityRef, p.currentIdentity()
	home := access.HomeOf(p.server)
	request := access.Request{
		Key: p.key, Identities: []infrav1.OpenStackIdentityReference{current, own},
		Urgent: !p.server.Status.Ready || !p.server.DeletionTimestamp.IsZero(),
	}
	if p.instanceID() == "" && len(p.recordedPorts()) == 0 && !p.inDoubt() {
		grant := p.Connector.Connect(ctx, request)
		if grant.Connection == nil || home == (access.Home{}) || home == access.At(grant.Connection) {
			return grant
		}
		moved, why := p.moveHome(ctx, grant.Connection)
		if moved {
			return grant
		}
		grant.Release()
		if why != nil {
			return access.Grant{Cause: why}
		}
	}
	if request.Home = home; home == (access.Home{}) {
		// Stock made it, and only ever with the server's own identity.
		request.Identities = []infrav1.OpenStackIdentityReference{own, current}
	}
	return p.Connector.Connect(ctx, request)
}

// currentIdentity is the owner's, since the server's own cannot be changed when a Secret is retired.
func (p *pass) currentIdentity() infrav1.OpenStackIdentityReference {
	switch {
	case p.machine != nil && p.machine.Spec.IdentityRef != nil:
		return *p.machine.Spec.IdentityRef
	case p.openStackCluster != nil && (p.machine != nil || kube.OwnerName(p.server, "OpenStackCluster") != ""):
		return p.openStackCluster.Spec.IdentityRef
	default:
		return p.server.Spec.IdentityRef
	}
}

// moveHome takes other credentials for a correction if they see the server's network, and else for a mistake.
// A port made just before a crash is on no record, so the move names what might stay behind.
func (p *pass) moveHome(ctx context.Context, to *cloud.Connection) (moved bool, why *cause.Cause) {
	ports, problems := resolve.Resolver{Cloud: to}.Ports(ctx, p.key.Name, p.clusterName(), &p.server.Spec)
	if i := slices.IndexFunc(problems, (*cause.Cause).Blind); i >= 0 {
		return false, problems[i]
	}
	if len(ports) == 0 {
		return false, nil
	}
	if seen, err := to.Networks(ctx, networks.ListOpts{ID: ports[0].NetworkID}); len(seen) == 0 {
		return false, cause.Of(err)
	}
	from := access.HomeOf(p.server)
	why = p.annotate(ctx, func(set func(key, value string)) {
		set(api.ProjectAnnotation, to.ProjectID)
		set(api.RegionAnnotation, to.Region)
	})
	if why == nil {
		p.Events.Warn(p.eventTarget(), api.LeftBehindEvent, "The credentials now lead to project %s in region %q. Left in project %s in region %q, if they were made: %s.",
			to.ProjectID, to.Region, from.Project, from.Region, p.resourceNames())
	}
	return why == nil, why
}
