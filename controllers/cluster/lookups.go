package cluster

import (
	"context"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/metrics"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// This file spares upstream look-ups whose answer is known: what this reconcile has just made has no parts yet,
// and one request finds all of the cluster's security groups.

// balancerIsNewAndLacks reports whether this reconcile has made the load balancer, and no part of this kind and name for it.
func (s *subject) balancerIsNewAndLacks(kind cloud.Kind, name string) bool {
	return s.balancerIsNew() && !s.HasCreated(kind, name)
}

func (s *subject) balancerIsNew() bool {
	return s.HasCreated(cloud.LoadBalancerKind, s.balancer.state.ID)
}

// GetListener is how upstream waits for one. It heeds nothing in the answer.
func (c balancerClient) GetListener(id string) (*listeners.Listener, error) {
	if c.cluster.HasCreated(cloud.ListenerKind, id) {
		return &listeners.Listener{ID: id}, nil
	}
	return c.LbClient.GetListener(id)
}

// groupsNamed returns the security groups that have one of the cluster's names.
func (n clusterNetwork) groupsNamed(name string) ([]groups.SecGroup, error) {
	s := n.cluster
	if s.groups == nil {
		all, err := s.listGroups(n.ctx)
		if err != nil {
			return nil, err
		}
		s.groups = &all
	}
	named := slices.DeleteFunc(slices.Clone(*s.groups), func(group groups.SecGroup) bool { return group.Name != name })
	if len(named) > 1 {
		// The wrapper words a collision from the request that found it.
		return n.NetworkClient.ListSecGroup(groups.ListOpts{Name: name})
	}
	return named, nil
}

func (s *subject) listGroups(ctx context.Context) ([]groups.SecGroup, error) {
	neutron, err := s.ServiceClient(ctx, cause.Neutron)
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	for _, role := range []string{"controlplane", "worker", "bastion"} {
		query.Add("name", stock.GroupName(s.resourceName(), role))
	}
	var answer struct {
		Groups []groups.SecGroup `json:"security_groups"`
	}
	timer := metrics.NewMetricPrometheusContext("group", "list")
	//nolint:bodyclose // gophercloud closes it.
	_, err = neutron.Get(ctx, neutron.ServiceURL(string(cloud.SecurityGroupKind))+"?"+query.Encode(), &answer, nil)
	return answer.Groups, timer.ObserveRequest(err)
}
