package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
)

// An ID or a token in an object is a claim and no proof, since objects get copied.

// Claimant is an OpenStackServer that has the same name as ours, or names the same server.
type Claimant struct {
	types.NamespacedName
	Record  Record
	Created time.Time
	Served  bool
}

// ReadNamesakes fills in Namesakes: the OpenStackServers of this name in other namespaces.
type ReadNamesakes struct{}

func (ReadNamesakes) String() string { return "read the namesakes" }

// checkToken stops a copy in another namespace, which has the original's name and token.
func checkToken(f Facts) decision {
	if d := f.run(ReadNamesakes{}); d.stops() {
		return d
	}
	for _, other := range f.Namesakes {
		if f.Loaded.Token != "" && other.Record.Token == f.Loaded.Token && outranks(other, f.Object.Claimant, &cloud.Server{}) {
			return stop(notOwned("belongs to another machine"))
		}
	}
	return proceed
}

// neighbours are the namesakes that may have made something in our project.
func (f Facts) neighbours() []Claimant {
	return slices.DeleteFunc(slices.Clone(f.Namesakes), func(other Claimant) bool {
		return other.Record.MadeNothing() || cmp.Or(other.Record.Location, f.Location) != f.Location
	})
}

// neighbourRecords reports whether a namesake records this port or server.
func (f Facts) neighbourRecords(id string) bool {
	return slices.ContainsFunc(f.neighbours(), func(other Claimant) bool {
		return id == other.Record.ServerID || slices.Contains(other.Record.PortIDs, id)
	})
}

// checkClaim stops unless the server that the record names is this object's.
func checkClaim(f Facts) decision {
	server := f.Server
	// Each of these ties the server to the object, and a copy lacks all three.
	tied := creates.TokenIsFor(server.Stamp.Owner, f.Object.Name) || server.Name == f.Object.Name || f.Status.InstanceID == server.ID
	if !tied {
		if d := f.run(ReadAttachedPorts{ServerID: server.ID}); d.stops() {
			return d
		}
		tied = slices.ContainsFunc(f.AttachedPorts, func(port cloud.Port) bool { return slices.Contains(f.portNames(), port.Name) })
	}
	outranked := slices.ContainsFunc(f.Claimants, func(other Claimant) bool { return outranks(other, f.Object.Claimant, server) })

	evidence := ownership.Evidence{
		// An object that was made again for its server has yet to take over the token.
		Maker:        ownership.MakerOf(server.Stamp, cmp.Or(f.Record.Token, server.Stamp.Owner), true),
		OtherProject: server.ProjectID != "" && server.ProjectID != f.Location.Project,
	}
	switch {
	case outranked, !creates.TokenMayBeFor(server.Stamp.Owner, f.Object.Name):
		evidence.Maker = ownership.Another
	case !tied && evidence.Maker != ownership.Another:
		evidence.Maker = ownership.Unknown
	}
	switch {
	case evidence.Allows(ownership.Delete):
		return proceed
	case evidence.OtherProject:
		return stop(notOwned("is in another project than the credentials'").WithDetail("server %s", server.ID))
	default:
		return stop(notOwned("belongs to another machine").WithDetail("server %s", server.ID))
	}
}

// outranks reports whether a has a better claim to a server than b. The first sign that only one of them has decides.
func outranks(a, b Claimant, server *cloud.Server) bool {
	signs := []func(Claimant) bool{
		func(c Claimant) bool { return server.Stamp.Owner != "" && server.Stamp.Owner == c.Record.Token },
		func(c Claimant) bool { return server.Name == c.Name },
		func(c Claimant) bool { return c.Served },
	}
	for _, has := range signs {
		if has(a) != has(b) {
			return has(a)
		}
	}
	if !a.Created.Equal(b.Created) {
		return a.Created.Before(b.Created)
	}
	return a.String() < b.String()
}

func notOwned(trouble string) *cause.Cause {
	return cause.New(api.InstanceNotOwnedReason, "The server that this machine names %s", trouble)
}

func isNotOwned(why *cause.Cause) bool { return why != nil && why.Reason == api.InstanceNotOwnedReason }
