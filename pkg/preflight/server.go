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

// portFields names the field that a problem with a port is about.
var portFields = map[string]string{
	api.NetworkNotFoundReason:       "network",
	api.SubnetNotFoundReason:        "subnet",
	api.SecurityGroupNotFoundReason: "securityGroups",
	api.UnsupportedByCloudReason:    "trunk",
}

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
}

// checkServer takes the resolver's steps one by one, so that no problem hides another.
func (c *checker) checkServer(ctx context.Context, g group, spec *infrav1alpha1.OpenStackServerSpec, cluster *infrav1.OpenStackCluster, identity source) {
	for _, why := range resolve.Validate(spec) {
		c.add(why, g.template.at(""))
	}
	c.checkPool(ctx, g, spec)
	p := c.connect(ctx, g.namespace, spec.IdentityRef, identity)
	if p == nil {
		return
	}
	s := &serverCheck{checker: c, group: g, project: p, spec: spec, infra: cluster}
	s.resolver = resolve.Resolver{Cloud: p.Connection, ImageRef: func(ctx context.Context, name string) (string, *cause.Cause) {
		return c.orcImage(ctx, p, g.namespace, name)
	}}
	s.census(ctx)
	s.measure(ctx)
	if spec.SSHKeyName != "" {
		c.add(p.hasKeyPair(spec.SSHKeyName), g.template.at("sshKeyName"))
	}
	if spec.AvailabilityZone != nil {
		c.add(p.hasZone(cause.Nova, *spec.AvailabilityZone), g.owner.at("failureDomain availabilityZone"))
	}
	s.claim(ctx)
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
	var (
		image  cloud.Image
		flavor cloud.Flavor
		why    *cause.Cause
	)
	if s.spec.Image != (infrav1.ImageParam{}) {
		image, why = s.resolver.Image(ctx, s.spec.Image)
		switch at := s.template.at("image"); {
		case why.IsWait():
			s.addAs(Note, why, at)
		case why == nil && image.Status == "":
			// The resolver leaves an ID to Nova when Glance does not answer.
			_, err := s.project.Image(ctx, image.ID)
			s.add(cause.Of(err), at)
		default:
			s.add(why, at)
		}
	}
	switch {
	case s.spec.FlavorID != nil:
		flavor, why = s.project.flavorByID(ctx, s.spec)
		s.add(why, s.template.at("flavorID"))
	case s.spec.Flavor != nil:
		flavor, why = s.resolver.Flavor(ctx, s.spec)
		s.add(why, s.template.at("flavor"))
	}
	s.add(resolve.Fit(image, flavor, s.spec), s.template.at("image"))
	local := 0
	for _, device := range s.spec.AdditionalBlockDevices {
		if device.Storage.Type == infrav1.LocalBlockDevice {
			local += device.SizeGiB
		}
	}
	if flavor.ID != "" && local > flavor.Ephemeral {
		s.add(cause.New(api.InvalidMachineSpecReason, "The Local block devices need %d GiB, and flavor %q has %d GiB of ephemeral disk", local, flavor.Name, flavor.Ephemeral),
			s.template.at("additionalBlockDevices"))
	}
	s.need(cause.Nova, "instances", 1)
	s.need(cause.Nova, "cores", flavor.VCPUs)
	s.need(cause.Nova, "ram", flavor.RAM)
}

func (s *serverCheck) checkServerGroup(ctx context.Context) {
	id, why := s.resolver.ServerGroup(ctx, s.spec.ServerGroup)
	if why == nil && id != "" {
		if _, why = s.project.groupMembers(id); why == nil {
			s.need(cause.Nova, membersOf+id, 1)
		}
	}
	s.add(why, s.template.at("serverGroup"))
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
			s.add(why, s.template.at(portFields[why.Reason]+" ports"))
		}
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
		s.project.needAtOnce(cause.Cinder, "per_volume_gigabytes", volume.SizeGiB, s.template.at("sizeGiB"))
		if volume.Type != "" {
			name, why := s.project.volumeType(volume.Type)
			s.add(why, s.template.at("rootVolume additionalBlockDevices"))
			s.need(cause.Cinder, "volumes_"+name, 1)
			s.need(cause.Cinder, "gigabytes_"+name, volume.SizeGiB)
		}
	}
	for _, zone := range s.zones() {
		placed := *s.spec
		placed.AvailabilityZone = &zone
		for _, volume := range resolve.Volumes("", &placed) {
			if volume.Zone != "" {
				s.add(s.project.hasZone(cause.Cinder, volume.Zone), s.template.at("availabilityZone"))
			}
		}
	}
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
