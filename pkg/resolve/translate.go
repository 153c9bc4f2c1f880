// Package resolve turns what a user wrote into what the cloud is asked for. The
// controllers and the plugin's check share it, so they find the same problems.
package resolve

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/cloud/services/compute"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Placement is what the Cluster API Machine adds to an OpenStackMachine's spec.
type Placement struct {
	FailureDomain   string
	BootstrapSecret string
	ControlPlane    bool
}

// ServerSpec translates a machine's spec. It shares no memory with its arguments.
func ServerSpec(machineSpec *infrav1.OpenStackMachineSpec, openStackCluster *infrav1.OpenStackCluster, placement Placement) (*infrav1alpha1.OpenStackServerSpec, *cause.Cause) {
	machine, cluster := machineSpec.DeepCopy(), openStackCluster.DeepCopy()
	spec := &infrav1alpha1.OpenStackServerSpec{
		IdentityRef: ptr.Deref(machine.IdentityRef, cluster.Spec.IdentityRef),
		Image:       machine.Image, Flavor: machine.Flavor, FlavorID: machine.FlavorID,
		RootVolume: machine.RootVolume, AdditionalBlockDevices: machine.AdditionalBlockDevices,
		ServerGroup: machine.ServerGroup, SchedulerHintAdditionalProperties: machine.SchedulerHintAdditionalProperties,
		SSHKeyName: machine.SSHKeyName, ServerMetadata: machine.ServerMetadata, ConfigDrive: machine.ConfigDrive,
		Ports: machine.Ports, FloatingIPPoolRef: machine.FloatingIPPoolRef,
	}
	if tags := compute.InstanceTags(machine, cluster); len(tags) > 0 {
		spec.Tags = tags
	}
	if machine.Trunk {
		spec.Trunk = &machine.Trunk
	}
	if placement.FailureDomain != "" {
		spec.AvailabilityZone = &placement.FailureDomain
	}
	if placement.BootstrapSecret != "" {
		spec.UserDataRef = &corev1.LocalObjectReference{Name: placement.BootstrapSecret}
	}
	if len(spec.Ports) == 0 {
		spec.Ports = []infrav1.PortOpts{{}}
	}
	for i := range spec.Ports {
		if why := defaultNetwork(&spec.Ports[i], cluster); why != nil {
			return nil, why
		}
		defaultGroups(&spec.Ports[i], managedGroup(cluster, placement.ControlPlane), machine.SecurityGroups)
	}
	return spec, nil
}

// defaultNetwork puts a port that says nothing of its network on the cluster's. It keeps the user's fixed IPs.
func defaultNetwork(port *infrav1.PortOpts, cluster *infrav1.OpenStackCluster) *cause.Cause {
	if namesNetwork(*port) {
		return nil
	}
	if cluster.Status.Network == nil || cluster.Status.Network.ID == "" {
		return cause.New(api.NetworkNotFoundReason, "The machine has a port that names no network, and OpenStackCluster %q has no status.network to use for it", cluster.Name)
	}
	port.Network = &infrav1.NetworkParam{ID: &cluster.Status.Network.ID}
	if len(port.FixedIPs) == 0 {
		for i := range cluster.Spec.Subnets {
			port.FixedIPs = append(port.FixedIPs, infrav1.FixedIP{Subnet: &cluster.Spec.Subnets[i]})
		}
	}
	return nil
}

func namesNetwork(port infrav1.PortOpts) bool {
	return port.Network != nil || slices.ContainsFunc(port.FixedIPs, func(ip infrav1.FixedIP) bool { return ip.Subnet != nil })
}

// defaultGroups gives no group to a port without port security: Neutron and the webhook would refuse it.
func defaultGroups(port *infrav1.PortOpts, managed *infrav1.SecurityGroupStatus, machineGroups []infrav1.SecurityGroupParam) {
	if ptr.Deref(port.DisablePortSecurity, false) {
		return
	}
	if managed != nil && len(port.SecurityGroups) == 0 {
		port.SecurityGroups = []infrav1.SecurityGroupParam{{ID: &managed.ID}}
	}
	port.SecurityGroups = append(port.SecurityGroups, machineGroups...)
}

func managedGroup(cluster *infrav1.OpenStackCluster, controlPlane bool) *infrav1.SecurityGroupStatus {
	switch {
	case cluster.Spec.ManagedSecurityGroups == nil:
		return nil
	case controlPlane:
		return cluster.Status.ControlPlaneSecurityGroup
	default:
		return cluster.Status.WorkerSecurityGroup
	}
}
