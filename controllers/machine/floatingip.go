package machine

import (
	"context"
	"net/http"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	stockevents "sigs.k8s.io/cluster-api-provider-openstack/pkg/record"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/stock"
)

// endpointAddress is the API floating IP, or "" if the cluster names none. An endpoint may be a DNS name for it.
func endpointAddress(cluster *infrav1.OpenStackCluster) string {
	spec := cluster.Spec
	if spec.ControlPlaneEndpoint != nil {
		if _, err := netip.ParseAddr(spec.ControlPlaneEndpoint.Host); err == nil {
			return spec.ControlPlaneEndpoint.Host
		}
	}
	return ptr.Deref(spec.APIServerFloatingIP, "")
}

// ensureFloatingIP attaches the API floating IP to this control plane, unless another has it.
func (in ingress) ensureFloatingIP(ctx context.Context) *cause.Cause {
	address := endpointAddress(in.openStackCluster)
	if address == "" {
		return cause.New(api.FloatingIPErrorReason, "OpenStackCluster %q gives no address for the API floating IP: set apiServerFloatingIP, or disableAPIServerFloatingIP", in.openStackCluster.Name)
	}
	ip, err := in.cloud.FloatingIP(ctx, address)
	if err == nil && ip == nil {
		ip, err = in.createFloatingIP(ctx, address)
	}
	if err != nil {
		return cause.Of(err)
	}
	// A cluster that is being deleted takes no address back.
	why := in.noteAddress(ctx, ip)
	if why == nil && ip.PortID == "" && !in.clusterIsGoing() {
		why = in.attachFloatingIP(ctx, ip)
	}
	if why == nil {
		in.watch(drift.Ingress{Address: address})
	}
	return why
}

func (in ingress) attachFloatingIP(ctx context.Context, ip *cloud.FloatingIP) *cause.Cause {
	evidence, why := in.addressEvidence(ctx, ip)
	if why != nil {
		return why
	}
	if objection := evidence.Objection(ownership.Move); objection != "" {
		return cause.New(api.FloatingIPErrorReason, "The API floating IP %s is not attached. %s: give this cluster another controlPlaneEndpoint, or name the address in apiServerFloatingIP to take it",
			ip.Address, objection)
	}
	ports, err := in.cloud.PortsOf(ctx, *in.server.Status.InstanceID)
	if err != nil {
		return cause.Of(err)
	}
	// As in stock, a control plane without a port on the cluster's network takes the address on another.
	var candidates []string
	for _, port := range ports {
		candidates = append(candidates, port.ID)
	}
	// Neutron's times are too coarse to give the spec's order.
	for _, recorded := range slices.Backward(stock.PortIDs(in.server)) {
		if i := slices.Index(candidates, recorded); i > 0 {
			candidates = slices.Insert(slices.Delete(candidates, i, i+1), 0, recorded)
		}
	}
	if onClusterNetwork, _ := in.clusterPort(ports); onClusterNetwork != "" {
		candidates = []string{onClusterNetwork}
	}
	if len(candidates) == 0 {
		return cause.New(api.FloatingIPErrorReason, "The control plane has no port for the API floating IP")
	}
	portID, err := in.cloud.AttachToFirst(ctx, ip, candidates)
	if err != nil {
		return cause.Of(err)
	}
	stockevents.Eventf(in.machine, "SuccessfulAssociateFloatingIP", "Associated floating IP %s with port %s", ip.Address, portID)
	if in.hadAddress() {
		in.Events.Note(in.machine, api.SyncedEvent, "Put back the API floating IP %s, which was detached.", ip.Address)
	}
	in.fleet.Refresh(in.Key)
	return in.noteHeld(ctx, portID)
}

// createFloatingIP asks for the very address, so a create that lands late cannot leave two.
func (in ingress) createFloatingIP(ctx context.Context, address string) (*cloud.FloatingIP, error) {
	cluster := in.openStackCluster
	if cluster.Status.ExternalNetwork == nil {
		return nil, cause.New(api.FloatingIPErrorReason, "The API floating IP %s does not exist, and OpenStackCluster %q has no external network to take it from", address, cluster.Name)
	}
	ip, err := in.cloud.CreateFloatingIP(ctx, floatingips.CreateOpts{
		FloatingIP: address, FloatingNetworkID: cluster.Status.ExternalNetwork.ID, Description: names.GetDescription(in.resourceName()),
	})
	if cause.HasStatus(err, http.StatusForbidden) && !cause.Of(err).Inconclusive() {
		return nil, cause.New(api.FloatingIPErrorReason, "The project has no floating IP %s, and Neutron's policy does not let it ask for that address. "+
			"Have an administrator allocate it, or name one of the project's in apiServerFloatingIP and controlPlaneEndpoint", address)
	}
	if err != nil {
		return nil, err
	}
	stockevents.Eventf(in.machine, "SuccessfulCreateFloatingIP", "Created floating IP %s with id %s", address, ip.ID)
	if len(cluster.Spec.Tags) > 0 {
		err = in.cloud.SetTags(ctx, string(cloud.FloatingIPKind), ip.ID, cluster.Spec.Tags)
	}
	return ip, err
}
