package cluster

import (
	"context"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file has the floating IPs of a cluster's API and bastion. Its first methods implement wrapper.Kind.

func (s *subject) Supplied(address string) bool { return wrapper.SuppliedBy(&s.infra.Spec, address) }

func (s *subject) InUse(address string) bool {
	draft := s.draft()
	endpoint, balancer, bastion := draft.Spec.ControlPlaneEndpoint, draft.Status.APIServerLoadBalancer, draft.Status.Bastion
	return endpoint != nil && endpoint.Host == address || balancer != nil && balancer.IP == address || bastion != nil && bastion.FloatingIP == address
}

// HandedOver is true of the API's address without a load balancer, which the control planes attach.
func (s *subject) HandedOver(address string) bool {
	return address == s.endpoint() && !s.infra.Spec.APIServerLoadBalancer.IsEnabled()
}

// PlaceOf is about the bastion's addresses. That of the load balancer goes with it.
func (s *subject) PlaceOf(ctx context.Context) (wrapper.Place, error) {
	bastion, err := s.bastion(ctx)
	if bastion == nil {
		return wrapper.Place{MayBeDetached: true}, err
	}
	ports, err := s.portsOf(ctx, bastion)
	return wrapper.Place{Ports: ports, MayBeDetached: !bastion.DeletionTimestamp.IsZero()}, err
}

// atBastion tells whose address upstream is after. It calls the cluster ready before it turns to the bastion.
func (s *subject) atBastion() bool { return report.IsTrue(s.draft(), api.ReadyCondition) }

// ListFloatingIP hides the load balancer's address from its deletion. Upstream would detach it first, as only a person should.
func (n clusterNetwork) ListFloatingIP(options floatingips.ListOptsBuilder) ([]floatingips.FloatingIP, error) {
	if filter, _ := options.(floatingips.ListOpts); filter.PortID != "" && n.cluster.Deleting() {
		return nil, nil
	}
	return n.NetworkClient.ListFloatingIP(options)
}

func (n clusterNetwork) CreateFloatingIP(options floatingips.CreateOptsBuilder) (*floatingips.FloatingIP, error) {
	s := n.cluster
	wanted, _ := options.(floatingips.CreateOpts)
	if wanted.FloatingIP == "" && s.balancer.portID != "" && !s.atBastion() && !s.balancerIsNew() {
		// A port takes only one, so that on the load balancer's port is the endpoint, whoever attached it.
		attached, err := n.NetworkClient.ListFloatingIP(floatingips.ListOpts{PortID: s.balancer.portID, FloatingNetworkID: wanted.FloatingNetworkID})
		if err != nil {
			return nil, err
		}
		if len(attached) > 0 {
			return &attached[0], nil
		}
	}
	s.endpointLost = s.endpointLost || !s.atBastion()
	created, err := n.NetworkClient.CreateFloatingIP(options)
	if err == nil || wanted.FloatingIP == "" || !cause.HasStatus(s.Last.Err, http.StatusForbidden) {
		return created, err
	}
	// Only an administrator may ask Neutron for a given address.
	if s.atBastion() && !s.Supplied(wanted.FloatingIP) {
		return nil, s.replaceBastionAddress()
	}
	return nil, s.StopAt(verdict.AddressNotFound(wanted.FloatingIP, s.fieldOfAddress()))
}

func (s *subject) fieldOfAddress() string {
	switch {
	case s.atBastion():
		return "spec.bastion.floatingIP"
	case s.infra.Spec.APIServerFloatingIP != nil:
		return "spec.apiServerFloatingIP"
	default:
		return "spec.controlPlaneEndpoint"
	}
}

// UpdateFloatingIP attaches an address. The spec names the API's, so that one is taken back from wherever it is, as in stock.
func (n clusterNetwork) UpdateFloatingIP(id string, options floatingips.UpdateOptsBuilder) (*floatingips.FloatingIP, error) {
	if n.cluster.infra.Status.Ready && !n.cluster.cluster.DeletionTimestamp.IsZero() {
		// Somebody has detached it, and taking it back would have it released with the cluster.
		return nil, n.cluster.StopAt(deletingCluster())
	}
	if n.cluster.atBastion() {
		if err := n.cluster.vetBastionAddress(n.ctx, id); err != nil {
			return nil, n.cluster.StopAt(err)
		}
	} else if why := n.cluster.keepDetachedAddress(n.ctx); why != nil {
		return nil, n.cluster.StopAt(why)
	}
	attached, err := n.NetworkClient.UpdateFloatingIP(id, options)
	if err == nil {
		n.cluster.PutToUse(cloud.StampIn(attached.Description))
		n.cluster.noteAttached(id, attached.FloatingIP)
	} else if !n.cluster.atBastion() {
		n.cluster.endpointLost = true
	}
	return attached, err
}

func (s *subject) vetBastionAddress(ctx context.Context, id string) error {
	ip, err := cloud.Get[cloud.FloatingIP](ctx, s.Cloud, cloud.FloatingIPKind, id)
	if ip == nil {
		return err
	}
	if slices.Contains([]string{s.endpoint(), s.balancerAddress()}, ip.Address) && s.Supplied(ip.Address) {
		return cause.New(api.InfrastructureFailedReason, "spec.bastion.floatingIP names %s, which is the API's address", ip.Address)
	}
	// Upstream has it from the spec, from the status or from a create, so only its present use is in question.
	evidence := s.AddressEvidence(*ip, wrapper.Place{Recorded: true})
	evidence.Maker = ownership.Ours
	if objection := evidence.Objection(ownership.Move); objection != "" {
		s.LeaveAddress(ctx, *ip, objection)
		return s.replaceBastionAddress()
	}
	return nil
}

func (s *subject) balancerAddress() string {
	if balancer := s.draft().Status.APIServerLoadBalancer; balancer != nil {
		return balancer.IP
	}
	return ""
}

func (s *subject) replaceBastionAddress() error {
	s.forgetBastionAddress()
	return s.StopAt(cause.New(api.ProvisioningReason, "Giving the bastion a new floating IP").RetryIn(kube.Again.RequeueAfter))
}
