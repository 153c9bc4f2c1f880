package infra

import (
	"cmp"
	"context"
	"errors"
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
)

const (
	octaviaError = "ERROR"
	// pollsInPass lets upstream wait two seconds, in which most listeners and pools are done. It would wait for minutes, unheard.
	pollsInPass = 3
)

var errNotActive = errors.New("the load balancer is not ACTIVE")

func pending(status string) bool { return strings.HasPrefix(status, "PENDING_") }

// balancerWatch is what a pass has seen of the API load balancer.
type balancerWatch struct {
	// state is zero if there is none.
	state  cloud.Resource
	portID string
	// pools has the IDs of those that it had before this pass.
	pools []string
	// pendingPolls counts upstream's looks since it was last ACTIVE.
	pendingPolls int
	brokenPart   *cause.Cause
}

// balancerClient watches the load balancer through upstream's eyes, and cuts its waits short.
type balancerClient struct {
	clients.LbClient
	pass *clusterPass
	ctx  context.Context
}

func (w *balancerWatch) see(balancer *loadbalancers.LoadBalancer) {
	w.portID, w.state = balancer.VipPortID, cloud.Resource{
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
	found, err = visible(c.ctx, c.pass, cloud.LoadBalancerKind, found, func(b loadbalancers.LoadBalancer) cloud.Resource {
		return cloud.Resource{ID: b.ID, Name: b.Name, Description: b.Description, ProjectID: b.ProjectID}
	})
	if i := slices.IndexFunc(found, func(b loadbalancers.LoadBalancer) bool { return !c.pass.unconfirmed(b.Description) }); i > 0 {
		found[0], found[i] = found[i], found[0]
	}
	if len(found) > 0 {
		c.pass.balancer.see(&found[0])
	}
	return found, err
}

func (c balancerClient) CreateLoadBalancer(options loadbalancers.CreateOptsBuilder) (*loadbalancers.LoadBalancer, error) {
	created, err := c.LbClient.CreateLoadBalancer(options)
	if err == nil {
		c.pass.balancer.see(created)
	}
	return created, err
}

func (c balancerClient) DeleteLoadBalancer(id string, options loadbalancers.DeleteOptsBuilder) error {
	if err := c.pass.releaseAddressesOn(c.ctx, c.pass.balancer.portID); err != nil {
		return c.pass.stopAt(err)
	}
	return c.LbClient.DeleteLoadBalancer(id, options)
}

func (c balancerClient) GetLoadBalancer(id string) (*loadbalancers.LoadBalancer, error) {
	balancer, err := c.LbClient.GetLoadBalancer(id)
	if err != nil {
		return nil, err
	}
	w := &c.pass.balancer
	if w.see(balancer); pending(w.state.Status) {
		w.pendingPolls++
	} else {
		w.pendingPolls = 0
	}
	if w.state.Status == octaviaError || w.pendingPolls >= pollsInPass {
		return nil, c.pass.stopAt(errNotActive)
	}
	return balancer, nil
}

// ListListeners, like the lists of pools and monitors, hides those of the same name on another load balancer.
func (c balancerClient) ListListeners(options listeners.ListOptsBuilder) ([]listeners.Listener, error) {
	found, err := c.LbClient.ListListeners(options)
	found = slices.DeleteFunc(found, func(listener listeners.Listener) bool {
		return !slices.Contains(listener.Loadbalancers, listeners.LoadBalancerID{ID: c.pass.balancer.state.ID})
	})
	for _, listener := range found {
		c.pass.balancer.seePart(cloud.ListenerKind, listener.ID, listener.Name, listener.ProvisioningStatus)
	}
	return found, err
}

func (c balancerClient) ListPools(options pools.ListOptsBuilder) ([]pools.Pool, error) {
	found, err := c.LbClient.ListPools(options)
	found = slices.DeleteFunc(found, func(pool pools.Pool) bool {
		return !slices.Contains(pool.Loadbalancers, pools.LoadBalancerID{ID: c.pass.balancer.state.ID})
	})
	for _, pool := range found {
		c.pass.balancer.pools = append(c.pass.balancer.pools, pool.ID)
		c.pass.balancer.seePart(cloud.PoolKind, pool.ID, pool.Name, pool.ProvisioningStatus)
	}
	return found, err
}

func (c balancerClient) ListMonitors(options monitors.ListOptsBuilder) ([]monitors.Monitor, error) {
	found, err := c.LbClient.ListMonitors(options)
	isOurs := func(pool monitors.PoolID) bool { return slices.Contains(c.pass.balancer.pools, pool.ID) }
	return slices.DeleteFunc(found, func(monitor monitors.Monitor) bool { return !slices.ContainsFunc(monitor.Pools, isOurs) }), err
}

func (w *balancerWatch) seePart(kind cloud.Kind, id, name, status string) {
	if status == octaviaError && w.brokenPart == nil {
		w.brokenPart = cause.New(api.LoadBalancerErrorReason, "The API load balancer's %s %s is in state ERROR", kind.Noun(), cause.Clean(name)).WithDetail("%s %s", kind.Noun(), id)
	}
}

// judgeBalancer returns nil for one that is neither pending nor broken.
func (p *pass) judgeBalancer(balancer cloud.Resource) (why *cause.Cause) {
	name, status := cause.Clean(balancer.Name), cause.Clean(balancer.Status)
	changed := cloud.ParseTime(cmp.Or(balancer.Updated, balancer.Created))
	switch overdueAfter := p.options.BalancerOverdueAfter; {
	case status == octaviaError:
		why = cause.New(api.LoadBalancerErrorReason, "The API load balancer %s is in state ERROR", name)
	case !pending(status):
		return nil
	case !changed.IsZero() && p.cloud.Now(cause.Octavia).Sub(changed) >= overdueAfter:
		why = cause.New(api.LoadBalancerOverdueReason, "The API load balancer %s has been in state %s for more than %s", name, status, overdueAfter)
	default:
		why = cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia: the API load balancer is in state %s", status).RetryIn(p.options.PollInterval)
	}
	return why.WithDetail("load balancer %s", balancer.ID)
}

// awaitBalancer asks about a pending load balancer with one request, where upstream would first go through the whole network.
func (p *pass) awaitBalancer(ctx context.Context) *cause.Cause {
	if p.memory.pendingBalancer == "" {
		return nil
	}
	balancer, err := p.cloud.Resource(ctx, cloud.LoadBalancerKind, p.memory.pendingBalancer)
	if balancer == nil || !pending(balancer.Status) {
		p.memory.pendingBalancer = ""
		return cause.Of(err)
	}
	return p.judgeBalancer(*balancer)
}

// balancerCause explains a pass that the load balancer has ended.
func (p *pass) balancerCause() *cause.Cause {
	if pending(p.balancer.state.Status) {
		p.memory.pendingBalancer = p.balancer.state.ID
	}
	return cmp.Or(cause.Worst(p.judgeBalancer(p.balancer.state), p.balancer.brokenPart),
		cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia: the API load balancer is busy with another change").RetryIn(p.options.PollInterval))
}
