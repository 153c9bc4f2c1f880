package server

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// findRivals lists the namesakes in other namespaces that may have made something in our project.
func (p *pass) findRivals(ctx context.Context) ([]infrav1alpha1.OpenStackServer, error) {
	namesakes := &infrav1alpha1.OpenStackServerList{}
	err := p.Client.List(ctx, namesakes, client.MatchingFields{claimIndex: p.key.Name})
	return slices.DeleteFunc(namesakes.Items, func(other infrav1alpha1.OpenStackServer) bool {
		home := access.HomeOf(&other)
		elsewhere := home != access.Home{} && home != access.At(p.cloud)
		return other.Namespace == p.key.Namespace || elsewhere || !slices.Contains(other.Finalizers, infrav1alpha1.OpenStackServerFinalizer)
	}), err
}

// rivalRecords reports whether a namesake records this port or server. If that cannot be told, it does.
func (p *pass) rivalRecords(id string) bool {
	rivals, err := p.rivals()
	return err != nil || slices.ContainsFunc(rivals, func(rival infrav1alpha1.OpenStackServer) bool {
		resources := ptr.Deref(rival.Status.Resources, infrav1alpha1.ServerResources{})
		return id == ptr.Deref(rival.Status.InstanceID, "") || id == rival.Annotations[api.InstanceIDAnnotation] ||
			slices.Contains(resources.Ports, infrav1.PortStatus{ID: id})
	})
}

// stampedOurs reports whether a stamp is our token. No stamp is nobody's.
func (p *pass) stampedOurs(stamp string) bool { return stamp != "" && stamp == p.token() }

// mayOwnPort judges a port by its stamp, our record, or stock's name and network.
// It leaves aside which server uses the port.
func (p *pass) mayOwnPort(port cloud.Port) bool {
	if port.Owner() != "" {
		return p.stampedOurs(port.Owner())
	}
	if slices.Contains(p.recordedPorts(), port.ID) {
		return true
	}
	i := slices.Index(resolve.PortNames(p.key.Name, &p.server.Spec), port.Name)
	if i < 0 || p.rivalRecords(port.ID) {
		return false
	}
	network := p.networkOfPort(i)
	return network == "" || network == port.NetworkID
}

// networkOfPort is "" if only a look-up could tell.
func (p *pass) networkOfPort(i int) string {
	if resolved := p.server.Status.Resolved; resolved != nil && i < len(resolved.Ports) {
		return resolved.Ports[i].NetworkID
	}
	if network := p.server.Spec.Ports[i].Network; network != nil {
		return ptr.Deref(network.ID, "")
	}
	return ""
}

// ownsVolume judges a volume of the right name. Stock records none, so an
// unstamped one is ours if our server has it, or if nobody else could have made it.
func (p *pass) ownsVolume(volume cloud.Volume, wanted resolve.Volume) bool {
	if volume.Stamp.Owner != "" {
		return p.stampedOurs(volume.Stamp.Owner)
	}
	if len(volume.Attachments) > 0 {
		return p.attachedToUs(volume)
	}
	rivals, err := p.rivals()
	return err == nil && len(rivals) == 0 && volume.Size == wanted.SizeGiB
}

func (p *pass) attachedToUs(volume cloud.Volume) bool {
	for _, attachment := range volume.Attachments {
		if attachment.ServerID != "" && attachment.ServerID == p.instanceID() {
			return true
		}
	}
	return false
}

// findServers returns the live servers that are provably ours, oldest first. unproven
// is a namesake that stock may have made for this object: it never got as far as its ports.
func (p *pass) findServers(ctx context.Context) (ours []cloud.Server, unproven *cloud.Server, why *cause.Cause) {
	servers, err := p.cloud.ServersNamed(ctx, p.key.Name)
	if err != nil {
		return nil, nil, cause.Of(err)
	}
	ports, why := p.findOwnPorts(ctx)
	if why != nil {
		return nil, nil, why
	}
	holdsPort := func(id string) bool {
		return slices.ContainsFunc(ports, func(port cloud.Port) bool { return port.DeviceID == id })
	}
	for _, port := range ports {
		// A server that was renamed is found through its port.
		if port.DeviceID == "" || slices.ContainsFunc(servers, func(s cloud.Server) bool { return s.ID == port.DeviceID }) {
			continue
		}
		holder, err := p.cloud.Server(ctx, port.DeviceID)
		if err != nil {
			return nil, nil, cause.Of(err)
		}
		if holder != nil && !holder.Deleted() && (holder.Stamp.Owner != "" || holder.Name == p.key.Name) {
			servers = append(servers, *holder)
		}
	}
	idlePorts := slices.ContainsFunc(ports, func(port cloud.Port) bool { return port.DeviceID == "" && port.Owner() == "" })
	for i, server := range servers {
		unclaimed := server.Stamp.Owner == "" && !p.rivalRecords(server.ID)
		switch {
		case p.stampedOurs(server.Stamp.Owner), unclaimed && holdsPort(server.ID):
			ours = append(ours, server)
		case unclaimed && len(server.Networks) == 0 && (idlePorts || server.Status == cloud.StateBuild):
			unproven = &servers[i]
		}
	}
	return ours, unproven, nil
}

// findOwnPorts leaves out those that belong to another machine.
func (p *pass) findOwnPorts(ctx context.Context) ([]cloud.Port, *cause.Cause) {
	ports, why := p.findPorts(ctx)
	return slices.DeleteFunc(ports, func(port cloud.Port) bool { return !p.mayOwnPort(port) }), why
}

// findPorts returns the ports that have our names, and those that we record under another.
func (p *pass) findPorts(ctx context.Context) ([]cloud.Port, *cause.Cause) {
	ports, err := p.cloud.PortsNamed(ctx, resolve.PortNames(p.key.Name, &p.server.Spec)...)
	if err != nil {
		return nil, cause.Of(err)
	}
	for _, id := range p.recordedPorts() {
		if slices.ContainsFunc(ports, func(port cloud.Port) bool { return port.ID == id }) {
			continue
		}
		port, err := p.cloud.Port(ctx, id)
		if err != nil {
			return nil, cause.Of(err)
		}
		if port != nil {
			ports = append(ports, *port)
		}
	}
	return ports, nil
}

func nameConflict(kind, name, id, trouble string) *cause.Cause {
	return cause.New(api.NameConflictReason, "A %s named %q already exists and %s", kind, name, trouble).WithDetail("%s %s", kind, id)
}
