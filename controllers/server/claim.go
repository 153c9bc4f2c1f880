package server

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// An ID or a token in an object is a claim and no proof, since objects get copied.

// claimIndex finds the OpenStackServers of all namespaces by their name, and by the server that they name.
const claimIndex = "claims"

func claimKeys(object client.Object) []string {
	if id := recordedID(object.(*infrav1alpha1.OpenStackServer)); id != "" {
		return []string{object.GetName(), id}
	}
	return []string{object.GetName()}
}

// recordedID prefers the annotation, which is written first, until the server has served. Stock writes only status.
func recordedID(object *infrav1alpha1.OpenStackServer) string {
	inStatus := ptr.Deref(object.Status.InstanceID, "")
	if object.Status.Ready && inStatus != "" {
		return inStatus
	}
	return cmp.Or(object.Annotations[api.InstanceIDAnnotation], inStatus)
}

// othersWith lists the other objects that have this name or server ID. They are the cache's own, and must not be changed.
func (p *pass) othersWith(ctx context.Context, key string) ([]infrav1alpha1.OpenStackServer, *cause.Cause) {
	found := &infrav1alpha1.OpenStackServerList{}
	err := p.Client.List(ctx, found, client.MatchingFields{claimIndex: key}, client.UnsafeDisableDeepCopy)
	isSelf := func(other infrav1alpha1.OpenStackServer) bool { return client.ObjectKeyFromObject(&other) == p.key }
	return slices.DeleteFunc(found.Items, isSelf), cause.OfKubernetes("list the OpenStackServers", err)
}

// checkToken returns a cause for a copy in another namespace, which has the original's name and token.
func (p *pass) checkToken(ctx context.Context) *cause.Cause {
	others, why := p.othersWith(ctx, p.key.Name)
	others = slices.DeleteFunc(others, func(other infrav1alpha1.OpenStackServer) bool { return p.token == "" || owner.Token(&other) != p.token })
	if outranked(p.server, &cloud.Server{}, others) {
		return notOwned("belongs to another machine")
	}
	return why
}

// checkClaim returns a cause unless the server is this object's. It asks Neutron only about one that was renamed.
func (p *pass) checkClaim(ctx context.Context, server *cloud.Server) *cause.Cause {
	others, why := p.othersWith(ctx, server.ID)
	if why != nil {
		return why
	}
	var attached []cloud.Port
	if !showsItsOwner(p.server, server) {
		var err error
		if attached, err = p.cloud.PortsOf(ctx, server.ID); err != nil {
			return cause.Of(err)
		}
	}
	return judgeClaim(p.server, p.token, p.cloud.ProjectID, server, attached, others)
}

// showsItsOwner reports whether something that a copy lacks ties the server to the object.
func showsItsOwner(object *infrav1alpha1.OpenStackServer, server *cloud.Server) bool {
	return owner.Bound(server.Stamp.Owner, object.Name) || server.Name == object.Name || ptr.Deref(object.Status.InstanceID, "") == server.ID
}

// judgeClaim is given the server's ports, and the other objects that name it.
func judgeClaim(object *infrav1alpha1.OpenStackServer, token, project string, server *cloud.Server, attached []cloud.Port, others []infrav1alpha1.OpenStackServer) *cause.Cause {
	names := resolve.PortNames(object.Name, &object.Spec)
	holdsOurPort := slices.ContainsFunc(attached, func(port cloud.Port) bool { return slices.Contains(names, port.Name) })
	stamp := server.Stamp.Owner
	// An object that was made again for its server has yet to take over the token.
	e := owner.Evidence{
		Maker:        owner.MakerOf(server.Stamp, cmp.Or(token, stamp), true),
		OtherProject: cmp.Or(server.ProjectID, project) != project,
	}
	switch {
	case !owner.Fits(stamp, object.Name), outranked(object, server, others):
		e.Maker = owner.Another
	case e.Maker != owner.Another && !showsItsOwner(object, server) && !holdsOurPort:
		e.Maker = owner.Unknown
	}
	switch {
	case e.Allows(owner.Delete):
		return nil
	case e.OtherProject:
		return notOwned("is in another project than the credentials'").WithDetail("server %s", server.ID)
	default:
		return notOwned("belongs to another machine").WithDetail("server %s", server.ID)
	}
}

// outranked reports whether another object has the better claim: by the server's stamp, by its name, by having served, or by age.
func outranked(object *infrav1alpha1.OpenStackServer, server *cloud.Server, others []infrav1alpha1.OpenStackServer) bool {
	rank := func(o *infrav1alpha1.OpenStackServer) (rank int) {
		for _, holds := range []bool{server.Stamp.Owner != "" && server.Stamp.Owner == owner.Token(o), server.Name == o.Name, o.Status.Ready} {
			if rank *= 2; holds {
				rank++
			}
		}
		return rank
	}
	return slices.ContainsFunc(others, func(other infrav1alpha1.OpenStackServer) bool {
		return cmp.Or(rank(&other)-rank(object), object.CreationTimestamp.Compare(other.CreationTimestamp.Time),
			cmp.Compare(client.ObjectKeyFromObject(object).String(), client.ObjectKeyFromObject(&other).String())) > 0
	})
}

func notOwned(trouble string) *cause.Cause {
	return cause.New(api.InstanceNotOwnedReason, "The server that this machine names %s", trouble)
}
