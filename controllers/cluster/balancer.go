package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

const (
	octaviaError = "ERROR"
	// pollsInReconcile lets upstream wait two seconds, in which most listeners and pools are done. It would wait for minutes, unheard.
	pollsInReconcile = 3
)

var errNotActive = errors.New("the load balancer is not ACTIVE")

func pending(status string) bool { return strings.HasPrefix(status, "PENDING_") }

// balancerWatch is what a reconcile has seen of the API load balancer.
type balancerWatch struct {
	// state is zero if there is none.
	state  cloud.Resource
	portID string
	// pools has the IDs of those that it had before this reconcile.
	pools []string
	// pendingPolls counts upstream's looks since it was last ACTIVE.
	pendingPolls int
	brokenPart   *cause.Cause
}

// balancerClient watches the load balancer through upstream's eyes, and cuts its waits short.
type balancerClient struct {
	clients.LbClient
	cluster *subject
	ctx     context.Context
}

func (s *subject) seeBalancer(balancer *loadbalancers.LoadBalancer) {
	s.seen.Provider, s.seen.FlavorID = balancer.Provider, balancer.FlavorID
	s.balancer.portID, s.balancer.state = balancer.VipPortID, cloud.Resource{
		ID: balancer.ID, Name: balancer.Name, Status: balancer.ProvisioningStatus,
		Updated: cmp.Or(balancer.UpdatedAt, balancer.CreatedAt).UTC().Format(time.RFC3339),
	}
}

// ListLoadBalancers puts a duplicate that has just landed last, since upstream takes the first.
func (c balancerClient) ListLoadBalancers(options loadbalancers.ListOptsBuilder) ([]loadbalancers.LoadBalancer, error) {
	found, err := c.LbClient.ListLoadBalancers(options)
	if err != nil {
		return nil, err
	}
	found, err = visible(c.ctx, c.cluster, cloud.LoadBalancerKind, found, func(b loadbalancers.LoadBalancer) cloud.Resource {
		return cloud.Resource{ID: b.ID, Name: b.Name, Description: b.Description, ProjectID: b.ProjectID}
	})
	if i := slices.IndexFunc(found, func(b loadbalancers.LoadBalancer) bool { return !c.cluster.IsUnconfirmed(cloud.StampIn(b.Description)) }); i > 0 {
		found[0], found[i] = found[i], found[0]
	}
	if len(found) > 0 {
		c.cluster.seeBalancer(&found[0])
	}
	return found, err
}

func (c balancerClient) CreateLoadBalancer(options loadbalancers.CreateOptsBuilder) (*loadbalancers.LoadBalancer, error) {
	if former := c.cluster.recordedID(cloud.LoadBalancerKind, stock.BalancerName(c.cluster.resourceName())); former != "" {
		// One that was only renamed goes on serving.
		found, err := c.cluster.Cloud.Resource(c.ctx, cloud.LoadBalancerKind, former)
		c.cluster.endpointLost = found == nil && err == nil
	}
	created, err := c.LbClient.CreateLoadBalancer(options)
	if err == nil {
		c.cluster.seeBalancer(created)
	}
	return created, err
}

func (c balancerClient) DeleteLoadBalancer(id string, options loadbalancers.DeleteOptsBuilder) error {
	if err := c.cluster.ReleaseAddressesOn(c.ctx, c.cluster.balancer.portID); err != nil {
		return c.cluster.StopAt(err)
	}
	return c.LbClient.DeleteLoadBalancer(id, options)
}

func (c balancerClient) GetLoadBalancer(id string) (*loadbalancers.LoadBalancer, error) {
	balancer, err := c.LbClient.GetLoadBalancer(id)
	if err != nil {
		return nil, err
	}
	c.cluster.seeBalancer(balancer)
	w := &c.cluster.balancer
	if pending(w.state.Status) {
		w.pendingPolls++
	} else {
		w.pendingPolls = 0
	}
	if w.state.Status == octaviaError || w.pendingPolls >= pollsInReconcile {
		return nil, c.cluster.StopAt(errNotActive)
	}
	return balancer, nil
}

func (c balancerClient) CreateListener(options listeners.CreateOptsBuilder) (*listeners.Listener, error) {
	created, err := c.LbClient.CreateListener(options)
	wanted, _ := options.(listeners.CreateOpts)
	c.cluster.noteMissingPart(wanted.Name)
	return created, err
}

func (c balancerClient) CreatePool(options pools.CreateOptsBuilder) (*pools.Pool, error) {
	created, err := c.LbClient.CreatePool(options)
	wanted, _ := options.(pools.CreateOpts)
	c.cluster.noteMissingPart(wanted.Name)
	return created, err
}

// noteMissingPart follows the create of a listener or pool. A conflict means that it is there under another name.
func (s *subject) noteMissingPart(name string) {
	endpoint := s.infra.Spec.ControlPlaneEndpoint
	if endpoint != nil && strings.HasSuffix(name, fmt.Sprintf("-%d", endpoint.Port)) && !cause.HasStatus(s.Last.Err, http.StatusConflict) {
		s.endpointLost = true
	}
}

// ListListeners, like the lists of pools and monitors, hides those of the same name on another load balancer.
func (c balancerClient) ListListeners(options listeners.ListOptsBuilder) ([]listeners.Listener, error) {
	if filter, _ := options.(listeners.ListOpts); c.cluster.balancerIsNewAndLacks(cloud.ListenerKind, filter.Name) {
		return nil, nil
	}
	found, err := c.LbClient.ListListeners(options)
	found = slices.DeleteFunc(found, func(listener listeners.Listener) bool {
		return len(listener.Loadbalancers) > 0 && !slices.Contains(listener.Loadbalancers, listeners.LoadBalancerID{ID: c.cluster.balancer.state.ID})
	})
	for _, listener := range found {
		c.cluster.balancer.seePart(cloud.ListenerKind, listener.ID, listener.Name, listener.ProvisioningStatus)
	}
	return found, err
}

func (c balancerClient) ListPools(options pools.ListOptsBuilder) ([]pools.Pool, error) {
	if filter, _ := options.(pools.ListOpts); c.cluster.balancerIsNewAndLacks(cloud.PoolKind, filter.Name) {
		return nil, nil
	}
	found, err := c.LbClient.ListPools(options)
	found = slices.DeleteFunc(found, func(pool pools.Pool) bool {
		return len(pool.Loadbalancers) > 0 && !slices.Contains(pool.Loadbalancers, pools.LoadBalancerID{ID: c.cluster.balancer.state.ID})
	})
	for _, pool := range found {
		c.cluster.balancer.pools = append(c.cluster.balancer.pools, pool.ID)
		c.cluster.balancer.seePart(cloud.PoolKind, pool.ID, pool.Name, pool.ProvisioningStatus)
	}
	return found, err
}

func (c balancerClient) ListMonitors(options monitors.ListOptsBuilder) ([]monitors.Monitor, error) {
	if filter, _ := options.(monitors.ListOpts); c.cluster.balancerIsNewAndLacks(cloud.MonitorKind, filter.Name) {
		return nil, nil
	}
	found, err := c.LbClient.ListMonitors(options)
	isOurs := func(pool monitors.PoolID) bool { return slices.Contains(c.cluster.balancer.pools, pool.ID) }
	return slices.DeleteFunc(found, func(monitor monitors.Monitor) bool {
		return len(monitor.Pools) > 0 && !slices.ContainsFunc(monitor.Pools, isOurs)
	}), err
}

func (w *balancerWatch) seePart(kind cloud.Kind, id, name, status string) {
	if status == octaviaError && w.brokenPart == nil {
		w.brokenPart = cause.New(api.LoadBalancerErrorReason, "The API load balancer's %s %s is in state ERROR", kind.Noun(), cause.Clean(name)).
			WithDetail("%s %s", kind.Noun(), id)
	}
}
