package infra

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// addressDeletedEvent is stock's reason, as its recorder spells it.
const addressDeletedEvent = "Successfuldeletefloatingip"

// place is where an object expects one of its floating IPs to be.
type place struct {
	// recorded is set if more than its description ties the address to the object.
	recorded bool
	// ports are the object's own. mayBeDetached is set if being on none is in the ordinary course of things.
	ports         []string
	mayBeDetached bool
}

// addressEvidence gathers what the address itself shows.
func (p *pass) addressEvidence(ip cloud.Resource, where place) owner.Evidence {
	stamp, described := cloud.StampIn(ip.Description), cloud.Unstamped(ip.Description) == p.description()
	evidence := owner.Evidence{
		Maker:        owner.MakerOf(stamp, p.token, where.recorded && described),
		OtherProject: p.elsewhere(ip),
		Supplied:     p.supplied(ip.Address),
	}
	if where.recorded && owner.Bound(stamp.Owner, p.key.String()) {
		// The object had another token before it was applied again without its annotations.
		evidence.Maker = owner.Ours
	}
	switch {
	case ip.PortID != "" && !slices.Contains(where.ports, ip.PortID):
		evidence.UsedBy = "port " + ip.PortID
	case !described:
		evidence.Changed = "changed the description of"
	case ip.PortID == "" && !where.mayBeDetached && !p.unconfirmed(ip.Description):
		evidence.Changed = "detached or moved"
	}
	return evidence
}

// objectionToRelease puts the address to the ownership rule, and returns "" if it may be deleted.
func (p *pass) objectionToRelease(ctx context.Context, ip cloud.Resource, where place) (string, error) {
	evidence := p.addressEvidence(ip, where)
	namer, err := p.namerOf(ctx, ip.Address)
	if err != nil {
		return "", cause.OfKubernetes("list the clusters and pools", err)
	}
	evidence.UsedBy = cmp.Or(evidence.UsedBy, namer)
	return evidence.Objection(owner.Delete), nil
}

// releaseAddress deletes an address if the ownership rule allows, and else warns of it, unless the spec supplies it.
func (p *pass) releaseAddress(ctx context.Context, ip cloud.Resource, where place) error {
	objection, err := p.objectionToRelease(ctx, ip, where)
	if objection != "" && !p.supplied(ip.Address) {
		p.leaveAddress(ctx, ip, objection)
	}
	if objection != "" || err != nil {
		return err
	}
	err = p.cloud.DeleteResource(ctx, cloud.FloatingIPKind, ip.ID)
	if cause.HasStatus(err, http.StatusForbidden) && !cause.Of(err).Inconclusive() && p.deleting() {
		// A policy does not pass.
		p.leaveAddress(ctx, ip, "Neutron refuses to delete it: "+cause.Words(err))
		return nil
	}
	if err == nil {
		p.Events.Note(p.object, addressDeletedEvent, "Deleted floating IP %s", ip.Address)
	}
	return err
}

func (p *pass) leaveAddress(ctx context.Context, ip cloud.Resource, because string) {
	p.leave(ctx, fmt.Sprintf("floating IP %s (%s)", ip.Address, ip.ID), because)
}

// namerOf tells which kind of other object has the address in its spec, or returns "". Its name may be another tenant's business.
func (p *pass) namerOf(ctx context.Context, address string) (string, error) {
	clusters, pools := &infrav1.OpenStackClusterList{}, &infrav1alpha1.OpenStackFloatingIPPoolList{}
	if err := cmp.Or(p.Client.List(ctx, clusters), p.Client.List(ctx, pools)); err != nil {
		return "", err
	}
	// Clouds with private ranges may have the same address.
	isNeighbour := func(other client.Object) bool {
		home := access.HomeOf(other)
		return other.GetUID() != p.object.GetUID() && (home == access.Home{} || home == access.At(p.cloud))
	}
	for _, other := range clusters.Items {
		endpoint := other.Spec.ControlPlaneEndpoint
		if isNeighbour(&other) && (suppliedBy(&other.Spec, address) || endpoint != nil && endpoint.Host == address) {
			return "the spec of another OpenStackCluster", nil
		}
	}
	for _, other := range pools.Items {
		if isNeighbour(&other) && slices.Contains(other.Spec.PreAllocatedFloatingIPs, address) {
			return "the spec of an OpenStackFloatingIPPool", nil
		}
	}
	return "", nil
}

func suppliedBy(spec *infrav1.OpenStackClusterSpec, address string) bool {
	return address == ptr.Deref(spec.APIServerFloatingIP, "") || spec.Bastion != nil && address == ptr.Deref(spec.Bastion.FloatingIP, "")
}

func (p *pass) projectAddresses(ctx context.Context) ([]cloud.Resource, error) {
	found, err := p.cloud.Resources(ctx, cloud.FloatingIPKind, url.Values{"project_id": {p.cloud.ProjectID}})
	if cloud.LacksExtension(err) {
		return nil, nil
	}
	return found, err
}

// releaseAddressesOn comes before the deletion of the ports, after which nothing would show that their addresses were in place.
func (p *pass) releaseAddressesOn(ctx context.Context, ports ...string) error {
	found, err := p.projectAddresses(ctx)
	where := place{recorded: true, ports: ports}
	for _, ip := range found {
		if ip.PortID != "" && slices.Contains(ports, ip.PortID) && p.addressEvidence(ip, where).Maker != owner.Unknown {
			err = cmp.Or(err, p.releaseAddress(ctx, ip, where))
		}
	}
	return err
}

// releaseOtherAddresses ends a deletion, with those that were on no load balancer, on no bastion and in no pool's status.
func (p *pass) releaseOtherAddresses(ctx context.Context) (why *cause.Cause) {
	asked := p.Clock.Now()
	found, err := p.projectAddresses(ctx)
	if err != nil {
		return cause.Of(err)
	}
	p.account(addressTarget, asked, found, nil)
	for _, ip := range found {
		where := place{recorded: p.inUse(ip.Address), mayBeDetached: p.handedOver(ip.Address)}
		if maker := p.addressEvidence(ip, where).Maker; maker == owner.Ours || ip.Description == p.description() {
			why = cause.FirstProblem(why, cause.Of(p.releaseAddress(ctx, ip, where)))
		}
	}
	return why
}
