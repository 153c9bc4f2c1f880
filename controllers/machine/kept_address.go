package machine

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"
	stockevents "sigs.k8s.io/cluster-api-provider-openstack/pkg/record"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/stock"
)

// The API floating IP is loose by the time that its cluster is deleted. Only the control plane that had
// it can tell that a person took it off first, to keep it. It says so in api.KeptAddressAnnotation.

// hadAddress also goes by the status. Nova shows a floating IP late, but under stock nothing else recorded it.
func (s *subject) hadAddress() bool {
	held := s.machine.Annotations[api.AddressPortAnnotation] != "" || hasAddress(s.machine.Status.Addresses, endpointAddress(s.openStackCluster))
	return held && knownServerID(s.machine) != ""
}

func (s *subject) clusterIsGoing() bool {
	return s.cluster != nil && !s.cluster.DeletionTimestamp.IsZero()
}

// releasesAddress reports whether no controller of the OpenStackCluster will.
func (s *subject) releasesAddress() bool {
	return s.clusterIsGoing() && annotations.IsExternallyManaged(s.openStackCluster)
}

// noteAddress records where the address is now.
func (in ingress) noteAddress(ctx context.Context, ip *cloud.FloatingIP) *cause.Cause {
	switch {
	case ip.PortID == "":
		return in.noteDetached(ctx, ip)
	case slices.Contains(stock.PortIDs(in.server), ip.PortID):
		return in.noteHeld(ctx, ip.PortID)
	default:
		return in.setAddressPort(ctx, "")
	}
}

// noteHeld ends an earlier control plane's note. One that only takes the address back leaves its own standing.
func (s *subject) noteHeld(ctx context.Context, portID string) *cause.Cause {
	if !s.hadAddress() {
		if why := s.setKeptAddress(ctx, ""); why != nil {
			return why
		}
	}
	return s.setAddressPort(ctx, portID)
}

func (in ingress) noteDetached(ctx context.Context, ip *cloud.FloatingIP) *cause.Cause {
	if !in.hadAddress() {
		return nil
	}
	// An address also comes loose when its server or port is deleted.
	ports, err := in.cloud.PortsOf(ctx, knownServerID(in.machine))
	held := in.machine.Annotations[api.AddressPortAnnotation]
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
	evidence := ownership.Evidence{
		Maker:    ownership.MakerOf(ip.Stamp(), cluster.Annotations[api.OwnerTokenAnnotation], ip.Description == names.GetDescription(in.resourceName())),
		Supplied: ptr.Deref(cluster.Spec.APIServerFloatingIP, "") == ip.Address,
	}
	if !evidence.Allows(ownership.Delete) {
		return nil
	}
	if ip.PortID != "" && !slices.Contains(stock.PortIDs(in.server), ip.PortID) {
		evidence.UsedBy = "port " + ip.PortID
	}
	if cluster.Annotations[api.KeptAddressAnnotation] == ip.Address {
		evidence.Changed = "detached"
	}
	if objection := evidence.Objection(ownership.Delete); objection != "" {
		in.Events.Warn(ctx, in.machine, api.LeftBehindEvent, "Left in OpenStack: floating IP %s (%s). %s.", ip.Address, ip.ID, objection)
		return nil
	}
	if err := in.cloud.DeleteFloatingIP(ctx, ip); err != nil {
		return cause.Of(err)
	}
	stockevents.Eventf(in.machine, "SuccessfulDeleteFloatingIP", "Deleted floating IP %s", ip.Address)
	return nil
}

func (s *subject) setAddressPort(ctx context.Context, portID string) *cause.Cause {
	return s.explainUpdate(s.StoreRecord(ctx, map[string]string{api.AddressPortAnnotation: portID}))
}

// setKeptAddress removes the annotation for "".
func (s *subject) setKeptAddress(ctx context.Context, address string) *cause.Cause {
	if s.openStackCluster.Annotations[api.KeptAddressAnnotation] == address {
		return nil
	}
	changed := s.openStackCluster.DeepCopy()
	kube.Annotate(changed, map[string]string{api.KeptAddressAnnotation: address})
	err := s.Client.Patch(ctx, changed, client.MergeFromWithOptions(s.openStackCluster, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		s.openStackCluster = changed
	}
	return s.ExplainWrite("update the OpenStackCluster", client.IgnoreNotFound(err))
}
