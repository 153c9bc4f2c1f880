package resolve

import (
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

const rootDevice = "root"

// Volume is a Cinder volume that a server needs.
type Volume struct {
	// Device is "root", or the name of an additional block device.
	Device string
	// Name is stock's, by which either finds the other's volumes.
	Name, Description string
	SizeGiB           int
	Type, Zone        string
}

func bootsFromVolume(spec *infrav1alpha1.OpenStackServerSpec) bool {
	return spec.RootVolume != nil && spec.RootVolume.SizeGiB > 0
}

// Volumes lists a server's volumes, the root volume first. It needs no cloud.
func Volumes(server string, spec *infrav1alpha1.OpenStackServerSpec) []Volume {
	var wanted []Volume
	add := func(device, purpose string, size int, options infrav1.BlockDeviceVolume) {
		volume := Volume{Device: device, Name: server + "-" + device, Description: purpose + " for " + server, SizeGiB: size, Type: options.Type}
		if zone := options.AvailabilityZone; zone != nil && zone.From == infrav1.VolumeAZFromMachine {
			volume.Zone = ptr.Deref(spec.AvailabilityZone, "")
		} else if zone != nil {
			volume.Zone = string(ptr.Deref(zone.Name, ""))
		}
		wanted = append(wanted, volume)
	}
	if bootsFromVolume(spec) {
		add(rootDevice, "Root volume", spec.RootVolume.SizeGiB, spec.RootVolume.BlockDeviceVolume)
	}
	for _, device := range spec.AdditionalBlockDevices {
		if device.Storage.Type == infrav1.VolumeBlockDevice {
			add(device.Name, "Additional block device", device.SizeGiB, ptr.Deref(device.Storage.Volume, infrav1.BlockDeviceVolume{}))
		}
	}
	return wanted
}

// IsRoot reports whether the server boots from it.
func (v Volume) IsRoot() bool { return v.Device == rootDevice }

// String names the volume in a way that is the same for all machines of a template.
func (v Volume) String() string {
	if v.IsRoot() {
		return "root volume"
	}
	return fmt.Sprintf("volume %q", v.Device)
}

// Request asks for the volume, stamped with its owner.
func (v Volume) Request(imageID, owner string) volumes.CreateOpts {
	request := volumes.CreateOpts{
		Name: v.Name, Description: v.Description, Size: v.SizeGiB, VolumeType: v.Type, AvailabilityZone: v.Zone,
		Metadata: map[string]string{api.OwnerStampKey: owner},
	}
	if v.IsRoot() {
		request.ImageID = imageID
	}
	return request
}

// Inputs names what the volume asks for.
func (v Volume) Inputs(spec *infrav1alpha1.OpenStackServerSpec) cause.Inputs {
	return cause.Inputs{Image: describeImage(spec.Image), VolumeType: v.Type, Zone: v.Zone, Size: fmt.Sprintf("a root volume of %d GiB", v.SizeGiB)}
}

// Parts is what must exist before a server can be asked for.
type Parts struct {
	Resolved *infrav1alpha1.ResolvedServerSpec
	PortIDs  []string
	// Volumes are by device.
	Volumes map[string]cloud.Volume
}

// Instance asks for a server.
func Instance(server *infrav1alpha1.OpenStackServer, parts Parts, owner string, userData []byte) cloud.NewServer {
	spec, resolved := &server.Spec, parts.Resolved
	request := cloud.NewServer{KeyName: spec.SSHKeyName, Hints: hints(resolved.ServerGroupID, spec.SchedulerHintAdditionalProperties)}
	request.CreateOpts = servers.CreateOpts{
		Name: server.Name, FlavorRef: resolved.FlavorID, AvailabilityZone: ptr.Deref(spec.AvailabilityZone, ""),
		Tags: spec.Tags, UserData: userData, ConfigDrive: ptr.To(ptr.Deref(spec.ConfigDrive, false)),
		Metadata: map[string]string{api.OwnerStampKey: owner},
	}
	for _, item := range spec.ServerMetadata {
		request.Metadata[item.Key] = item.Value
	}
	var networks []servers.Network
	for _, id := range parts.PortIDs {
		networks = append(networks, servers.Network{Port: id})
	}
	request.Networks = networks

	attach := func(name string, device servers.BlockDevice) {
		if volume, isVolume := parts.Volumes[name]; isVolume {
			device.SourceType, device.DestinationType, device.UUID, device.VolumeSize = servers.SourceVolume, servers.DestinationVolume, volume.ID, 0
			request.Multiattach = request.Multiattach || volume.Multiattach
		}
		device.DeleteOnTermination = true
		request.BlockDevice = append(request.BlockDevice, device)
	}
	if !bootsFromVolume(spec) {
		request.ImageRef = resolved.ImageID
	}
	attach(rootDevice, servers.BlockDevice{SourceType: servers.SourceImage, DestinationType: servers.DestinationLocal, UUID: resolved.ImageID})
	for _, extra := range spec.AdditionalBlockDevices {
		attach(extra.Name, servers.BlockDevice{SourceType: servers.SourceBlank, DestinationType: servers.DestinationLocal, VolumeSize: extra.SizeGiB, BootIndex: -1, Tag: extra.Name})
	}
	return request
}

func hints(groupID string, extras []infrav1.SchedulerHintAdditionalProperty) servers.SchedulerHintOpts {
	options := servers.SchedulerHintOpts{Group: groupID, AdditionalProperties: map[string]any{}}
	for _, extra := range extras {
		switch value := extra.Value; {
		case value.Bool != nil:
			options.AdditionalProperties[extra.Name] = *value.Bool
		case value.Number != nil:
			options.AdditionalProperties[extra.Name] = *value.Number
		case value.String != nil:
			options.AdditionalProperties[extra.Name] = *value.String
		}
	}
	return options
}
