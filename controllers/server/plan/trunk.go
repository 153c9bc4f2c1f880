package plan

import (
	"slices"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
)

// A trunk belongs to its parent port. Its sub-ports are added by others, and go with the machine as they do under stock.

// Finding trunks.

// ReadTrunk adds to Trunks, unless the port has none.
type ReadTrunk struct{ PortID string }

func (a ReadTrunk) String() string { return "read the trunk of port " + a.PortID }

func (f Facts) expectsTrunkOn(port cloud.Port) bool {
	return slices.ContainsFunc(f.portOutlines(), func(outline infrav1.ResolvedPortSpec) bool {
		return outline.Name == port.Name && ptr.Deref(outline.Trunk, false)
	})
}

// Creating trunks.

// CreateTrunk adds to Trunks. A port has one trunk at most, so this create needs no record.
type CreateTrunk struct{ Parent cloud.Port }

func (a CreateTrunk) String() string { return "create a trunk on port " + a.Parent.ID }

func (f Facts) createTrunk(index int, parent cloud.Port) decision {
	spec := f.Resolved.Ports[index]
	if !ptr.Deref(spec.Trunk, false) {
		return proceed
	}
	if _, parentIsNew := f.NewPorts[index]; !parentIsNew {
		if d := f.run(ReadTrunk{PortID: parent.ID}); d.stops() {
			return d
		}
	}
	trunk := f.Trunks[parent.ID]
	if trunk == nil {
		return f.run(CreateTrunk{Parent: parent})
	}
	return f.tag(cloud.TrunkKind, trunk.ID, trunk.Tags, spec.Tags)
}

// Deleting trunks and sub-ports.

// DeleteTrunk deletes a trunk, which frees its sub-ports.
type DeleteTrunk struct {
	ID     string
	Parent cloud.Port
}

func (a DeleteTrunk) String() string { return "delete trunk " + a.ID }

func (a DeleteTrunk) explain(err error) *cause.Cause {
	return cause.Of(err).WithDetail("trunk %s", a.ID)
}

// deleteTrunkOn records the sub-ports first, since only the trunk shows whose they are.
func deleteTrunkOn(parent cloud.Port) step {
	return func(f Facts) decision {
		d, trunk := f.run(ReadTrunk{PortID: parent.ID}), f.Trunks[parent.ID]
		if trunk == nil {
			return d
		}
		ids := slices.Clone(f.Record.SubportIDs)
		for _, subport := range trunk.Subports {
			if !slices.Contains(ids, subport.PortID) {
				ids = append(ids, subport.PortID)
			}
		}
		f.Record.SubportIDs = ids
		return update(f.Record).and(f.write(DeleteTrunk{ID: trunk.ID, Parent: parent}))
	}
}

func (f Facts) subportEvidence(port cloud.Port) ownership.Evidence {
	evidence := ownership.Evidence{
		Maker:        ownership.MakerOf(port.Stamp(), f.Record.Token, true),
		OtherProject: port.ProjectID != "" && port.ProjectID != f.Location.Project,
	}
	if port.DeviceID != "" && port.DeviceOwner != "trunk:subport" {
		evidence.UsedBy = "device " + port.DeviceID
	}
	return evidence
}

func deleteSubports(f Facts) decision {
	if len(f.Subports) == 0 {
		return proceed
	}
	steps := []step{startGrace}
	for _, port := range f.Subports {
		steps = append(steps, deleteSubport(port))
	}
	return f.eachOf(steps...)
}

func deleteSubport(port cloud.Port) step {
	return func(f Facts) decision {
		if objection := f.subportEvidence(port).Objection(ownership.Delete); objection != "" {
			return leaveBecause(objection, "sub-port %s", port.ID)
		}
		d := f.write(DeletePort{Port: port})
		if d.cause != nil && d.cause.Reason == api.PortDeleteFailedReason && f.graceIsOver() {
			return leave("sub-port %s, which Neutron would not delete", port.ID)
		}
		return d
	}
}

// awaitFreedSubports leaves those of a trunk that has just been deleted to the next reconcile, whose survey has them.
func awaitFreedSubports(f Facts) decision {
	for _, trunk := range f.Trunks {
		if len(trunk.Subports) > 0 && f.succeeded(DeleteTrunk{ID: trunk.ID}) {
			return decision{cause: cause.Deleting(), requeueNow: true}
		}
	}
	return proceed
}
