package preflight

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

// This file leaves out what package resolve refuses, since the controllers' words for that come first.

var (
	metadataKey = regexp.MustCompile(`^[a-zA-Z0-9_:. -]{1,255}$`)
	vnicTypes   = strings.Fields("normal direct macvtap baremetal direct-physical virtio-forwarder smart-nic vdpa " +
		"accelerator-direct accelerator-direct-physical remote-managed")
)

func (v values) machine(spec *infrav1.OpenStackMachineSpec) {
	v.require(spec.ProviderID == nil || v.from.kind != machineTemplateKind, "providerID", "is set, which the webhook refuses in a template")
	v.image(spec.Image)
	for i, port := range spec.Ports {
		v.port(item("ports", i), port)
	}
	v.require(len(spec.Ports) != 1 || ptr.Deref(spec.Ports[0].AdminStateUp, true), "ports[0].adminStateUp", "is false, and the machine has no other port")
	v.securityGroups("securityGroups", spec.SecurityGroups)
	v.neutronTags("tags", spec.Tags)
	for i, entry := range spec.ServerMetadata {
		at := item("serverMetadata", i)
		v.require(metadataKey.MatchString(entry.Key), at+".key", "is %q, and Nova takes only letters, digits, spaces and _:.- there", entry.Key)
		v.short(at+".value", entry.Value)
	}
	if group := spec.ServerGroup; group != nil {
		v.param("serverGroup", group.ID, group.Filter != nil, group.Filter.IsZero())
	}
	if pool := spec.FloatingIPPoolRef; pool != nil {
		v.require(pool.Kind != "", "floatingIPPoolRef.kind", "is missing")
		v.require(pool.Kind != poolKind || ptr.Deref(pool.APIGroup, "") == infrav1.GroupName, "floatingIPPoolRef.apiGroup", "must be %s", infrav1.GroupName)
	}
	for i, hint := range spec.SchedulerHintAdditionalProperties {
		v.hint(item("schedulerHintAdditionalProperties", i)+".value", hint.Value)
		v.leave(true, "schedulerHintAdditionalProperties[].name")
	}
	v.disks(spec)
}

func (v values) image(image infrav1.ImageParam) {
	switch {
	case image.ImageRef != nil:
		v.require(image.ID == nil && image.Filter == nil, "image", "takes only one of id, filter and imageRef")
	case image.ID != nil || image.Filter != nil:
		v.param("image", image.ID, image.Filter != nil, image.Filter.IsZero())
	}
}

func (v values) port(field string, port infrav1.PortOpts) {
	v.network(field+".network", port.Network)
	v.short(field+".description", ptr.Deref(port.Description, ""))
	v.short(field+".nameSuffix", ptr.Deref(port.NameSuffix, ""))
	for i, ip := range port.FixedIPs {
		v.subnet(item(field+".fixedIPs", i)+".subnet", ip.Subnet)
		v.optionalAddress(item(field+".fixedIPs", i)+".ipAddress", ip.IPAddress)
	}
	v.securityGroups(field+".securityGroups", port.SecurityGroups)
	v.neutronTags(field+".tags", port.Tags)
	v.optionalMAC(field+".macAddress", port.MACAddress)
	for i, pair := range port.AllowedAddressPairs {
		v.addressOrPrefix(item(field+".allowedAddressPairs", i)+".ipAddress", pair.IPAddress)
		v.optionalMAC(item(field+".allowedAddressPairs", i)+".macAddress", pair.MACAddress)
	}
	if port.VNICType != nil {
		v.oneOf(field+".vnicType", *port.VNICType, vnicTypes...)
	}
	v.leave(port.HostID != nil, "ports[].hostID")
	v.leave(port.Profile != nil, "ports[].profile")
	v.leave(len(port.ValueSpecs) > 0, "ports[].valueSpecs")
}

func (v values) hint(field string, value infrav1.SchedulerHintAdditionalValue) {
	if !v.oneOf(field+".type", string(value.Type), "Bool", "Number", "String") {
		return
	}
	isSet := map[string]bool{"bool": value.Bool != nil, "number": value.Number != nil, "string": value.String != nil}
	for _, name := range slices.Sorted(maps.Keys(isSet)) {
		v.require(isSet[name] == strings.EqualFold(name, string(value.Type)), field+"."+name, "must be set if the type names it, and only then")
	}
}

func (v values) disks(spec *infrav1.OpenStackMachineSpec) {
	if root := spec.RootVolume; root != nil {
		v.between("rootVolume.sizeGiB", root.SizeGiB, 1, math.MaxInt32)
		v.volumeZone("rootVolume.availabilityZone", root.AvailabilityZone)
	}
	var names []string
	for i, device := range spec.AdditionalBlockDevices {
		at := item("additionalBlockDevices", i)
		v.require(device.Name != "" && !slices.Contains(names, device.Name), at+".name", "is %q, and each device needs a name of its own", device.Name)
		names = append(names, device.Name)
		v.between(at+".sizeGiB", device.SizeGiB, 1, math.MaxInt32)
		if volume := device.Storage.Volume; volume != nil {
			v.volumeZone(at+".storage.volume.availabilityZone", volume.AvailabilityZone)
		}
	}
}

func (v values) volumeZone(field string, zone *infrav1.VolumeAvailabilityZone) {
	if zone == nil {
		return
	}
	if from := cmp.Or(zone.From, infrav1.VolumeAZFromName); v.oneOf(field+".from", string(from), "Name", "Machine") {
		v.require((zone.Name != nil) == (from == infrav1.VolumeAZFromName), field+".name", "must be set unless from is Machine, and only then")
	}
}
