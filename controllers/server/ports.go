package server

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/record"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// surveyPorts comes before the finalizer, so that a machine whose name is taken never claims anything.
func (a *attempt) surveyPorts(ctx context.Context) *cause.Cause {
	found, why := a.findPorts(ctx)
	if why != nil {
		return why
	}
	recorded := a.recordedPorts()
	for i, spec := range a.server.Status.Resolved.Ports {
		var chosen, foreign *cloud.Port
		for j := range found {
			port := &found[j]
			isRecorded := i < len(recorded) && recorded[i] == port.ID
			switch {
			case port.NetworkID != spec.NetworkID || port.Name != spec.Name && !isRecorded:
			case !a.mayOwnPort(*port) || port.DeviceID != "" && port.Owner() == "" && !isRecorded:
				foreign = port
			case chosen == nil || isRecorded:
				chosen = port
			}
		}
		switch {
		case chosen == nil && foreign != nil:
			return nameConflict("port", spec.Name, foreign.ID, "belongs to another machine")
		case chosen != nil && chosen.DeviceID != "":
			// The next attempt looks at that server: it may be ours, from a create that landed late.
			a.memory.noServer = false
			return nameConflict("port", spec.Name, chosen.ID, "is in use by a server").WithDetail("server %s", chosen.DeviceID)
		}
		a.ports = append(a.ports, chosen)
	}
	for i, port := range found {
		if port.DeviceID == "" && a.mayOwnPort(port) && !slices.Contains(a.ports, &found[i]) {
			a.sparePorts = append(a.sparePorts, port)
		}
	}
	return nil
}

// retireOfferedPorts keeps two creates from naming one port. Nova accepts both, and the build that fails
// then unbinds the port from the other, even if that serves by then. A volume has Nova refuse the second create.
func (a *attempt) retireOfferedPorts(ctx context.Context) *cause.Cause {
	if !a.memory.portsOffered || len(resolve.Volumes(a.key.Name, &a.server.Spec)) > 0 {
		return nil
	}
	for i, port := range a.ports {
		// One that Candor did not make may have settings that the spec lacks.
		if port == nil || !a.stampedOurs(port.Owner()) {
			continue
		}
		// Stock leaks a port at every reconcile for an ID that is dead.
		a.renewing, a.server.Status.Resources.Ports = true, nil
		if why := a.ExplainWrite("update the OpenStackServer's status", a.writeStatus(ctx)); why != nil {
			return why
		}
		if why := a.removePort(ctx, *port, ptr.Deref(a.server.Status.Resolved.Ports[i].Trunk, false)); why != nil {
			return why
		}
		a.ports[i], a.memory.createsDoomed = nil, true
	}
	a.memory.portsOffered = false
	return nil
}

// notePort emits stock's Event for a port or trunk.
func (p *pass) notePort(reason, format string, args ...any) {
	if !p.renewing {
		record.Eventf(p.server, reason, format, args...)
	}
}

func (a *attempt) ensurePorts(ctx context.Context) *cause.Cause {
	// First, since a spare may hold the address or the quota that is needed.
	for _, spare := range a.sparePorts {
		if why := a.removeDuplicatePort(ctx, spare); why != nil {
			return why
		}
	}
	resources := a.server.Status.Resources
	resources.Ports = nil
	for i, spec := range a.server.Status.Resolved.Ports {
		port, created := a.ports[i], a.ports[i] == nil
		if created {
			var err error
			if port, err = a.cloud.CreatePort(ctx, spec, a.token()); err != nil {
				return a.createFailed(ctx, err, cause.Inputs{})
			}
			a.notePort("SuccessfulCreatePort", "Created port %s with id %s", port.Name, port.ID)
		}
		resources.Ports = append(resources.Ports, infrav1.PortStatus{ID: port.ID})
		if why := a.tag(ctx, "ports", port.ID, port.Tags, spec.Tags); why != nil {
			return why
		}
		if ptr.Deref(spec.Trunk, false) {
			if why := a.ensureTrunk(ctx, port, created, spec.Tags); why != nil {
				return why
			}
		}
	}
	return nil
}

func (a *attempt) ensureTrunk(ctx context.Context, parent *cloud.Port, newParent bool, tags []string) *cause.Cause {
	var trunk *cloud.Trunk
	var err error
	if !newParent {
		if trunk, err = a.cloud.TrunkOf(ctx, parent.ID); err != nil {
			return cause.Of(err)
		}
	}
	if trunk == nil {
		// A port has one trunk at most, so a create that lands late cannot leave two.
		if trunk, err = a.cloud.CreateTrunk(ctx, parent); err != nil {
			return cause.Of(err)
		}
		a.notePort("SuccessfulCreateTrunk", "Created trunk %s with id %s", parent.Name, trunk.ID)
	}
	return a.tag(ctx, "trunks", trunk.ID, trunk.Tags, tags)
}

func (a *attempt) tag(ctx context.Context, collection, id string, has, wanted []string) *cause.Cause {
	wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
	if len(wanted) == 0 || slices.Equal(wanted, slices.Sorted(slices.Values(has))) {
		return nil
	}
	return cause.Of(a.cloud.SetTags(ctx, collection, id, wanted))
}
