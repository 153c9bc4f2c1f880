package server

import (
	"context"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// removePorts goes by name as well as by record, since stock leaves unrecorded ports.
func (r *removal) removePorts(ctx context.Context) *cause.Cause {
	ports, why := r.findOwnPorts(ctx)
	var trunks []string
	for _, outline := range resolve.PortOutlines(r.key.Name, "", &r.server.Spec) {
		if ptr.Deref(outline.Trunk, false) {
			trunks = append(trunks, outline.Name)
		}
	}
	for _, port := range ports {
		inUse, err := r.usedByStranger(ctx, port)
		switch {
		case err != nil:
			why = cause.Worst(why, cause.Of(err))
		case !inUse:
			why = cause.Worst(why, r.removePort(ctx, port, slices.Contains(trunks, port.Name)))
		case port.Owner() != "" || slices.Contains(r.recordedPorts(), port.ID):
			r.left = append(r.left, "port "+port.Name+" ("+port.ID+"), which server "+port.DeviceID+" now uses")
		}
	}
	return cause.Worst(why, r.removeSubports(ctx))
}

func (r *removal) usedByStranger(ctx context.Context, port cloud.Port) (bool, error) {
	if port.DeviceID == "" || port.DeviceID == r.instanceID() {
		return false, nil
	}
	if !r.stampedOurs(port.Owner()) && !slices.Contains(r.recordedPorts(), port.ID) {
		return true, nil
	}
	holder, err := r.cloud.Server(ctx, port.DeviceID)
	return holder != nil && !holder.Deleted(), err
}

// removePort finds out from Neutron's 409 about a trunk that someone else put on the port.
func (p *pass) removePort(ctx context.Context, port cloud.Port, expectTrunk bool) *cause.Cause {
	var err error
	if !expectTrunk {
		err = p.cloud.DeletePort(ctx, port.ID)
	}
	if expectTrunk || cause.HasStatus(err, 409) {
		if why := p.removeTrunk(ctx, port); why != nil {
			return why
		}
		err = p.cloud.DeletePort(ctx, port.ID)
	}
	if err != nil {
		return cause.Of(err).WithDetail("port %s", port.ID)
	}
	p.notePort("SuccessfulDeletePort", "Deleted port with id %s", port.ID)
	return nil
}

// removeTrunk notes the sub-ports first: once the trunk is gone, nothing else tells that they were its own.
func (p *pass) removeTrunk(ctx context.Context, parent cloud.Port) *cause.Cause {
	if supported, err := p.cloud.HasExtension(ctx, cloud.TrunkExtension); !supported {
		return cause.Of(err)
	}
	trunk, err := p.cloud.TrunkOf(ctx, parent.ID)
	if trunk == nil {
		return cause.Of(err)
	}
	subports := p.pendingSubports()
	for _, subport := range trunk.Subports {
		subports = append(subports, subport.PortID)
	}
	slices.Sort(subports)
	why := p.annotate(ctx, func(set func(key, value string)) {
		set(api.SubportsAnnotation, strings.Join(slices.Compact(subports), ","))
	})
	if why != nil {
		return why
	}
	if err := p.cloud.DeleteTrunk(ctx, trunk.ID); err != nil {
		return cause.Of(err).WithDetail("trunk %s", trunk.ID)
	}
	p.notePort("SuccessfulDeleteTrunk", "Deleted trunk %s with id %s", parent.Name, trunk.ID)
	return nil
}

func (p *pass) pendingSubports() []string {
	return strings.FieldsFunc(p.server.Annotations[api.SubportsAnnotation], func(r rune) bool { return r == ',' })
}

func (r *removal) removeSubports(ctx context.Context) (why *cause.Cause) {
	for _, id := range r.pendingSubports() {
		if err := r.cloud.DeletePort(ctx, id); err != nil {
			why = cause.Worst(why, cause.Of(err).WithDetail("sub-port %s", id))
		}
	}
	return why
}
