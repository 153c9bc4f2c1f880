//go:build release

package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var templateVariables = []string{
	"OPENSTACK_CLOUD=openstack",
	"OPENSTACK_CLOUD_YAML_B64=Y2xvdWRzOiB7fQo=",
	"OPENSTACK_CLOUD_CACERT_B64=Cg==",
	"OPENSTACK_CONTROL_PLANE_MACHINE_FLAVOR=m1.small",
	"OPENSTACK_NODE_MACHINE_FLAVOR=m1.small",
	"OPENSTACK_DNS_NAMESERVERS=127.0.0.1",
	"OPENSTACK_EXTERNAL_NETWORK_ID=6f1f0d0e-5c0b-4a57-9d53-0b6f3b1c2a10",
	"OPENSTACK_FAILURE_DOMAIN=az1",
	"OPENSTACK_IMAGE_NAME=node-image",
	"OPENSTACK_SSH_KEY_NAME=node-key",
}

// testDefaultTemplate applies with a server-side dry run, which passes schemas and webhooks and starts no controller.
func testDefaultTemplate(t *testing.T, pl *plane) {
	pl.installKubeadmCRDs()
	manifest := pl.clusterctl(candor, templateVariables, "generate", "cluster", "demo",
		"--kubernetes-version", "v1.34.0", "--target-namespace", "default", "--worker-machine-count", "2")
	apply := func(manifest string) (string, error) {
		return pl.kubectl(manifest, "create", "--dry-run=server", "--validate=strict", "--output=name", "--filename=-")
	}

	accepted, err := apply(manifest)
	check(t, err)
	want := []string{
		"cluster.cluster.x-k8s.io/demo",
		"kubeadmconfigtemplate.bootstrap.cluster.x-k8s.io/demo-md-0",
		"kubeadmcontrolplane.controlplane.cluster.x-k8s.io/demo-control-plane",
		"machinedeployment.cluster.x-k8s.io/demo-md-0",
		"openstackcluster.infrastructure.cluster.x-k8s.io/demo",
		"openstackmachinetemplate.infrastructure.cluster.x-k8s.io/demo-control-plane",
		"openstackmachinetemplate.infrastructure.cluster.x-k8s.io/demo-md-0",
		"secret/demo-cloud-config",
	}
	if diff := cmp.Diff(want, slices.Sorted(strings.FieldsSeq(accepted))); diff != "" {
		t.Errorf("accepted objects (-want +got):\n%s", diff)
	}

	// Only the provider's webhook forbids this, so its refusal shows that it was asked.
	_, err = apply(strings.ReplaceAll(manifest, "sshKeyName: node-key", "providerID: openstack:///x"))
	if err == nil || !strings.Contains(err.Error(), "denied the request") {
		t.Errorf("a machine template with a providerID got %v, want the webhook's refusal", err)
	}
}
