package infra

import (
	"context"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// This file has the floating IPs of a cluster's API and bastion.

func (c *clusterPass) supplied(address string) bool { return suppliedBy(&c.infra.Spec, address) }

func (c *clusterPass) inUse(address string) bool {
	draft := c.working()
	endpoint, balancer, bastion := draft.Spec.ControlPlaneEndpoint, draft.Status.APIServerLoadBalancer, draft.Status.Bastion
	return endpoint != nil && endpoint.Host == address || balancer != nil && balancer.IP == address || bastion != nil && bastion.FloatingIP == address
}

// handedOver is true of the API's address without a load balancer, which the control planes attach.
func (c *clusterPass) handedOver(address string) bool {
	kept := c.infra.Annotations[api.KeptAddressAnnotation] == address
	return address == c.endpoint() && !c.infra.Spec.APIServerLoadBalancer.IsEnabled() && !kept
}

// placeOf is about the bastion's addresses. That of the load balancer goes with it.
func (c *clusterPass) placeOf(ctx context.Context) (place, error) {
	bastion, err := c.bastion(ctx)
	if bastion == nil {
		return place{mayBeDetached: true}, err
	}
	ports, err := c.portsOf(ctx, bastion)
	return place{ports: ports, mayBeDetached: !bastion.DeletionTimestamp.IsZero()}, err
}

// atBastion tells whose address upstream is after. It calls the cluster ready before it turns to the bastion.
func (c *clusterPass) atBastion() bool { return report.IsTrue(c.working(), api.ReadyCondition) }

// ListFloatingIP hides the load balancer's address from its deletion. Upstream would detach it first, as only a person should.
func (n clusterNetwork) ListFloatingIP(options floatingips.ListOptsBuilder) ([]floatingips.FloatingIP, error) {
	if filter, _ := options.(floatingips.ListOpts); filter.PortID != "" && n.cluster.deleting() {
		return nil, nil
	}
	return n.addressClient.ListFloatingIP(options)
}

func (n clusterNetwork) CreateFloatingIP(options floatingips.CreateOptsBuilder) (*floatingips.FloatingIP, error) {
	c := n.cluster
	wanted, _ := options.(floatingips.CreateOpts)
	if wanted.FloatingIP == "" && c.balancer.portID != "" && !c.atBastion() {
		// A port takes only one, so that on the load balancer's port is the endpoint, whoever attached it.
		attached, err := n.NetworkClient.ListFloatingIP(floatingips.ListOpts{PortID: c.balancer.portID, FloatingNetworkID: wanted.FloatingNetworkID})
		if err != nil {
			return nil, err
		}
		if len(attached) > 0 {
			return &attached[0], nil
		}
	}
	c.endpointLost = c.endpointLost || !c.atBastion()
	created, err := n.addressClient.CreateFloatingIP(options)
	if err == nil || wanted.FloatingIP == "" || !cause.HasStatus(c.last.err, http.StatusForbidden) {
		return created, err
	}
	// Only an administrator may ask Neutron for a given address.
	if c.atBastion() && !c.supplied(wanted.FloatingIP) {
		return nil, c.replaceBastionAddress()
	}
	return nil, c.stopAt(cause.New(api.FloatingIPNotFoundReason, "The project has no floating IP %s, which %s names", wanted.FloatingIP, c.fieldOfAddress()))
}

func (c *clusterPass) fieldOfAddress() string {
	switch {
	case c.atBastion():
		return "spec.bastion.floatingIP"
	case c.infra.Spec.APIServerFloatingIP != nil:
		return "spec.apiServerFloatingIP"
	default:
		return "spec.controlPlaneEndpoint"
	}
}

// UpdateFloatingIP attaches an address. The spec names the API's, so that one is taken back from wherever it is, as in stock.
func (n clusterNetwork) UpdateFloatingIP(id string, options floatingips.UpdateOptsBuilder) (*floatingips.FloatingIP, error) {
	if n.cluster.infra.Status.Ready && !n.cluster.cluster.DeletionTimestamp.IsZero() {
		// Somebody has detached it, and taking it back would have it released with the cluster.
		return nil, n.cluster.stopAt(deletingCluster())
	}
	if n.cluster.atBastion() {
		if err := n.cluster.vetBastionAddress(n.ctx, id); err != nil {
			return nil, n.cluster.stopAt(err)
		}
	}
	attached, err := n.NetworkClient.UpdateFloatingIP(id, options)
	if err == nil {
		n.cluster.putToUse(addressResource(attached))
	} else if !n.cluster.atBastion() {
		n.cluster.endpointLost = true
	}
	return attached, err
}

func (c *clusterPass) vetBastionAddress(ctx context.Context, id string) error {
	ip, err := c.cloud.Resource(ctx, cloud.FloatingIPKind, id)
	if ip == nil {
		return err
	}
	if slices.Contains([]string{c.endpoint(), c.balancerAddress()}, ip.Address) && c.supplied(ip.Address) {
		return cause.New(api.InfrastructureFailedReason, "spec.bastion.floatingIP names %s, which is the API's address", ip.Address)
	}
	// Upstream has it from the spec, from the status or from a create, so only its present use is in question.
	evidence := c.addressEvidence(*ip, place{recorded: true})
	evidence.Maker = owner.Ours
	if objection := evidence.Objection(owner.Move); objection != "" {
		c.leaveAddress(ctx, *ip, objection)
		return c.replaceBastionAddress()
	}
	return nil
}

func (c *clusterPass) balancerAddress() string {
	if balancer := c.working().Status.APIServerLoadBalancer; balancer != nil {
		return balancer.IP
	}
	return ""
}

// replaceBastionAddress has the next pass give the bastion another address than the one in the status.
func (c *clusterPass) replaceBastionAddress() error {
	c.working().Status.Bastion.FloatingIP = ""
	return c.stopAt(cause.New(api.ProvisioningReason, "Giving the bastion a new floating IP").RetryIn(kube.Again.RequeueAfter))
}
