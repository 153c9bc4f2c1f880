package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
)

func (p *pass) target() fleet.Target {
	return fleet.Target{
		Key: p.key, Connection: p.cloud, ID: p.id, Owner: p.token,
		Deleting: p.deleting(), Changing: !report.IsTrue(p.server, api.ReadyCondition),
	}
}

// observe reports on a server whose ID is known. It needs no image or flavor, and creates nothing.
func (p *pass) observe(ctx context.Context) *cause.Cause {
	verdict := func(server *cloud.Server) *cause.Cause {
		return judge(cmp.Or(server, &cloud.Server{Status: cloud.StateDeleted}), &p.server.Spec, p.served(), p.cloud.Now(cause.Nova), p.options.BuildOverdueAfter)
	}
	server, why := p.lookAtServer(ctx, false)
	if why == nil && server != nil && report.IsTrue(p.server, api.ReadyCondition) && verdict(server) != nil && !verdict(server).Inconclusive() {
		// The watcher's copy may be older than the verdict that it would lower.
		server, why = p.lookAtServer(ctx, true)
	} else if why == nil && p.mayRebuild(ctx, server) {
		// Nothing is deleted on the watcher's word.
		server, why = p.lookAtServer(ctx, true)
	}
	if why != nil {
		return why
	}
	if server != nil {
		// An object that was made again for an existing server takes over its token, which its ports and volumes bear too.
		p.token = cmp.Or(p.token, server.Stamp.Owner)
	}
	if why := p.takeOwnership(ctx); why != nil {
		return why
	}
	if observed := p.id; p.removeDuplicates(ctx, server) != observed {
		return p.observe(ctx)
	}

	if why = p.rebuild(ctx, server); why != nil {
		return why
	}
	status := &p.server.Status
	if why = verdict(server); !why.Inconclusive() {
		status.InstanceState = ptr.To(infrav1.InstanceState(cmp.Or(server, &cloud.Server{Status: cloud.StateDeleted}).Status))
	}
	if why != nil {
		return why.WithDetail("server %s", p.id)
	}
	addresses := server.Addresses()
	why = p.checkPorts(ctx, addresses)
	if p.instanceReady = why == nil; why == nil {
		why = p.attachAddress(ctx, &addresses)
	}
	if !why.Inconclusive() {
		status.Addresses, p.failed = addresses, failedBuild{}
	}
	return why
}

// removeDuplicates never affects readiness. It returns the ID of the server that stays.
func (p *pass) removeDuplicates(ctx context.Context, server *cloud.Server) string {
	sawDuplicate := p.fleet.SawDuplicate(p.key) && p.creates.Floor > 0
	if !sawDuplicate && len(p.creates.Unconfirmed) == 0 {
		return p.id
	}
	f := p.facts(server)
	why := cmp.Or(p.survey(ctx, f, sawDuplicate), f.portsUnknown, f.volumesUnknown)
	if why == nil {
		why = p.apply(ctx, planExisting(f))
	}
	if why != nil {
		ctrl.LoggerFrom(ctx).Info("Cannot remove duplicates yet", "message", why.EventText())
		p.Recheck(p.options.DuplicateCheckInterval)
	}
	return p.id
}

func (p *pass) served() bool {
	return p.server.Status.Ready || p.machine != nil && kube.ProvidedID(p.machine) != ""
}

// lookAtServer returns nil only for a server that is provably gone. Only such a server, or one that is ours, goes into status.
func (p *pass) lookAtServer(ctx context.Context, fresh bool) (server *cloud.Server, why *cause.Cause) {
	server, err := p.fleet.Server(ctx, p.target())
	if fresh && server != nil {
		server, err = p.cloud.Server(ctx, p.id)
	}
	switch {
	case err != nil:
		return nil, cause.Of(err)
	case server != nil && server.Status != cloud.StateDeleted:
		why = p.checkClaim(ctx, server)
	case server == nil && p.home == access.Home{}:
		atHome, err := p.provesHome(ctx)
		if why = cause.Of(err); err == nil && !atHome {
			why = cause.New(api.InstanceUnconfirmedReason, "Nova does not know the server in project %s, region %q, and nothing shows that it ever lived there",
				p.cloud.ProjectID, p.cloud.Region).WithDetail("server %s", p.id)
		}
	}
	if why == nil {
		p.server.Status.InstanceID = ptr.To(p.id)
	}
	return server, why
}

// provesHome looks for a sign that the connection leads to where a server of stock's lived.
func (p *pass) provesHome(ctx context.Context) (bool, error) {
	for _, id := range recordedPorts(p.server) {
		if port, err := p.cloud.Port(ctx, id); err != nil || port != nil {
			return port != nil && port.ProjectID == p.cloud.ProjectID, err
		}
	}
	if known, err := p.cloud.ServerHasHistory(ctx, p.id); known || err != nil {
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
func judge(server *cloud.Server, spec *infrav1alpha1.OpenStackServerSpec, served bool, now time.Time, overdueAfter time.Duration) *cause.Cause {
	state := cause.Truncate(cause.Clean(server.Status), 64)
	switch server.Status {
	case cloud.StateActive:
		return nil
	case "MIGRATING", "PASSWORD", "VERIFY_RESIZE":
		if server.Halted() != "" {
			return cause.New(api.InstanceStoppedReason, "The server is in state %s, and is %s", state, server.Halted())
		}
		// The guest runs, and a health check cannot tell one False from another.
		if served {
			return nil
		}
	case cloud.StateBuild:
		if left := overdueAfter - now.Sub(server.Created); left > 0 {
			return cause.New(api.InstanceBuildingReason, "Nova is building the server: it is in state BUILD").RetryIn(left + time.Second)
		}
		return cause.New(api.BuildOverdueReason, "The server is overdue: it has been in state BUILD for more than %s", overdueAfter)
	case cloud.StateError:
		if awaitsFault(server, now) {
			return cause.New(api.InstanceBuildingReason, "Nova has ended the server's build, and has yet to say why").RetryIn(time.Second)
		}
		if slices.ContainsFunc(spec.Ports, func(port infrav1.PortOpts) bool { return ptr.Deref(port.VNICType, "normal") != "normal" }) {
			return cause.OfFaultWithVNICType(server.Fault.Message)
		}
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
