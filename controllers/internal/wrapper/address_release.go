package wrapper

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

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
)

// addressDeletedEvent is stock's reason, as its recorder spells it.
const addressDeletedEvent = "Successfuldeletefloatingip"

// Place is where an object expects one of its floating IPs to be.
type Place struct {
	// Recorded is set if more than its description ties the address to the object.
	Recorded bool
	// Ports are the object's own. MayBeDetached is set if being on none is in the ordinary course of things.
	Ports         []string
	MayBeDetached bool
}

// AddressEvidence gathers what the address itself shows.
func (w *Wrapper) AddressEvidence(ip cloud.FloatingIP, where Place) ownership.Evidence {
	stamp, described := ip.Stamp(), cloud.Unstamped(ip.Description) == w.kind.Description()
	evidence := ownership.Evidence{
		Maker:        ownership.MakerOf(stamp, w.Record.Token, where.Recorded && described),
		OtherProject: w.IsElsewhere(ip.Resource),
		Supplied:     w.kind.Supplied(ip.Address),
	}
	if where.Recorded && creates.TokenIsFor(stamp.Owner, w.Key.String()) {
		// The object had another token before it was applied again without its annotations.
		evidence.Maker = ownership.Ours
	}
	switch {
	case ip.PortID != "" && !slices.Contains(where.Ports, ip.PortID):
		evidence.UsedBy = "port " + ip.PortID
	case !described:
		evidence.Changed = "changed the description of"
	case ip.PortID == "" && !where.MayBeDetached && !w.IsUnconfirmed(stamp), w.Object.GetAnnotations()[api.KeptAddressAnnotation] == ip.Address:
		evidence.Changed = "detached or moved"
	}
	return evidence
}

// objectionToRelease puts the address to the ownership rule, and returns "" if it may be deleted.
func (w *Wrapper) objectionToRelease(ctx context.Context, ip cloud.FloatingIP, where Place) (string, error) {
	evidence := w.AddressEvidence(ip, where)
	namer, err := w.namerOf(ctx, ip.Address)
	if err != nil {
		return "", cause.OfKubernetes("list the clusters and pools", err)
	}
	evidence.UsedBy = cmp.Or(evidence.UsedBy, namer)
	return evidence.Objection(ownership.Delete), nil
}

// releaseAddress deletes an address if the ownership rule allows, and else warns of it, unless the spec supplies it.
func (w *Wrapper) releaseAddress(ctx context.Context, ip cloud.FloatingIP, where Place) error {
	objection, err := w.objectionToRelease(ctx, ip, where)
	if objection != "" && !w.kind.Supplied(ip.Address) {
		w.LeaveAddress(ctx, ip, objection)
	}
	if objection != "" || err != nil {
		return err
	}
	err = w.Cloud.DeleteResource(ctx, cloud.FloatingIPKind, ip.ID)
	if cause.HasStatus(err, http.StatusForbidden) && !cause.Of(err).Inconclusive() && w.Deleting() {
		// A policy does not pass.
		w.LeaveAddress(ctx, ip, "Neutron refuses to delete it: "+cause.Words(err))
		return nil
	}
	if err == nil {
		w.Events.Note(w.Object, addressDeletedEvent, "Deleted floating IP %s", ip.Address)
	}
	return err
}

// LeaveAddress warns of one that stays.
func (w *Wrapper) LeaveAddress(ctx context.Context, ip cloud.FloatingIP, because string) {
	w.Leave(ctx, fmt.Sprintf("floating IP %s (%s)", ip.Address, ip.ID), because)
}

// namerOf tells which kind of other object has the address in its spec, or returns "". Its name may be another tenant's business.
func (w *Wrapper) namerOf(ctx context.Context, address string) (string, error) {
	clusters, pools := &infrav1.OpenStackClusterList{}, &infrav1alpha1.OpenStackFloatingIPPoolList{}
	if err := cmp.Or(w.Client.List(ctx, clusters), w.Client.List(ctx, pools)); err != nil {
		return "", err
	}
	// Clouds with private ranges may have the same address.
	isNeighbour := func(other client.Object) bool {
		location := cloud.LocationIn(other.GetAnnotations())
		return other.GetUID() != w.Object.GetUID() && (!location.Known() || location == w.Cloud.Location())
	}
	for _, other := range clusters.Items {
		endpoint := other.Spec.ControlPlaneEndpoint
		if isNeighbour(&other) && (SuppliedBy(&other.Spec, address) || endpoint != nil && endpoint.Host == address) {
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

// SuppliedBy reports whether a cluster's spec names the address.
func SuppliedBy(spec *infrav1.OpenStackClusterSpec, address string) bool {
	return address == ptr.Deref(spec.APIServerFloatingIP, "") || spec.Bastion != nil && address == ptr.Deref(spec.Bastion.FloatingIP, "")
}

// ProjectAddresses lists the floating IPs of the project. A cloud without routers has none.
func (w *Wrapper) ProjectAddresses(ctx context.Context) ([]cloud.FloatingIP, error) {
	found, err := cloud.List[cloud.FloatingIP](ctx, w.Cloud, cloud.FloatingIPKind, url.Values{"project_id": {w.Cloud.ProjectID}})
	if cloud.LacksExtension(err) {
		return nil, nil
	}
	return found, err
}

// ReleaseAddressesOn comes before the deletion of the ports, after which nothing would show that their addresses were in place.
func (w *Wrapper) ReleaseAddressesOn(ctx context.Context, ports ...string) error {
	found, err := w.ProjectAddresses(ctx)
	where := Place{Recorded: true, Ports: ports}
	for _, ip := range found {
		if ip.PortID != "" && slices.Contains(ports, ip.PortID) && w.AddressEvidence(ip, where).Maker != ownership.Unknown {
			err = cmp.Or(err, w.releaseAddress(ctx, ip, where))
		}
	}
	return err
}

// ReleaseOtherAddresses ends a deletion, with those that were on no load balancer, on no bastion and in no pool's status.
func (w *Wrapper) ReleaseOtherAddresses(ctx context.Context) (why *cause.Cause) {
	asked := w.Clock.Now()
	found, err := w.ProjectAddresses(ctx)
	if err != nil {
		return cause.Of(err)
	}
	w.noteAddresses(asked, found)
	for _, ip := range found {
		where := Place{Recorded: w.kind.InUse(ip.Address), MayBeDetached: w.kind.HandedOver(ip.Address)}
		if maker := w.AddressEvidence(ip, where).Maker; maker == ownership.Ours || ip.Description == w.kind.Description() {
			why = cause.FirstProblem(why, cause.Of(w.releaseAddress(ctx, ip, where)))
		}
	}
	return why
}
