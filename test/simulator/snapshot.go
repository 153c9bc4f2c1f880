package simulator

import (
	"maps"
	"slices"
	"time"
)

// Snapshot is a copy of a project's resources in all regions, oldest first
// within each region.
type Snapshot struct {
	// Servers leaves out those that are deleted, but not those that are SOFT_DELETED.
	Servers []Server
	// ServerHistory has every server that was ever created.
	ServerHistory []Server
	Ports         []Port
	Trunks        []Trunk
	Volumes       []Volume
	FloatingIPs   []FloatingIP
	Members       []Member
	ServerGroups  []ServerGroup

	LoadBalancers, Networks, Routers, SecurityGroups []Resource
}

// Resource is what everything in a Snapshot has.
type Resource struct {
	ID, Name, Region, Status, Description string
	Tags                                  []string
}

// Server is a Nova server. Its times are free of Settings.ClockSkew, and zero for
// what has not happened.
type Server struct {
	Resource
	Metadata                                               map[string]string
	Flavor, ImageID, Zone, HostID, Keypair, GroupID, Fault string
	// PortIDs and VolumeIDs are those that the create asked for.
	PortIDs, VolumeIDs []string
	// UserData is decoded.
	UserData                 string
	ConfigDrive, Locked      bool
	Created, Active, Deleted time.Time
}

// ServerGroup is a Nova server group.
type ServerGroup struct {
	Resource
	Policy  string
	Members []string
}

// Port is a Neutron port.
type Port struct {
	Resource
	NetworkID, DeviceID, DeviceOwner string
	Addresses, SecurityGroups        []string
	Up                               bool
}

// Trunk is a Neutron trunk.
type Trunk struct {
	Resource
	PortID string
}

// Volume is a Cinder volume.
type Volume struct {
	Resource
	Metadata map[string]string
	// ServerIDs are the servers that it is attached to or reserved for.
	ServerIDs []string
}

// FloatingIP is a Neutron floating IP.
type FloatingIP struct {
	Resource
	Address, PortID string
}

// Member is a member of an Octavia pool.
type Member struct {
	Resource
	PoolID, Address string
	Port            int
}

// Snapshot returns the project's resources as they are now.
func (p *Project) Snapshot() Snapshot {
	p.cloud.enter()
	defer p.cloud.leave()
	var s Snapshot
	for _, r := range p.cloud.regions {
		for _, server := range r.servers.of(p.ID) {
			s.ServerHistory = append(s.ServerHistory, server.snapshot())
			if server.deleted.IsZero() {
				s.Servers = append(s.Servers, server.snapshot())
			}
		}
		for _, g := range r.groups.of(p.ID) {
			s.ServerGroups = append(s.ServerGroups, ServerGroup{r.describe(&g.resource, "", "", nil), g.Policy, slices.Clone(g.Members)})
		}
		r.snapshotNetworking(p, &s)
		for _, v := range r.volumes.of(p.ID) {
			s.Volumes = append(s.Volumes, Volume{
				r.describe(&v.resource, v.Status, string(v.Description), nil), maps.Clone(v.Metadata),
				convert(v.attachments, func(a *attachment) string { return a.ServerID }),
			})
		}
		for _, b := range r.balancers.of(p.ID) {
			s.LoadBalancers = append(s.LoadBalancers, r.describe(&b.resource, b.ProvisioningStatus, b.Description, b.Tags))
		}
		for _, m := range r.members.of(p.ID) {
			s.Members = append(s.Members, Member{r.describe(&m.resource, m.ProvisioningStatus, "", m.Tags), m.pool.ID, m.Address, m.Port})
		}
	}
	return s
}

func (r *region) snapshotNetworking(p *Project, s *Snapshot) {
	describe := func(n *neutronResource, status string) Resource {
		return r.describe(&n.resource, status, n.Description, n.Tags)
	}
	for _, x := range r.ports.of(p.ID) {
		s.Ports = append(s.Ports, Port{
			describe(&x.neutronResource, x.Status), x.NetworkID, x.DeviceID, x.DeviceOwner,
			convert(x.FixedIPs, func(ip fixedIP) string { return ip.Address }), slices.Clone(x.SecurityGroups), x.AdminStateUp,
		})
	}
	for _, x := range r.trunks.of(p.ID) {
		s.Trunks = append(s.Trunks, Trunk{describe(&x.neutronResource, x.Status), x.PortID})
	}
	for _, x := range r.floatingIPs.of(p.ID) {
		s.FloatingIPs = append(s.FloatingIPs, FloatingIP{describe(&x.neutronResource, x.Status), x.Address, string(x.PortID)})
	}
	for _, x := range r.networks.of(p.ID) {
		s.Networks = append(s.Networks, describe(&x.neutronResource, x.Status))
	}
	for _, x := range r.routers.of(p.ID) {
		s.Routers = append(s.Routers, describe(&x.neutronResource, x.Status))
	}
	for _, x := range r.securityGroups.of(p.ID) {
		s.SecurityGroups = append(s.SecurityGroups, describe(&x.neutronResource, ""))
	}
}

func (r *region) describe(item *resource, status, description string, tags []string) Resource {
	return Resource{ID: item.ID, Name: item.Name, Region: r.name, Status: status, Description: description, Tags: slices.Clone(tags)}
}

func (s *server) snapshot() Server {
	out := Server{
		Resource: s.region.describe(&s.resource, s.state.status, s.description, s.tags), Metadata: maps.Clone(s.metadata),
		Flavor: s.flavor.Name, ImageID: s.imageID, Zone: s.zone, HostID: s.hostID(), Keypair: s.keypair, Fault: s.fault,
		VolumeIDs: slices.Clone(s.volumeIDs), UserData: s.userData, ConfigDrive: s.configDrive, Locked: s.locked,
		Created: s.created, Active: s.launched, Deleted: s.deleted,
	}
	if s.group != nil {
		out.GroupID = s.group.ID
	}
	for _, nic := range s.nics {
		if nic.Port != "" {
			out.PortIDs = append(out.PortIDs, nic.Port)
		}
	}
	return out
}
