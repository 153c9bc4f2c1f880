package resolve_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/resolve"
)

func TestListsEveryProblemByTheUsersOwnWords(t *testing.T) {
	p := newProject(t)
	for text, want := range map[string][]string{
		`{flavor: m9, image: {filter: {name: flatcar, tags: [lts, gpu]}}, serverGroup: {filter: {name: spread}}, ports: [
			{network: {filter: {name: side}}, securityGroups: [{filter: {name: db}}]}, {fixedIPs: [{subnet: {filter: {name: shared}}}]}, {network: {filter: {name: side}}}]}`: {
			`ImageNotFound: Image with filter (name: flatcar, tags: lts and gpu) matches no image in Glance. Retrying until it exists.`,
			`FlavorNotFound: Flavor "m9" matches no flavor in Nova. Retrying until it exists.`,
			`ServerGroupNotFound: Server group "spread" matches no server group in Nova. Retrying until it exists.`,
			`NetworkNotFound: Network "side" matches no network in Neutron. Retrying until it exists.`,
			`SecurityGroupNotFound: Security group "db" matches no security group in Neutron. Retrying until it exists.`,
			`FilterAmbiguous: Subnet "shared" matches 2 subnets in Neutron. Retrying until only one matches.`,
		},
		`{flavor: m1.small, image: {id: x}, tags: [a/b], ports: [{nameSuffix: "1", network: {id: net}}, {network: {id: net}}, {}, {nameSuffix: "1", network: {id: other}}], additionalBlockDevices: [{name: root, sizeGiB: 1, storage: {type: Local}}]}`: {
			`InvalidMachineSpec: ports[2] names neither a network nor a subnet. Correct the template and replace this Machine.`,
			`InvalidMachineSpec: ports[0] and ports[1] would have the same name on one network, ending in "-1". Correct the template and replace this Machine.`,
			`InvalidMachineSpec: The name "root" of an additional block device is reserved for the root volume. Correct the template and replace this Machine.`,
			`InvalidMachineSpec: Nova takes no tag that is longer than 60 characters or holds a comma or slash, as "a/b" does. Correct the template and replace this Machine.`,
		},
	} {
		_, problems := p.resolver.Server(t.Context(), "vm", "prod", decode[infrav1alpha1.OpenStackServerSpec](t, strings.ReplaceAll(text, "\t", " ")))
		var got []string
		for _, why := range problems {
			got = append(got, why.Reason+": "+why.Message)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestServerSpec(t *testing.T) {
	cluster := decode[infrav1.OpenStackCluster](t, `
spec: {identityRef: {name: creds, cloudName: c}, tags: [shared, prod], managedSecurityGroups: {}, subnets: [{id: v4}, {id: v6}]}
status: {ready: true, network: {id: net, name: net}, workerSecurityGroup: {id: workers, name: w}, controlPlaneSecurityGroup: {id: masters, name: m}}`)
	machine := decode[infrav1.OpenStackMachineSpec](t, basics+`
tags: [shared]
trunk: true
securityGroups: [{id: extra}]
ports: [{}, {fixedIPs: [{ipAddress: 10.0.0.5}], securityGroups: [{id: own}]}, {fixedIPs: [{subnet: {id: other}}], disablePortSecurity: true}]`)
	want := decode[infrav1alpha1.OpenStackServerSpec](t, basics+`
identityRef: {name: creds, cloudName: c}
tags: [shared, prod]
trunk: true
availabilityZone: az1
userDataRef: {name: boot}
ports:
- {network: {id: net}, fixedIPs: [{subnet: {id: v4}}, {subnet: {id: v6}}], securityGroups: [{id: masters}, {id: extra}]}
- {network: {id: net}, fixedIPs: [{ipAddress: 10.0.0.5}], securityGroups: [{id: own}, {id: extra}]}
- {fixedIPs: [{subnet: {id: other}}], disablePortSecurity: true}`)

	untouched := machine.DeepCopy()
	got, why := resolve.ServerSpec(machine, cluster, resolve.Placement{FailureDomain: "az1", BootstrapSecret: "boot", ControlPlane: true})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%v (-want +got):\n%s", why, diff)
	}
	if diff := cmp.Diff(untouched, machine); diff != "" {
		t.Errorf("the machine's immutable spec was changed:\n%s", diff)
	}
	cluster.Status.Network = nil
	if _, why := resolve.ServerSpec(machine, cluster, resolve.Placement{}); why == nil || why.Reason != api.NetworkNotFoundReason {
		t.Errorf("without a cluster network: got %v", why)
	}
}

func TestUserDataLimitIsNovas(t *testing.T) {
	for size, fits := range map[int]bool{49149: true, 49150: false} {
		if _, why := resolve.UserData(&corev1.Secret{Data: map[string][]byte{"value": make([]byte, size)}}); (why == nil) != fits {
			t.Errorf("%d bytes: got %v", size, why)
		}
	}
}
