package parity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/parity/dice"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

func (g *generator) drawCluster() {
	g.Admin, g.ControlPlane = g.Chance(12), g.Chance(45)
	g.Cluster = clusterCase{
		Endpoint:      dice.OneOf(g, ownEndpoint, floatingIP, floatingIP, suppliedFloatingIP, loadBalancer, loadBalancer),
		Tags:          dice.Sometimes(g, 45, someOf(g, "shared", "cluster", "env=prod")),
		ManagedGroups: g.Chance(50),
	}
	if g.Cluster.Endpoint == loadBalancer {
		g.Cluster.AdditionalPorts, g.Cluster.BalancerOnEdge = dice.Sometimes(g, 40, someOf(g, 443, 8132)), g.Chance(30)
	}
	if g.Chance(30) {
		g.Cluster.Subnets = []infrav1.SubnetParam{*g.subnet(nodesNetwork)}
		if g.Chance(40) {
			g.Cluster.Subnets = append(g.Cluster.Subnets, *g.subnet(nodesNetwork + secondSubnet))
		}
	}
}

func (g *generator) drawServer() {
	g.Name = dice.OneOf(g, "node", "md-0-x7k2p", "node.rack-1", "0", strings.Repeat("long-", 12)+"end")
	g.Zone = dice.Sometimes(g, 50, dice.OneOf(g, "az1", "az2"))
	g.Spec = infrav1.OpenStackMachineSpec{
		Image: dice.OneOf(g,
			infrav1.ImageParam{ID: ptr.To(label("image", taggedImage))},
			infrav1.ImageParam{Filter: &infrav1.ImageFilter{Name: ptr.To(tenant.Image)}},
			infrav1.ImageParam{Filter: &infrav1.ImageFilter{Tags: []string{taggedImage}}},
			infrav1.ImageParam{ImageRef: &infrav1.ResourceReference{Name: taggedImage}}),
		FlavorID:    dice.Maybe(g, 30, label("flavor", tenant.Flavor)),
		SSHKeyName:  dice.Sometimes(g, 60, tenant.KeyPair),
		Tags:        dice.Sometimes(g, 45, someOf(g, "shared", "machine", "two words", strings.Repeat("ü", 30))),
		ConfigDrive: dice.Maybe(g, 40, true, false),
		Trunk:       g.Chance(20),
		ServerGroup: dice.Maybe(g, 30,
			infrav1.ServerGroupParam{ID: ptr.To(label("server group", serverGroup))},
			infrav1.ServerGroupParam{Filter: &infrav1.ServerGroupFilter{Name: ptr.To(serverGroup)}}),
		SecurityGroups: dice.Sometimes(g, 30, g.securityGroups()),
		ServerMetadata: dice.Sometimes(g, 35, someOf(g,
			infrav1.ServerMetadata{Key: "role", Value: "node"},
			infrav1.ServerMetadata{Key: "empty"},
			infrav1.ServerMetadata{Key: "long", Value: strings.Repeat("v", 255)})),
		SchedulerHintAdditionalProperties: dice.Sometimes(g, 25, someOf(g,
			hint("dedicated", infrav1.SchedulerHintAdditionalValue{Type: infrav1.SchedulerHintTypeBool, Bool: ptr.To(g.Chance(50))}),
			hint("rack", infrav1.SchedulerHintAdditionalValue{Type: infrav1.SchedulerHintTypeNumber, Number: ptr.To(g.IntN(3))}),
			hint("reservation", infrav1.SchedulerHintAdditionalValue{Type: infrav1.SchedulerHintTypeString, String: ptr.To("r-1")}))),
	}
	// The ID wins over a name, even over one that would not boot.
	if g.Spec.Flavor = ptr.To(tenant.Flavor); g.Spec.FlavorID != nil {
		g.Spec.Flavor = dice.Maybe(g, 30, tenant.ImpossibleFlavor)
	}
	if g.Chance(20) {
		g.Spec.IdentityRef = ptr.To(fixture.Identity(fixture.CredentialsName))
		g.Spec.IdentityRef.Region = dice.Sometimes(g, 70, simulator.RegionOne)
	}
}

func hint(name string, value infrav1.SchedulerHintAdditionalValue) infrav1.SchedulerHintAdditionalProperty {
	return infrav1.SchedulerHintAdditionalProperty{Name: name, Value: value}
}

func (g *generator) drawDisks() {
	if g.Chance(45) {
		g.Spec.RootVolume = &infrav1.RootVolume{SizeGiB: dice.OneOf(g, 1, 20), BlockDeviceVolume: g.volumeOptions()}
	}
	for _, name := range dice.Sometimes(g, 60, someOf(g, "data", "etcd", "scratch")) {
		device := infrav1.AdditionalBlockDevice{Name: name, SizeGiB: dice.OneOf(g, 1, 5)}
		if device.Storage.Type = infrav1.LocalBlockDevice; g.Chance(75) {
			device.Storage = infrav1.BlockDeviceStorage{Type: infrav1.VolumeBlockDevice, Volume: dice.Maybe(g, 60, g.volumeOptions())}
		}
		g.Spec.AdditionalBlockDevices = append(g.Spec.AdditionalBlockDevices, device)
	}
}

func (g *generator) volumeOptions() infrav1.BlockDeviceVolume {
	return infrav1.BlockDeviceVolume{
		Type: dice.Sometimes(g, 40, dice.OneOf(g, plainVolumeType, multiattachVolumeType)),
		AvailabilityZone: dice.Maybe(g, 50,
			infrav1.VolumeAvailabilityZone{From: infrav1.VolumeAZFromMachine},
			infrav1.VolumeAvailabilityZone{From: infrav1.VolumeAZFromName, Name: ptr.To[infrav1.VolumeAZName]("az1")},
			infrav1.VolumeAvailabilityZone{Name: ptr.To[infrav1.VolumeAZName]("az2")}),
	}
}

// drawPool needs a routed port, and no other floating IP that could take it first.
func (g *generator) drawPool() {
	if !g.hasAPIFloatingIP() && slices.ContainsFunc(g.networks, routed) && g.Chance(18) {
		g.Spec.FloatingIPPoolRef = &corev1.TypedLocalObjectReference{
			APIGroup: dice.Maybe(g, 85, infrav1.GroupName), Kind: "OpenStackFloatingIPPool", Name: "addresses",
		}
	}
}
