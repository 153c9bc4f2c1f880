package preflight

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/stock"
)

// serverCheck checks the spec that a group's servers will have.
type serverCheck struct {
	*checker
	group
	project  *project
	resolver resolve.Resolver
	spec     *infrav1alpha1.OpenStackServerSpec
	infra    *infrav1.OpenStackCluster
	// existing is the number of servers that the group has, and footprint what one more takes.
	existing  int
	footprint map[resource]int
	// These are zero unless they were found.
	image  cloud.Image
	flavor cloud.Flavor
}

func (c *checker) newServerCheck(g group, p *project, spec *infrav1alpha1.OpenStackServerSpec, cluster *infrav1.OpenStackCluster) *serverCheck {
	imageRef := func(ctx context.Context, name string) (string, *cause.Cause) {
		return c.orcImage(ctx, p, g.namespace, name)
	}
	return &serverCheck{checker: c, group: g, project: p, spec: spec, infra: cluster, resolver: resolve.Resolver{Cloud: p.Connection, ImageRef: imageRef}}
}

// checkServer takes the resolver's steps one by one, so that no problem hides another.
func (c *checker) checkServer(ctx context.Context, g group, spec *infrav1alpha1.OpenStackServerSpec, cluster *infrav1.OpenStackCluster, identity source) {
	for _, why := range resolve.Validate(spec) {
		c.add(why, g.template.at(""))
	}
	c.checkPool(ctx, g, spec)
	p := c.connect(ctx, login{g.namespace, spec.IdentityRef}, identity)
	if p == nil {
		return
	}
	s := c.newServerCheck(g, p, spec, cluster)
	s.census()
	s.measure(ctx)
	s.checkFit()
	s.checkNovaInputs()
	s.claim(ctx)
}

func (s *serverCheck) checkNovaInputs() {
	if s.spec.SSHKeyName != "" {
		s.add(s.project.hasKeyPair(s.spec.SSHKeyName), s.template.field("sshKeyName"))
	}
	if s.spec.AvailabilityZone != nil {
		s.add(s.project.hasZone(cause.Nova, *s.spec.AvailabilityZone), s.owner.at("failureDomain availabilityZone"))
	}
}

// measure checks what takes quota, and fills in the footprint.
func (s *serverCheck) measure(ctx context.Context) {
	s.footprint = map[resource]int{}
	s.checkImageAndFlavor(ctx)
	s.checkServerGroup(ctx)
	s.checkPorts(ctx)
	s.checkVolumes()
	if s.controlPlane {
		s.need(cause.Octavia, "member", balancedPorts(&s.infra.Spec))
	}
}

func (s *serverCheck) need(service cause.Service, name string, each int) {
	s.footprint[resource{service, name}] += each
}

func (s *serverCheck) checkImageAndFlavor(ctx context.Context) {
	var why *cause.Cause
	if s.spec.Image != (infrav1.ImageParam{}) {
		s.image, why = s.resolver.Image(ctx, s.spec.Image)
		switch at := s.template.field("image"); {
		case why.IsWait():
			s.addAs(Note, why, at)
		case why == nil && s.image.Status == "":
			// The resolver leaves an ID to Nova when Glance does not answer.
			_, err := s.project.Image(ctx, s.image.ID)
			s.add(cause.Of(err), at)
		default:
			s.addLookup(why, at)
		}
	}
	switch at := s.template.field(s.flavorField()); {
	case s.spec.FlavorID != nil:
		s.flavor, why = s.project.flavorByID(ctx, s.spec)
		s.add(why, at)
	case s.spec.Flavor != nil:
		s.flavor, why = s.resolver.Flavor(ctx, s.spec)
		s.add(why, at)
	}
	s.add(resolve.Fit(s.image, s.flavor, s.spec), s.template.field("image"))
	s.need(cause.Nova, "instances", 1)
	s.need(cause.Nova, "cores", s.flavor.VCPUs)
	s.need(cause.Nova, "ram", s.flavor.RAM)
}

func (s *serverCheck) flavorField() string {
	if s.spec.FlavorID != nil {
		return "flavorID"
	}
	return "flavor"
}

func (s *serverCheck) checkServerGroup(ctx context.Context) {
	id, why := s.resolver.ServerGroup(ctx, s.spec.ServerGroup)
	if why == nil && id != "" {
		if _, why = s.project.serverGroup(id); why == nil {
			s.need(cause.Nova, membersOf+id, 1)
		}
	}
	s.addLookup(why, s.template.field("serverGroup"))
}

func (s *serverCheck) checkPorts(ctx context.Context) {
	resolved, problems := s.resolver.Ports(ctx, "", "", s.spec)
	s.measureAddresses(resolved)
	for i, port := range resolve.PortOutlines("", "", s.spec) {
		problems = append(problems, s.checkPortIDs(ctx, s.spec.Ports[i])...)
		s.need(cause.Neutron, "port", 1)
		if ptr.Deref(port.Trunk, false) {
			s.need(cause.Neutron, "trunk", 1)
		}
	}
	for _, why := range problems {
		// Validate has reported an invalid port in better words.
		if why != nil && why.Reason != api.InvalidMachineSpecReason && !s.madeByCluster(why) {
			s.add(why, s.template.field(s.portField(why)))
		}
	}
}

// portField names the field that a problem with a port is about, as far as the resolver's answer tells.
func (s *serverCheck) portField(why *cause.Cause) string {
	switch {
	case why.Reason == api.SecurityGroupNotFoundReason && s.namesGroups:
		return "securityGroups"
	case why.Reason == api.UnsupportedByCloudReason && ptr.Deref(s.spec.Trunk, false):
		return "trunk"
	default:
		return "ports"
	}
}

// checkPortIDs looks up what the controllers leave for Neutron to refuse.
func (s *serverCheck) checkPortIDs(ctx context.Context, port infrav1.PortOpts) (problems []*cause.Cause) {
	if port.Network != nil && !strings.HasPrefix(ptr.Deref(port.Network.ID, unmadeNetwork), unmadeNetwork) {
		_, why := s.project.network(ctx, port.Network)
		problems = append(problems, why)
	}
	groups := port.SecurityGroups
	if len(groups) == 0 && !ptr.Deref(port.DisablePortSecurity, false) {
		groups = s.spec.SecurityGroups
	}
	for _, group := range groups {
		if group.ID != nil {
			problems = append(problems, s.project.hasSecurityGroup(ctx, *group.ID))
		}
	}
	fixed := ptr.Deref(port.MACAddress, "")
	for _, ip := range port.FixedIPs {
		fixed = cmp.Or(ptr.Deref(ip.IPAddress, ""), fixed)
	}
	if ptr.Deref(port.PropagateUplinkStatus, false) {
		supported, err := s.project.HasExtension(ctx, "uplink-status-propagation")
		if problems = append(problems, cause.Of(err)); err == nil && !supported {
			problems = append(problems, cause.New(api.UnsupportedByCloudReason, "A port sets propagateUplinkStatus, and Neutron lacks the extension for that"))
		}
	}
	if fixed != "" && s.replicas > 1 {
		problems = append(problems, cause.New(api.AddressInUseReason, "All %d machines ask for the address %s", s.replicas, fixed))
	}
	return problems
}

// madeByCluster reports whether a port only misses a network or group that the cluster's controller will make.
func (s *serverCheck) madeByCluster(why *cause.Cause) bool {
	network := len(s.infra.Spec.ManagedSubnets) > 0 && strings.Contains(why.Message, fmt.Sprintf("%q", managedName(s.infra)))
	group := s.infra.Spec.ManagedSecurityGroups != nil && strings.Contains(why.Message, `"`+stock.GroupName(resourceName(s.infra), ""))
	return network || group
}

func (s *serverCheck) checkVolumes() {
	for _, volume := range resolve.Volumes("", s.spec) {
		s.need(cause.Cinder, "volumes", 1)
		s.need(cause.Cinder, "gigabytes", volume.SizeGiB)
		s.project.needAtOnce(cause.Cinder, "per_volume_gigabytes", volume.SizeGiB, s.template.field(volumeField(volume)))
		if volume.Type != "" {
			name, why := s.project.volumeType(volume.Type)
			s.add(why, s.template.field(volumeField(volume)))
			s.need(cause.Cinder, "volumes_"+name, 1)
			s.need(cause.Cinder, "gigabytes_"+name, volume.SizeGiB)
		}
	}
	for _, zone := range s.zones() {
		placed := *s.spec
		placed.AvailabilityZone = &zone
		for _, volume := range resolve.Volumes("", &placed) {
			if volume.Zone != "" {
				s.add(s.project.hasZone(cause.Cinder, volume.Zone), s.template.field(volumeField(volume)))
			}
		}
	}
}

func volumeField(volume resolve.Volume) string {
	if volume.IsRoot() {
		return "rootVolume"
	}
	return "additionalBlockDevices"
}

// zones lists where the group's servers may land, with "" for wherever Nova likes.
func (s *serverCheck) zones() []string {
	cluster := s.infra.Spec
	if s.spec.AvailabilityZone != nil || !s.controlPlane || ptr.Deref(cluster.ControlPlaneOmitAvailabilityZone, false) {
		return []string{ptr.Deref(s.spec.AvailabilityZone, "")}
	}
	if len(cluster.ControlPlaneAvailabilityZones) > 0 {
		return cluster.ControlPlaneAvailabilityZones
	}
	zones, why := s.project.zones[cause.Nova]()
	s.add(why)
	return append([]string{""}, zones...)
}
