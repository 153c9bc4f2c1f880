package resolve

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Validate lists what no cloud would accept, and the CRD's schema lets through.
func Validate(spec *infrav1alpha1.OpenStackServerSpec) []*cause.Cause {
	var problems []*cause.Cause
	report := func(format string, args ...any) {
		problems = append(problems, cause.New(api.InvalidMachineSpecReason, format, args...))
	}
	if spec.Flavor == nil && spec.FlavorID == nil {
		report("The spec has neither flavor nor flavorID")
	}
	if spec.Image.ID == nil && spec.Image.Filter == nil && spec.Image.ImageRef == nil {
		report("The image has no id, filter or imageRef")
	}
	if len(spec.Ports) == 0 {
		report("The spec has no ports")
	}
	for i, port := range spec.Ports {
		if !namesNetwork(port) {
			report("ports[%d] names neither a network nor a subnet", i)
		}
		if ptr.Deref(port.DisablePortSecurity, false) && len(port.SecurityGroups) > 0 {
			report("ports[%d] has both securityGroups and disablePortSecurity", i)
		}
	}
	names := PortNames("", spec)
	for i, name := range names {
		for j := range i {
			if network := spec.Ports[i].Network; names[j] == name && network != nil && equality.Semantic.DeepEqual(spec.Ports[j].Network, network) {
				report("ports[%d] and ports[%d] would have the same name on one network, ending in %q", j, i, name)
			}
		}
	}
	for _, device := range spec.AdditionalBlockDevices {
		if device.Name == rootDevice {
			report("The name %q of an additional block device is reserved for the root volume", device.Name)
		}
		if device.Storage.Type != infrav1.VolumeBlockDevice && device.Storage.Type != infrav1.LocalBlockDevice {
			report("Block device %q has storage type %q, which is neither Volume nor Local", device.Name, device.Storage.Type)
		}
	}
	for _, tag := range spec.Tags {
		if utf8.RuneCountInString(tag) > 60 || strings.ContainsAny(tag, ",/") {
			report("Nova takes no tag that is longer than 60 characters or holds a comma or slash, as %q does", tag)
		}
	}
	for _, item := range spec.ServerMetadata {
		if item.Key == api.OwnerStampKey || item.Key == api.AttemptStampKey {
			report("The serverMetadata key %q is reserved", item.Key)
		}
	}
	return problems
}

// UserData returns the bootstrap data in a Secret. It checks the size itself, because Nova's refusal repeats the data.
func UserData(secret *corev1.Secret) ([]byte, *cause.Cause) {
	const longestEncoded = 65535
	data, found := secret.Data["value"]
	switch {
	case !found:
		return nil, cause.New(api.BootstrapDataNotFoundReason, "The bootstrap Secret %q has no key \"value\"", secret.Name)
	case base64.StdEncoding.EncodedLen(len(data)) > longestEncoded:
		return nil, cause.New(api.BootstrapDataTooLargeReason, "The bootstrap data is too long: it is about %d kB, and Nova takes 49 kB (65,535 bytes in base64)",
			(len(data)+999)/1000).WithDetail("Secret %s holds %d bytes", secret.Name, len(data))
	default:
		return data, nil
	}
}
