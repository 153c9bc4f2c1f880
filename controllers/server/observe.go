package server

import (
	"context"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
)

func (p *pass) target() fleet.Target {
	return fleet.Target{Key: p.key, Connection: p.cloud, ID: p.instanceID(), Owner: p.token(), Deleting: !p.server.DeletionTimestamp.IsZero()}
}

// observe reports on a server whose ID is known. It needs no image or flavor, and creates nothing.
func (p *pass) observe(ctx context.Context) *cause.Cause {
	p.keepStockSafe()
	server, why := p.lookAtServer(ctx)
	if why != nil {
		return why
	}
	if why := p.takeOwnership(ctx, server); why != nil {
		return why
	}
	if twin := p.sweep(ctx, server); twin != nil {
		p.memory.instanceID = twin.ID
		return p.observe(ctx)
	}

	status := &p.server.Status
	status.InstanceID = ptr.To(p.instanceID())
	if server == nil {
		server = &cloud.Server{ID: p.instanceID(), Status: cloud.StateDeleted}
	}
	why = judge(server, p.hasBeenReady(), p.cloud.Now(cause.Nova), p.options.BuildOverdueAfter)
	if !why.Blind() {
		status.InstanceState = ptr.To(infrav1.InstanceState(server.Status))
	}
	if why != nil {
		return why.WithDetail("server %s", server.ID)
	}

	addresses := server.Addresses()
	why = p.checkPorts(ctx, addresses)
	if p.instanceReady = why == nil; why == nil {
		why = p.attachAddress(ctx, &addresses)
	}
	if !why.Blind() {
		status.Addresses = addresses
	}
	return why
}

func (p *pass) hasBeenReady() bool {
	return p.server.Status.Ready || p.machine != nil && kube.ProvidedID(p.machine) != ""
}

// lookAtServer returns nil only for a server that is provably gone.
func (p *pass) lookAtServer(ctx context.Context) (*cloud.Server, *cause.Cause) {
	server, err := p.fleet.Server(ctx, p.target())
	if server != nil && server.Status != cloud.StateDeleted {
		return server, p.checkClaim(ctx, server)
	}
	if err != nil || server != nil || access.HomeOf(p.server) != (access.Home{}) {
		return server, cause.Of(err)
	}
	atHome, err := p.provesHome(ctx)
	if err == nil && !atHome {
		return nil, cause.New(api.InstanceUnconfirmedReason, "Nova does not know the server in project %s, region %q, and nothing shows that it ever lived there",
			p.cloud.ProjectID, p.cloud.Region).WithDetail("server %s", p.instanceID())
	}
	return nil, cause.Of(err)
}

// provesHome looks for a sign that the connection leads to where a server of stock's lived.
func (p *pass) provesHome(ctx context.Context) (bool, error) {
	for _, id := range p.recordedPorts() {
		if port, err := p.cloud.Port(ctx, id); err != nil || port != nil {
			return port != nil && port.ProjectID == p.cloud.ProjectID, err
		}
	}
	if known, err := p.cloud.ServerHasHistory(ctx, p.instanceID()); known || err != nil {
		return known, err
	}
	if p.openStackCluster == nil || p.openStackCluster.Status.Network == nil || p.openStackCluster.Status.Network.ID == "" {
		return false, nil
	}
	id := p.openStackCluster.Status.Network.ID
	found, err := p.cloud.Networks(ctx, networks.ListOpts{ID: id})
	return slices.ContainsFunc(found, func(n cloud.Network) bool { return n.ID == id && n.ProjectID == p.cloud.ProjectID }), err
}

// judge says why a server in this state does not serve, or nil if it does.
func judge(server *cloud.Server, hasBeenReady bool, now time.Time, overdueAfter time.Duration) *cause.Cause {
	state := cause.Truncate(cause.Clean(server.Status), 64)
	switch server.Status {
	case cloud.StateActive:
		return nil
	case "MIGRATING", "PASSWORD", "VERIFY_RESIZE":
		// The guest runs, and a health check cannot tell one False from another.
		if hasBeenReady {
			return nil
		}
	case cloud.StateBuild:
		if left := overdueAfter - now.Sub(server.Created); left > 0 {
			return cause.New(api.InstanceBuildingReason, "Nova is building the server: it is in state BUILD").RetryIn(left + time.Second)
		}
		return cause.New(api.BuildOverdueReason, "The server is overdue: it has been in state BUILD for more than %s", overdueAfter)
	case cloud.StateError:
		return cause.OfFault(server.Fault.Message)
	case cloud.StateDeleted, cloud.StateSoftDeleted:
		return cause.New(api.InstanceDeletedReason, "%s: Nova says that it is %s", infrav1.ServerUnexpectedDeletedMessage, state)
	case "SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE":
		return cause.New(api.InstanceStoppedReason, "The server is in state %s", state)
	case "UNKNOWN", "":
		return cause.New(api.CloudUnavailableReason, "Nova gives the server's state as UNKNOWN: its host or cell does not report")
	}
	return cause.New(api.InstanceNotReadyReason, "The server is in state %s", state)
}
