package preflight_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
)

const (
	noSuchID    = "00000000-0000-4000-8000-000000000000"
	workerImage = "image: {filter: {name: node-image}}"
	managed     = "managedSubnets:\n    - cidr: 10.6.0.0/24"
)

func worker(field string) []string  { return []string{"# more worker", field} }
func cluster(field string) []string { return []string{"# more cluster", field} }
func balancer(field string) []string {
	return []string{"{enabled: yes}", "{enabled: yes, " + field + "}"}
}
func image(param string) []string { return []string{workerImage, "image: " + param} }

func with(oldNew []string, object string) []string {
	return append(oldNew, "# more objects", "---\n"+object)
}

func orcImage(rest string) []string {
	return with(image("{imageRef: {name: orc}}"), "{apiVersion: openstack.k-orc.cloud/v1alpha1, kind: Image, metadata: {name: orc}, "+rest+"}")
}

func TestGoodClusterPassesAndCountsAllReplicas(t *testing.T) {
	report := newProject(t).expect(t, nil)
	needed := map[string]int{"machines": report.Machines}
	for _, quota := range report.Quotas {
		needed[quota.Resource] = quota.Needed
	}
	want := map[string]int{
		"machines": 5, "instances": 5, "cores": 5, "ram": 2560, "volumes": 3, "gigabytes": 6, "per_volume_gigabytes": 2,
		"port": 7, "network": 1, "subnet": 1, "router": 1, "security_group": 2, "floatingip": 1,
		"security_group_rule": 16, "load_balancer": 1, "listener": 1, "pool": 1, "health_monitor": 1, "member": 3,
	}
	if diff := cmp.Diff(want, needed); diff != "" {
		t.Error(diff)
	}
}

func TestMisconfigurations(t *testing.T) {
	p := newProject(t)
	for _, options := range []images.CreateOpts{{Name: "twin"}, {Name: "twin"}, {Name: "big", MinDisk: 20}, {Name: "hungry", MinRAM: 4096}} {
		_, err := p.UploadImageAs(t.Context(), options)
		must(t, err)
	}
	must(t, images.Create(t.Context(), p.Image, images.CreateOpts{Name: "empty"}).Err)
	flavorID, err := p.FlavorID(t.Context(), tenant.Flavor)
	must(t, err)

	for name, test := range map[string]struct {
		edit []string
		want string
	}{
		"image name":     {image("{filter: {name: flatcar-nope}}"), `Problem ImageNotFound: Image "flatcar-nope" matches no image in Glance. @72`},
		"image ID":       {image("{id: " + noSuchID + "}"), `ImageNotFound: Image "` + noSuchID},
		"several images": {image("{filter: {name: twin}}"), "ImageAmbiguous"},
		"queued image":   {image("{filter: {name: empty}}"), "ImageNotActive"},
		"disk":           {image("{filter: {name: big}}"), `ImageDoesNotFit: Image "big" does not fit flavor "m1.small"`},
		"memory, by ID":  {append(image("{filter: {name: hungry}}"), "flavor: m1.small", fmt.Sprintf("flavorID: %q", flavorID)), "512 MiB of memory"},
		"no ORC Image":   {image("{imageRef: {name: orc}}"), `ImageNotFound: ORC Image "orc" does not exist`},
		"failed ORC Image": {orcImage("status: {conditions: [{type: Progressing, status: 'False', reason: UnrecoverableError, message: bad hash}]}"),
			`ImageImportFailed: ORC Image "orc" failed: bad hash`},
		"ORC imports nothing": {orcImage("spec: {import: {filter: {name: nope}}}"), `ImageNotFound: Image "nope"`},
		"ORC will download":   {orcImage("spec: {}"), "Note WaitingForImage"},
		"flavor":              {[]string{"flavor: m1.small", "flavor: nope"}, `FlavorNotFound: Flavor "nope" matches no flavor in Nova. @71`},
		"flavor ID":           {[]string{"flavor: m1.small", "flavorID: nope"}, `FlavorNotFound: Flavor "nope" was not found`},
		"keypair":             {[]string{"node-key", "nope"}, `KeyPairNotFound: Keypair "nope" was not found. The user has: node-key. @73`},
		"zone":                {[]string{"az1", "nope"}, `AvailabilityZoneNotFound: Availability zone "nope" was not found. Nova has: az1, az2. @50`},
		"control plane zone":  {cluster("controlPlaneAvailabilityZones: [az2, nope]"), `Availability zone "nope"`},
		"volume zone":         {worker("rootVolume: {sizeGiB: 1, availabilityZone: {name: nope}}"), `"nope" was not found. Cinder has`},
		"volume type":         {worker("rootVolume: {sizeGiB: 1, type: nope}"), `VolumeTypeNotFound: Volume type "nope" was not found`},
		"server group":        {worker("serverGroup: {filter: {name: nope}}"), `ServerGroupNotFound: Server group "nope"`},
		"server group ID":     {worker("serverGroup: {id: " + noSuchID + "}"), "ServerGroupNotFound"},
		"security group":      {worker("securityGroups: [{filter: {name: nope}}]"), `SecurityGroupNotFound: Security group "nope"`},
		"security group ID":   {worker("securityGroups: [{id: " + noSuchID + "}]"), "SecurityGroupNotFound"},
		"network":             {worker("ports: [{network: {filter: {name: nope}}}]"), `NetworkNotFound: Network "nope"`},
		"network ID":          {worker("ports: [{network: {id: " + noSuchID + "}}]"), "NetworkNotFound"},
		"subnet":              {worker("ports: [{fixedIPs: [{subnet: {filter: {name: nope}}}]}]"), `SubnetNotFound: Subnet "nope"`},
		"one address for two": {worker("ports: [{fixedIPs: [{ipAddress: 10.6.0.9}]}]"), "AddressInUse: All 2 machines"},
		"cluster network":     {[]string{managed, "network: {filter: {name: nope}}"}, "NetworkNotFound"},
		"cluster subnet":      {[]string{managed, "subnets: [{filter: {name: nope}}]"}, "SubnetNotFound"},
		"external network":    {[]string{"name: public", "name: nope"}, "NetworkNotFound"},
		"bastion":             {cluster("bastion: {spec: {flavor: nope, " + workerImage + "}}"), "FlavorNotFound"},
		"externally managed": {[]string{"kind: OpenStackCluster\nmetadata:", "kind: OpenStackCluster\nmetadata:\n  annotations: {cluster.x-k8s.io/managed-by: x}"},
			"Note NetworkNotFound"},
		"invalid spec":     {worker("tags: [a/b]"), "InvalidMachineSpec"},
		"misspelt field":   {worker("rootvolume: {sizeGiB: 1}"), "InvalidManifest: OpenStackMachineTemplate has no field spec.template.spec.rootvolume. @74"},
		"missing template": {[]string{"Template, name: prod-cp", "Template, name: nope"}, `Problem ObjectNotFound: OpenStackMachineTemplate "nope"`},
		"missing pool":     {worker("floatingIPPoolRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackFloatingIPPool, name: nope}"), `Problem WaitingForIPAMProvider: OpenStackFloatingIPPool "nope"`},
		"empty pool": {with(worker("floatingIPPoolRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackFloatingIPPool, name: pool}"),
			"{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: OpenStackFloatingIPPool, metadata: {name: pool}, spec: {maxIPs: 0}}"), "at most 0 of the 2"},
		"bootstrap Secret": {[]string{"bootstrap: {", "bootstrap: {dataSecretName: nope, "}, `BootstrapDataNotFound: The bootstrap Secret "nope"`},
		"bootstrap size":   {[]string{"hello", strings.Repeat("x", 54000)}, "BootstrapDataTooLarge"},
		"password":         {[]string{p.Password, "wrong-password"}, "Problem OpenStackAuthenticationFailed"},
		"Secret":           {[]string{"{name: credentials, ", "{name: nope, "}, `CredentialsNotFound: The credentials Secret "nope"`},
		"cloud name":       {[]string{"cloudName: openstack", "cloudName: nope"}, "CredentialsInvalid"},
		"region":           {[]string{"cloudName: openstack", "cloudName: openstack, region: nope"}, "Problem EndpointNotFound"},
		"ClusterClass": {with(nil, "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: other}, spec: {topology: {classRef: {name: nope}}}}"),
			`Problem ObjectNotFound: ClusterClass "nope"`},
		"no endpoint":             {[]string{"apiServerLoadBalancer: {enabled: yes}", "disableAPIServerFloatingIP: true"}, "Problem ControlPlaneEndpointMissing"},
		"no external network":     {[]string{"externalNetwork: {filter: {name: public}}", "disableExternalNetwork: true"}, "spec.disableAPIServerFloatingIP must turn the API's floating IP off"},
		"no network at all":       {[]string{managed, ""}, "Problem NetworkNotFound: The machine has a port that names no network"},
		"router":                  {cluster("router: {filter: {name: nope}}"), `RouterNotFound: Router "nope" matches no router in Neutron. @21`},
		"two name servers in one": {[]string{managed, managed + "\n      dnsNameservers: ['192.0.2.1,192.0.2.2']"}, `spec.managedSubnets[0].dnsNameservers[0] is "192.0.2.1,192.0.2.2", which is not one IP address. @18`},
		"CIDR":                    {[]string{"10.6.0.0/24", "10.9.0.0/33"}, `spec.managedSubnets[0].cidr is "10.9.0.0/33", which is not a CIDR. @17`},
		"allowed CIDR":            {balancer("allowedCIDRs: [office]"), `spec.apiServerLoadBalancer.allowedCIDRs[0] is "office", which is neither`},
		"provider":                {balancer("provider: f5"), `UnsupportedByCloud: Octavia has no provider "f5". It has: `},
		"backward range": {[]string{"managedSecurityGroups: {}", "managedSecurityGroups: {workerNodesSecurityGroupRules: [{name: a, direction: ingress, protocol: tcp, portRangeMin: 200, portRangeMax: 100}]}"},
			"workerNodesSecurityGroupRules[0].portRangeMin is 200, which is above the portRangeMax of 100"},
		"empty ID":              {[]string{"{filter: {name: public}}", `{id: ""}`}, `spec.externalNetwork.id is "", which is not a UUID. @20`},
		"internal network":      {[]string{"{filter: {name: public}}", "{id: " + p.Net.ID + "}"}, "is not an external one. Those are: public"},
		"small control plane":   {[]string{"[NumCPU, Mem]", "[Mem]"}, `Note PreflightFailed: kubeadm refuses a control plane with less than 2 CPUs`},
		"another's floating IP": {cluster("apiServerFloatingIP: 203.0.113.250"), "FloatingIPError: The project has no floating IP 203.0.113.250"},
		"local disk":            {worker("additionalBlockDevices: [{name: etcd, sizeGiB: 1, storage: {type: Local}}]"), `need 1 GiB, and flavor "m1.small" has 0 GiB of ephemeral disk`},
		"small subnet":          {[]string{"10.6.0.0/24", "10.6.0.0/29"}, "AddressesExhausted: The manifests need 6 addresses in 10.6.0.0/29, which has 5 free of 5"},
	} {
		t.Run(name, func(t *testing.T) { p.expect(t, test.edit, test.want) })
	}

	t.Run("all at once", func(t *testing.T) {
		p.expect(t, append(worker("tags: [a/b]"), `"node-image"`, "nope", "name: node-image", "name: nope", "node-key", "nope", "az1", "nope"),
			"matches no image in Glance. @39 @72", "InvalidMachineSpec", "KeyPairNotFound", "AvailabilityZoneNotFound")
	})
	t.Run("what the cluster's controller will make is no problem", func(t *testing.T) {
		p.expect(t, worker("ports: [{network: {filter: {name: k8s-clusterapi-cluster-team-prod}}, securityGroups: [{filter: {name: k8s-cluster-team-prod-secgroup-worker}}]}]"))
	})
	t.Run("nor are ports that Candor completes", func(t *testing.T) {
		p.expect(t, append(worker("securityGroups: [{filter: {name: default}}]\n      ports: [{disablePortSecurity: true}, {fixedIPs: [{subnet: {id: "+p.Net.SubnetID+"}}]}]"),
			managed, "network: {id: "+p.Net.ID+"}"))
	})
}

func TestQuotaMustHoldAllReplicas(t *testing.T) {
	p := newProject(t)
	group, err := p.CreateServerGroup(t.Context(), "spread", "soft-anti-affinity")
	must(t, err)
	edit := worker("serverGroup: {filter: {name: spread}}")
	for _, test := range []struct {
		quota  tenant.Quota
		name   string
		needed int
	}{
		{tenant.Instances, "instances in Nova", 5}, {tenant.Cores, "cores in Nova", 5}, {tenant.RAM, "ram in Nova", 2560},
		{tenant.ServerGroupMembers, "members of server group " + group + " in Nova", 2},
		{tenant.Ports, "port in Neutron", 7}, {tenant.FloatingIPs, "floatingip in Neutron", 1},
		{tenant.LoadBalancers, "load_balancer in Octavia", 1}, {tenant.Members, "member in Octavia", 3},
		{tenant.Volumes, "volumes in Cinder", 3}, {tenant.Gigabytes, "gigabytes in Cinder", 6},
	} {
		must(t, p.SetQuota(t.Context(), test.quota, test.needed-1))
		p.expect(t, edit, fmt.Sprintf("Problem QuotaExceeded: Quota exceeded for %s: the manifests need %d, and the project already uses 0 of %d", test.name, test.needed, test.needed-1))
		must(t, p.SetQuota(t.Context(), test.quota, test.needed))
	}
	p.expect(t, edit)
}

func TestSecurityGroupRulesHaveAQuota(t *testing.T) {
	p := newProject(t)
	must(t, p.SetQuota(t.Context(), tenant.SecurityGroupRules, 15))
	p.expect(t, nil, "Quota exceeded for security_group_rule in Neutron: the manifests need 16")
}

func TestAnExistingSubnetMustHaveRoom(t *testing.T) {
	p := newProject(t)
	small, err := p.CreateNetwork(t.Context(), "small", "10.9.0.0/29")
	must(t, err)
	must(t, ports.Create(t.Context(), p.Network, ports.CreateOpts{NetworkID: small.ID}).Err)
	p.expect(t, []string{managed, "network: {id: " + small.ID + "}"}, "AddressesExhausted: The manifests need 6 addresses in 10.9.0.0/29, which has 4 free of 5")
}

func TestAUnifiedLimitThatIsNotRegisteredIsANote(t *testing.T) {
	p := newProject(t)
	must(t, p.SetQuota(t.Context(), tenant.Cores, 0))
	for registered, want := range map[string]string{
		`{"resource_name": "servers"}`:          "Note NotChecked: Nova has unified limits, and none is registered for cores",
		`{"resource_name": "class:VCPU"}`:       "Problem QuotaExceeded",
		`{"resource_name": "image_size_total"}`: "Problem QuotaExceeded",
	} {
		rule := p.requests.Add(faults.Rule{Path: "registered_limits", Do: faults.Answer(200, `{"registered_limits": [`+registered+`]}`)})
		p.expect(t, nil, want)
		rule.Remove()
	}
}

func TestOnlyOthersServersTakeUpQuota(t *testing.T) {
	p := newProject(t)
	must(t, p.SetQuota(t.Context(), tenant.Instances, 5))
	imageID, err := p.UploadImage(t.Context(), "boot")
	must(t, err)
	flavorID, err := p.FlavorID(t.Context(), tenant.Flavor)
	must(t, err)
	boot := func(name string) {
		options := servers.CreateOpts{Name: name, ImageRef: imageID, FlavorRef: flavorID, Networks: []servers.Network{{UUID: p.Net.ID}}}
		server, err := servers.Create(t.Context(), p.Compute, options, nil).Extract()
		must(t, err)
		// Nova counts a server only once it has been scheduled.
		must(t, servers.WaitForStatus(t.Context(), p.Compute, server.ID, "ACTIVE"))
	}
	boot("prod-md-abcde-fghij")
	p.expect(t, nil)
	boot("prod-md-gpu-abcde-fghij")
	p.expect(t, nil, "the manifests need 4, and the project already uses 2 of 5")
}

func TestWhatCannotBeReadIsNeitherPassedNorBlamed(t *testing.T) {
	p := newProject(t)
	rule := p.requests.Add(faults.Rule{Path: "limits", Do: faults.Answer(403, `{"forbidden": {"message": "Policy doesn't allow limits"}}`)})
	p.expect(t, nil, "Unchecked NotChecked: Nova refused to show the project's limits")
	rule.Remove()

	rule = p.requests.Add(faults.Rule{Path: "images/", Do: faults.GatewayError(503)})
	p.expect(t, image("{id: "+noSuchID+"}"), "Unchecked CloudUnavailable: Glance")
	rule.Remove()

	p.management = nil
	p.expect(t, nil)
	p.expect(t, []string{"{name: credentials, ", "{name: elsewhere, "}, "Unchecked KubernetesError: Cannot read the credentials Secret: elsewhere is not in the manifests, and there is no kubeconfig")
}

func TestSizesThatTheCloudWouldRefuse(t *testing.T) {
	p := newProject(t)
	diskless, err := flavors.Create(t.Context(), p.cloud.Clients.Compute, flavors.CreateOpts{Name: "diskless-" + p.ID, VCPUs: 1, RAM: 512, Disk: new(0)}).Extract()
	must(t, err)
	defer func() { must(t, flavors.Delete(t.Context(), p.cloud.Clients.Compute, diskless.ID).Err) }()
	flavor := []string{"flavor: m1.small", "flavor: " + diskless.Name}
	p.expect(t, flavor, "Problem ImageDoesNotFit: Flavor \"diskless-"+p.ID+"\" has no disk")
	p.expect(t, append(flavor, worker("rootVolume: {sizeGiB: 1}")...))

	// Glance reads the size of the disk from the header.
	header := make([]byte, 1024)
	copy(header, "QFI\xfb\x00\x00\x00\x02")
	binary.BigEndian.PutUint64(header[24:], 3<<30)
	sparse, err := images.Create(t.Context(), p.Image, images.CreateOpts{Name: "sparse", DiskFormat: "qcow2", ContainerFormat: "bare"}).Extract()
	must(t, err)
	must(t, imagedata.Upload(t.Context(), p.Image, sparse.ID, bytes.NewReader(header)).Err)
	p.expect(t, image("{filter: {name: sparse}}"), `Problem ImageDoesNotFit: Image "sparse" does not fit flavor "m1.small", which has 1 GiB: its content takes 3`)
	p.expect(t, append(image("{filter: {name: sparse}}"), worker("rootVolume: {sizeGiB: 3}")...))
}

func TestAHardGroupIsANote(t *testing.T) {
	p := newProject(t)
	_, err := p.CreateServerGroup(t.Context(), "apart", "anti-affinity")
	must(t, err)
	inGroup := worker("serverGroup: {filter: {name: apart}}")
	p.expect(t, append(inGroup, "replicas: 2", "replicas: 3"), `Note NoValidHost: Server group "apart" has hard anti-affinity, so its 3 members need as many hosts`)
	p.expect(t, append(inGroup, "replicas: 2", "replicas: 1"))
}

func TestAllFaultsOfAFileComeInOneRunWithTheirMends(t *testing.T) {
	p := newProject(t)
	report := p.expect(t, []string{
		"v1beta1\nkind: OpenStackCluster", "v1alpha7\nkind: OpenStackCluster",
		"identityRef: {name: credentials, cloudName: openstack}", "identityRef: {name: credentials}", "# more cluster", "cloudName: openstack",
		"Template, name: prod-cp", "Template, name: prod-control-plane",
		"replicas: 2", "replicas: two", "flavor: m1.small", "flavor: 2", workerImage, "image: flatcar-nope",
		"# more worker", "disks: 1", "stringData", "data",
	},
		"OpenStackCluster is not served as infrastructure.cluster.x-k8s.io/v1alpha7. @10", "OpenStackCluster has no field spec.cloudName. @21",
		"spec.replicas must be a whole number, not text. @47", "has no field spec.template.spec.disks. @74",
		"spec.template.spec.flavor must be text in quotes, not this number. @71", "spec.template.spec.image must be a mapping, not text. @72",
		"data.clouds.yaml must be base64, not plain text. @76", `OpenStackMachineTemplate "prod-control-plane" is neither`,
		`Image "flatcar-nope" matches no image`, `Flavor "2" matches no flavor`)

	for i, want := range []string{
		"Write apiVersion: infrastructure.cluster.x-k8s.io/v1beta1.", "Write it as identityRef.cloudName.", "", "Remove it, or use one of additionalBlockDevices, ",
		"Put it in quotes.", "Write the name as image.filter.name.", "Put it under stringData.", "The manifests have: prod-cp, prod-md.",
	} {
		if i < len(report.Findings) && !strings.Contains(report.Findings[i].Advice, want) {
			t.Errorf("the advice on %q is %q, want %q", report.Findings[i].Message, report.Findings[i].Advice, want)
		}
	}
	if _, err := preflight.Check(t.Context(), &manifest.Set{}, preflight.Options{}); !errors.Is(err, preflight.ErrNothingToCheck) {
		t.Errorf("no manifests gave %v", err)
	}
}

func TestOneBadCredentialIsTriedAndToldOnce(t *testing.T) {
	p := newProject(t)
	own := "identityRef: {name: credentials, cloudName: openstack}"
	p.expect(t, append(worker(own), `spec: {flavor: "m1.small"`, "spec: {"+own+`, flavor: "m1.small"`, p.Password, "wrong-password"), "Problem OpenStackAuthenticationFailed")
	if logins := len(p.requests.Requests()); logins != 1 {
		t.Errorf("it took %d requests", logins)
	}
}
