package cluster

import (
	"context"
	"net/url"
	"slices"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// This file tells what an OpenStackCluster's spec and status say about its resources.

func (s *subject) managesNetwork() bool { return len(s.infra.Spec.ManagedSubnets) > 0 }

// Description implements wrapper.Kind.
func (s *subject) Description() string { return names.GetDescription(s.resourceName()) }

// endpoint is the stored host, or "".
func (s *subject) endpoint() string {
	if endpoint := s.infra.Spec.ControlPlaneEndpoint; endpoint != nil {
		return endpoint.Host
	}
	return ""
}

// bastionAddress is the stored one, or "".
func (s *subject) bastionAddress() string {
	return ptr.Deref(s.infra.Status.Bastion, infrav1.BastionStatus{}).FloatingIP
}

// FindOwn implements wrapper.Kind.
func (s *subject) FindOwn(ctx context.Context) (found *cloud.Resource, expected string, err error) {
	recorded := cloud.RecordedBy(s.infra)
	for _, r := range recorded {
		if found, err = s.Cloud.Resource(ctx, r.Kind, r.ID); found != nil || err != nil {
			return found, "", err
		}
	}
	if found, err = s.findByAddress(ctx); found != nil || err != nil {
		return found, "", err
	}
	if len(recorded) == 0 && s.bastionAddress() == "" {
		return nil, "", nil
	}
	if s.networkID() != "" && !s.managesNetwork() {
		// If the network that the spec supplies is this project's, the rest was deleted by hand.
		if found, err = s.Cloud.Resource(ctx, cloud.NetworkKind, s.networkID()); found != nil && !s.IsElsewhere(*found) {
			return found, "", nil
		}
	}
	return nil, "all of its resources", err
}

// OutlivesItsResources is false, since going on in another project would build a second cluster there.
func (s *subject) OutlivesItsResources() bool { return false }

// findByAddress returns what holds the cluster's endpoint, which outlives the status, or its bastion's address.
func (s *subject) findByAddress(ctx context.Context) (*cloud.Resource, error) {
	spec, endpoint := &s.infra.Spec, s.endpoint()
	var addresses []cloud.FloatingIP
	var balancers []cloud.LoadBalancer
	var err error
	if endpoint != "" && stock.FloatingAPI(spec) || s.bastionAddress() != "" {
		if addresses, err = s.ProjectAddresses(ctx); err != nil {
			return nil, err
		}
	}
	if endpoint != "" && spec.APIServerLoadBalancer.IsEnabled() {
		filter := url.Values{"name": {stock.BalancerName(s.resourceName())}, "project_id": {s.Cloud.ProjectID}}
		if balancers, err = cloud.List[cloud.LoadBalancer](ctx, s.Cloud, cloud.LoadBalancerKind, filter); err != nil {
			return nil, err
		}
	}
	addresses = slices.DeleteFunc(addresses, func(ip cloud.FloatingIP) bool { return ip.Address != endpoint && ip.Address != s.bastionAddress() })
	for _, balancer := range balancers {
		leadsToIt := func(ip cloud.FloatingIP) bool { return ip.PortID != "" && ip.PortID == balancer.VIPPortID }
		if balancer.VIPAddress == endpoint || slices.ContainsFunc(addresses, leadsToIt) {
			return &balancer.Resource, nil
		}
	}
	if len(addresses) == 0 {
		return nil, nil
	}
	return &addresses[0].Resource, nil
}

func (s *subject) networkID() string {
	return ptr.Deref(s.infra.Status.Network, infrav1.NetworkStatusWithSubnets{}).ID
}
