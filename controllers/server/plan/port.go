package plan

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/resolve"
)

func portTarget(index int) string { return "port/" + strconv.Itoa(index) }

func (o Object) portTargets() (targets []string) {
	for index := range o.Spec.Ports {
		targets = append(targets, portTarget(index))
	}
	return targets
}

func (f Facts) portNames() []string { return resolve.PortNames(f.Object.Name, f.Object.Spec) }

// portOutlines is what the spec says of its ports without a look-up.
func (f Facts) portOutlines() []infrav1.ResolvedPortSpec {
	return resolve.PortOutlines(f.Object.Name, f.Object.ClusterName, f.Object.Spec)
}

// Finding ports.

// FindPorts begins a survey. It fills in SurveyedAt, Ports and Subports.
type FindPorts struct{ Names, IDs, SubportIDs []string }

func (FindPorts) String() string { return "find ports" }

// findPorts goes by name as well as by record, since stock leaves unrecorded ports.
func findPorts(f Facts) decision {
	return f.try(FindPorts{Names: f.portNames(), IDs: f.Record.PortIDs, SubportIDs: f.Record.SubportIDs})
}

func (f Facts) portsUnknown() *cause.Cause { return f.failure(FindPorts{}) }

// Owning ports.

func (f Facts) recordsPort(port cloud.Port) bool { return slices.Contains(f.Record.PortIDs, port.ID) }

// fitsPort reports whether a port has the name and the network of one place in the spec.
func (f Facts) fitsPort(index int, port cloud.Port) bool {
	return port.Name == f.portNames()[index] && f.isOnNetwork(index, port)
}

// isOnNetwork is also true if only a look-up could tell.
func (f Facts) isOnNetwork(index int, port cloud.Port) bool {
	if index < len(f.Resolved.Ports) {
		return f.Resolved.Ports[index].NetworkID == port.NetworkID
	}
	network := f.Object.Spec.Ports[index].Network
	return network == nil || ptr.Deref(network.ID, port.NetworkID) == port.NetworkID
}

// portIndex returns the place in the spec that a port fits, or -1.
func (f Facts) portIndex(port cloud.Port) int {
	for index := range f.Object.Spec.Ports {
		if f.fitsPort(index, port) {
			return index
		}
	}
	return -1
}

// portMaker takes a port without a stamp for stock's if it has two of three: the record, the name and the description.
func (f Facts) portMaker(port cloud.Port) ownership.Maker {
	recorded := f.recordsPort(port)
	if port.Stamp().Owner == "" && !recorded && f.neighbourRecords(port.ID) {
		return ownership.Another
	}
	named := f.portIndex(port) >= 0
	described := slices.ContainsFunc(slices.Concat(f.portOutlines(), f.Resolved.Ports), func(spec infrav1.ResolvedPortSpec) bool {
		return spec.Description == port.Description
	})
	likeStocks := recorded && named || recorded && described || named && described
	return ownership.MakerOf(port.Stamp(), f.Record.Token, likeStocks)
}

// portEvidence also stands for the port's trunk, which is part of it: Neutron deletes no port that has one.
func (f Facts) portEvidence(port cloud.Port) ownership.Evidence {
	evidence := ownership.Evidence{Maker: f.portMaker(port)}
	if port.DeviceOwner != "" && !strings.HasPrefix(port.DeviceOwner, "compute:") {
		evidence.UsedBy = strings.TrimSpace(cause.Clean(port.DeviceOwner) + " " + port.DeviceID)
	}
	for _, server := range f.Servers {
		if server.ID == port.DeviceID && server.ID != f.Record.ServerID && !f.goesWithItsAttempt(server) {
			evidence.UsedBy = "server " + server.ID
		}
	}
	return evidence
}

// ownsPort reports whether a port is one of the object's, whoever has it now: by its stamp, by the record, or as in stock by name and network.
func (f Facts) ownsPort(port cloud.Port) bool {
	maker := f.portMaker(port)
	matches := maker == ownership.Ours || f.recordsPort(port) || f.portIndex(port) >= 0
	return matches && ownership.Evidence{Maker: maker}.Allows(ownership.Adopt)
}

// portsInUse returns the port for each place in the spec, or nil: the new one, else the recorded one, else the oldest.
func (f Facts) portsInUse() []*cloud.Port {
	chosen := make([]*cloud.Port, len(f.Object.Spec.Ports))
	for index := range chosen {
		if port, isNew := f.NewPorts[index]; isNew {
			chosen[index] = &port
			continue
		}
		for i, port := range f.Ports {
			if !f.ownsPort(port) || f.isAbandoned(port.Stamp()) || slices.Contains(chosen, &f.Ports[i]) {
				continue
			}
			recordedHere := index < len(f.Loaded.PortIDs) && f.Loaded.PortIDs[index] == port.ID && f.isOnNetwork(index, port)
			strangersHaveIt := port.DeviceID != "" && port.Stamp().Owner == ""
			if recordedHere || chosen[index] == nil && f.fitsPort(index, port) && !strangersHaveIt {
				chosen[index] = &f.Ports[i]
			}
		}
	}
	return chosen
}

func (f Facts) usesPort(port cloud.Port) bool {
	return slices.ContainsFunc(f.portsInUse(), func(used *cloud.Port) bool { return used != nil && used.ID == port.ID })
}

// portsAreReplaceable is false if one of them is not Candor's, and so may have settings that the spec lacks.
func (f Facts) portsAreReplaceable() bool {
	return !slices.ContainsFunc(f.portsInUse(), func(port *cloud.Port) bool { return port != nil && port.Stamp().Owner == "" })
}

// requireFreePorts stops at a port that has a name which the server needs, and is not free for it.
func requireFreePorts(f Facts) decision {
	for index, chosen := range f.portsInUse() {
		if chosen != nil && chosen.DeviceID != "" {
			return stop(nameConflict("port", chosen.Name, chosen.ID, "is in use by a server").WithDetail("server %s", chosen.DeviceID))
		}
		for _, port := range f.Ports {
			isForeign := !f.stampedOurs(port.Stamp()) && (!f.ownsPort(port) || port.DeviceID != "")
			if chosen == nil && f.fitsPort(index, port) && isForeign {
				return stop(nameConflict("port", port.Name, port.ID, "belongs to another machine"))
			}
		}
	}
	return proceed
}

// Creating ports.

// CreatePort adds to NewPorts.
type CreatePort struct {
	Index int
	Spec  infrav1.ResolvedPortSpec
	Stamp cloud.Stamp
}

func (a CreatePort) String() string                   { return "create " + a.target() }
func (a CreatePort) target() string                   { return portTarget(a.Index) }
func (a CreatePort) record(f Facts, err error) Record { return f.answered(a, err) }

// SetTags replaces the tags of a port or a trunk.
type SetTags struct {
	Kind cloud.Kind
	ID   string
	Tags []string
}

func (a SetTags) String() string { return "tag " + a.Kind.Noun() + " " + a.ID }

func (f Facts) missingPorts() (targets []string) {
	for index, port := range f.portsInUse() {
		if port == nil {
			targets = append(targets, portTarget(index))
		}
	}
	return targets
}

func recordPorts(f Facts) decision {
	f.Record.PortIDs = idsUpToGap(f.portsInUse())
	return update(f.Record)
}

func countAttemptsOfPorts(f Facts) decision {
	for _, port := range f.Ports {
		f.Record.Creates.Latest = f.latestAttemptWith(port.Stamp())
	}
	return update(f.Record)
}

// idsUpToGap stops at the first port that is missing, since stock needs the list aligned with the resolved ports.
func idsUpToGap(ports []*cloud.Port) (ids []string) {
	for _, port := range ports {
		if port == nil {
			break
		}
		ids = append(ids, port.ID)
	}
	return ids
}

// createPorts finishes each port, with its tags and trunk, before it turns to the next.
func createPorts(f Facts) decision {
	for index, port := range f.portsInUse() {
		spec := f.Resolved.Ports[index]
		if port == nil {
			return f.send(CreatePort{Index: index, Spec: spec, Stamp: f.stamp()})
		}
		if d := f.tag(cloud.PortKind, port.ID, port.Tags, spec.Tags); d.stops() {
			return d
		}
		if d := f.createTrunk(index, *port); d.stops() {
			return d
		}
	}
	return proceed
}

func (f Facts) tag(kind cloud.Kind, id string, has, wanted []string) decision {
	wanted = slices.Sorted(slices.Values(wanted))
	if len(wanted) == 0 || slices.Equal(wanted, slices.Sorted(slices.Values(has))) {
		return proceed
	}
	return f.run(SetTags{Kind: kind, ID: id, Tags: wanted})
}

func (f Facts) portsMadeBy(c creates.Create) (results []result) {
	for _, port := range f.Ports {
		if c.Target == portTarget(f.portIndex(port)) && f.madeBy(c, port.Stamp()) {
			spare := f.portIsUnneeded(port, c) && f.portEvidence(port).Allows(ownership.Delete)
			results = append(results, result{port.ID, spare})
		}
	}
	return results
}

// portIsUnneeded judges a port that an unconfirmed create has made.
func (f Facts) portIsUnneeded(port cloud.Port, c creates.Create) bool {
	switch {
	case port.DeviceID != "" || f.recordsPort(port):
		return false
	case f.Record.ServerID == "":
		return !f.usesPort(port)
	case len(f.Record.PortIDs) == len(f.Object.Spec.Ports):
		return true
	default:
		// A server that is being built has yet to take its ports, and may want any but those that a later attempt passed over.
		passedOver := !alive(f.Server) || f.Server.Stamp.AttemptNumber() > c.Attempt
		return c.Attempt != creates.UnknownAttempt && passedOver
	}
}

// Deleting ports.

// DeletePort deletes a port.
type DeletePort struct {
	Port      cloud.Port
	Duplicate bool
	// AfterTrunk is set once the port's trunk is out of the way.
	AfterTrunk bool
}

func (a DeletePort) String() string {
	if a.AfterTrunk {
		return "delete port " + a.Port.ID + " after its trunk"
	}
	return "delete port " + a.Port.ID
}

func (a DeletePort) explain(err error) *cause.Cause {
	return cause.Of(err).WithDetail("port %s", a.Port.ID)
}

// deletePort finds out from Neutron's 409 about a trunk that someone else has put on the port.
func deletePort(port cloud.Port) step {
	return func(f Facts) decision {
		duplicate := !f.Object.Deleting && port.Stamp().AttemptNumber() >= f.Record.Creates.AbandonedBelow
		deletion := DeletePort{Port: port, Duplicate: duplicate}
		if !f.expectsTrunkOn(port) && !cause.HasStatus(f.errorOf(deletion), http.StatusConflict) {
			return f.write(deletion)
		}
		deletion.AfterTrunk = true
		return f.inOrder(deleteTrunkOn(port), writing(deletion))
	}
}

func deleteDuplicatePorts(f Facts) decision {
	var steps []step
	for _, port := range f.Ports {
		if f.isDuplicate(port.ID) {
			steps = append(steps, deletePort(port))
		}
	}
	return f.eachOf(steps...)
}

// deleteUnusedPorts removes those of abandoned attempts, and any other that the next server will not have.
func deleteUnusedPorts(f Facts) decision {
	var steps []step
	for _, port := range f.Ports {
		if f.usesPort(port) || !f.portEvidence(port).Allows(ownership.Delete) {
			continue
		}
		if f.recordsPort(port) {
			// It leaves the status first: stock leaks a port at every reconcile for a recorded ID that is dead.
			f.Record.PortIDs = nil
			return decision{record: &f.Record, cause: cause.Provisioning(), yieldsTo: Problems{All: true}, requeueNow: true}
		}
		steps = append(steps, deletePort(port))
	}
	return f.eachOf(steps...)
}

// deletePorts is for the object's deletion.
func deletePorts(f Facts) decision {
	var steps []step
	var left decision
	for _, port := range f.Ports {
		evidence := f.portEvidence(port)
		// A stranger's port that only has the name is nothing that the object leaves.
		strangers := evidence.UsedBy != "" && port.Stamp().Owner == "" && !f.recordsPort(port)
		switch objection := evidence.Objection(ownership.Delete); {
		case objection == "":
			steps = append(steps, deletePort(port))
		case f.ownsPort(port) && !strangers:
			left = left.and(leaveBecause(objection, "port %s (%s)", port.Name, port.ID))
		}
	}
	return f.eachOf(steps...).and(stop(f.portsUnknown())).and(left)
}
