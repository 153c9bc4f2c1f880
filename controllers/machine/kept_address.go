package machine

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/record"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// The API floating IP is loose by the time that its cluster is deleted. Only the control plane that had
// it can tell that a person took it off first, to keep it. It says so in api.KeptAddressAnnotation.

// hadAddress goes by the machine as it was read. Nova shows a floating IP late, but under stock nothing else recorded it.
func (p *pass) hadAddress() bool {
	held := p.stored.Annotations[api.AddressPortAnnotation] != "" || hasAddress(p.stored, endpointAddress(p.openStackCluster))
	return held && knownServerID(p.machine) != ""
}

func (p *pass) clusterIsGoing() bool {
	return p.cluster != nil && !p.cluster.DeletionTimestamp.IsZero()
}

// releasesAddress reports whether no controller of the OpenStackCluster will.
func (p *pass) releasesAddress() bool {
	return p.clusterIsGoing() && annotations.IsExternallyManaged(p.openStackCluster)
}

// noteAddress records where the address is now.
func (in ingress) noteAddress(ctx context.Context, ip *cloud.FloatingIP) *cause.Cause {
	switch {
	case ip.PortID == "":
		return in.noteDetached(ctx, ip)
	case slices.Contains(in.recordedPorts(), ip.PortID):
		return in.noteHeld(ctx, ip.PortID)
	default:
		return in.setAddressPort(ctx, "")
	}
}

// noteHeld ends an earlier control plane's note. One that only takes the address back leaves its own standing.
func (p *pass) noteHeld(ctx context.Context, portID string) *cause.Cause {
	if !p.hadAddress() {
		if why := p.setKeptAddress(ctx, ""); why != nil {
			return why
		}
	}
	return p.setAddressPort(ctx, portID)
}

func (in ingress) noteDetached(ctx context.Context, ip *cloud.FloatingIP) *cause.Cause {
	if !in.hadAddress() {
		return nil
	}
	// An address also comes loose when its server or port is deleted.
	ports, err := in.cloud.PortsOf(ctx, knownServerID(in.machine))
	held := in.stored.Annotations[api.AddressPortAnnotation]
	if !slices.ContainsFunc(ports, func(port cloud.Port) bool { return held == "" || port.ID == held }) {
		return cause.Of(err)
	}
	return in.setKeptAddress(ctx, ip.Address)
}

// leaveFloatingIP precedes the deletion of the server, which detaches the address too.
func (in ingress) leaveFloatingIP(ctx context.Context) *cause.Cause {
	ip, err := in.cloud.FloatingIP(ctx, endpointAddress(in.openStackCluster))
	if ip == nil {
		return cause.Of(err)
	}
	if ip.PortID == "" {
		if why := in.noteDetached(ctx, ip); why != nil {
			return why
		}
	}
	if !in.releasesAddress() {
		return nil
	}
	return in.releaseFloatingIP(ctx, ip)
}

// releaseFloatingIP is silent about an address that CAPO did not make, which is nothing that the cluster leaves.
func (in ingress) releaseFloatingIP(ctx context.Context, ip *cloud.FloatingIP) *cause.Cause {
	cluster := in.openStackCluster
	evidence := owner.Evidence{
		Maker:    owner.MakerOf(cloud.StampIn(ip.Description), cluster.Annotations[api.OwnerTokenAnnotation], ip.Description == names.GetDescription(in.resourceName())),
		Supplied: ptr.Deref(cluster.Spec.APIServerFloatingIP, "") == ip.Address,
	}
	if !evidence.Allows(owner.Delete) {
		return nil
	}
	if ip.PortID != "" && !slices.Contains(in.recordedPorts(), ip.PortID) {
		evidence.UsedBy = "port " + ip.PortID
	}
	if cluster.Annotations[api.KeptAddressAnnotation] == ip.Address {
		evidence.Changed = "detached"
	}
	if objection := evidence.Objection(owner.Delete); objection != "" {
		in.Events.Warn(ctx, in.machine, api.LeftBehindEvent, "Left in OpenStack: floating IP %s (%s). %s.", ip.Address, ip.ID, objection)
		return nil
	}
	if err := in.cloud.DeleteFloatingIP(ctx, ip); err != nil {
		return cause.Of(err)
	}
	record.Eventf(in.machine, "SuccessfulDeleteFloatingIP", "Deleted floating IP %s", ip.Address)
	return nil
}

func (p *pass) setAddressPort(ctx context.Context, portID string) *cause.Cause {
	return p.ExplainWrite("update the OpenStackMachine", p.Store.PatchWithRetry(ctx, p.machine, map[string]string{api.AddressPortAnnotation: portID}))
}

// setKeptAddress removes the annotation for "".
func (p *pass) setKeptAddress(ctx context.Context, address string) *cause.Cause {
	if p.openStackCluster.Annotations[api.KeptAddressAnnotation] == address {
		return nil
	}
	changed := p.openStackCluster.DeepCopy()
	kube.Annotate(changed, map[string]string{api.KeptAddressAnnotation: address})
	err := p.Client.Patch(ctx, changed, client.MergeFromWithOptions(p.openStackCluster, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		p.openStackCluster = changed
	}
	return p.ExplainWrite("update the OpenStackCluster", client.IgnoreNotFound(err))
}
