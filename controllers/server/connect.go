package server

import (
	"cmp"
	"context"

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
	home := p.home
	request := access.Request{
		Key: p.key, Identities: []infrav1.OpenStackIdentityReference{current, own},
		Urgent: !p.server.Status.Ready || p.deleting(),
	}
	if p.id == "" && len(recordedPorts(p.server)) == 0 && len(p.creates.Volumes) == 0 && p.creates.MayLandFor(p.Clock.Now(), p.options.LateCreateWindow) <= 0 {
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

// seesNetwork returns a cause unless the connection shows the network of the server's first port.
func (p *pass) seesNetwork(ctx context.Context, through *cloud.Connection) *cause.Cause {
	ports, problems := resolve.Resolver{Cloud: through}.Ports(ctx, p.key.Name, p.clusterName(), &p.server.Spec)
	if len(ports) == 0 {
		return cmp.Or(cause.FirstProblem(problems...), cause.FirstProblem(resolve.Validate(&p.server.Spec)...))
	}
	seen, err := through.Networks(ctx, networks.ListOpts{ID: ports[0].NetworkID})
	if err == nil && len(seen) == 0 {
		return cause.New(api.NetworkNotFoundReason, "Network %q matches no network in Neutron", ports[0].NetworkID)
	}
	return cause.Of(err)
}

// checkHome returns a cause if stock may have made ports or volumes, and nothing shows that it was where the credentials lead.
func (p *pass) checkHome(ctx context.Context) *cause.Cause {
	if p.home != (access.Home{}) || p.madeNothing(p.server) {
		return nil
	}
	return p.seesNetwork(ctx, p.cloud)
}

// moveHome takes other credentials for a correction if they see the server's network, and else for a mistake.
// A port made just before a crash is on no record, so the move names what might stay behind.
func (p *pass) moveHome(ctx context.Context, to *cloud.Connection) (moved bool, outage *cause.Cause) {
	if why := p.seesNetwork(ctx, to); why.Inconclusive() {
		return false, why
	} else if why != nil {
		return false, nil
	}
	p.Events.Warn(ctx, p.eventTarget(), api.LeftBehindEvent, "The credentials now lead to project %s in region %q. Left in project %s in region %q, if they were made: %s.",
		to.ProjectID, to.Region, p.home.Project, p.home.Region, p.resourceNames())
	p.home = access.At(to)
	return true, nil
}
