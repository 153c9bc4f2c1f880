package resolve_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/cloud/services/compute"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/cloud/services/networking"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

// project has networks "front" and "back", each with subnets "<network>-a" and "shared", and three security groups.
type project struct {
	*cloudtest.Cloud
	upstream *scope.WithLogger
	resolver resolve.Resolver
}

func newProject(t *testing.T) project {
	c := cloudtest.New(t, simulator.Settings{})
	p := project{c, scope.NewWithLogger(c.Connect().Scope(t.Context()), logr.Discard()), resolve.Resolver{Cloud: c.Connect()}}
	neutron := cloudtest.Must(p.upstream.NewNetworkClient())(t)
	for name, prefix := range map[string]string{"front": "10.1.", "back": "10.2."} {
		network := cloudtest.Must(neutron.CreateNetwork(networks.CreateOpts{Name: name}))(t)
		for subnet, cidr := range map[string]string{name + "-a": "0.0/24", "shared": "1.0/24"} {
			cloudtest.Must(neutron.CreateSubnet(subnets.CreateOpts{NetworkID: network.ID, Name: subnet, CIDR: prefix + cidr, IPVersion: 4}))(t)
		}
	}
	for _, name := range []string{"ssh", "web", "web"} {
		cloudtest.Must(neutron.CreateSecGroup(groups.CreateOpts{Name: name}))(t)
	}
	return p
}

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

const basics = "flavor: m1.small\nimage: {filter: {name: node-image}}\n"

var specs = map[string]string{
	"plain": basics + "ports: [{network: {filter: {name: front}}}]",
	"ports": basics + `
tags: [b, a]
trunk: true
securityGroups: [{filter: {name: web}}, {filter: {name: ssh}}, {filter: {name: ssh}}]
ports:
- {network: {filter: {name: front}}, nameSuffix: main, description: first, tags: [c], fixedIPs: [{subnet: {filter: {name: shared}}, ipAddress: 10.1.1.9}],
   allowedAddressPairs: [{ipAddress: 10.1.1.200, macAddress: "fa:16:3e:00:00:01"}], adminStateUp: true, disablePortSecurity: false}
- {fixedIPs: [{subnet: {filter: {name: shared}}}, {subnet: {filter: {name: back-a}}}], trunk: false, securityGroups: [{filter: {name: ssh}}]}
- {network: {filter: {name: back}}, disablePortSecurity: true, allowedAddressPairs: [{ipAddress: 10.2.0.200}], vnicType: direct, hostID: h, propagateUplinkStatus: true,
   profile: {ovsHWOffload: true, trustedVF: true}, valueSpecs: [{name: num, key: qos, value: gold}], macAddress: "fa:16:3e:00:00:02"}`,
	"disks": basics + `
ports: [{network: {filter: {name: front}}, profile: {}}]
availabilityZone: az2
sshKeyName: ops
configDrive: true
serverMetadata: [{key: role, value: worker}]
serverGroup: {id: 0b0e4f4c-6f0e-4d0a-9a53-5f4c1c1f7a11}
schedulerHintAdditionalProperties: [{name: b, value: {type: Bool, bool: true}}, {name: num, value: {type: Number, number: 3}}, {name: s, value: {type: String, string: x}}]
rootVolume: {sizeGiB: 3, type: __DEFAULT__, availabilityZone: {from: Machine}}
additionalBlockDevices:
- {name: etcd, sizeGiB: 2, storage: {type: Volume, volume: {availabilityZone: {name: az1}}}}
- {name: scratch, sizeGiB: 1, storage: {type: Local}}`,
}

func (p project) resolved(t *testing.T, text string) *infrav1alpha1.OpenStackServer {
	server := &infrav1alpha1.OpenStackServer{Spec: *decode[infrav1alpha1.OpenStackServerSpec](t, text)}
	server.Name, server.Labels = "vm", map[string]string{"cluster.x-k8s.io/cluster-name": "prod"}
	resolved, problems := p.resolver.Server(t.Context(), "vm", "prod", &server.Spec)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	server.Status = infrav1alpha1.OpenStackServerStatus{Resolved: resolved}
	return server
}

func TestResolvesAsUpstreamDoes(t *testing.T) {
	p := newProject(t)
	for name, text := range specs {
		ours := p.resolved(t, text)
		theirs := ours.DeepCopy()
		theirs.Status.Resolved = nil
		if _, _, err := compute.ResolveServerSpec(t.Context(), p.upstream, nil, theirs); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(theirs.Status.Resolved, ours.Status.Resolved); diff != "" {
			t.Errorf("%s (-upstream +ours):\n%s", name, diff)
		}
	}
}

// recorder keeps what is posted, without the owner stamp. It lets only volumes through.
type recorder struct {
	next  http.RoundTripper
	posts []string
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPost || strings.HasSuffix(req.URL.Path, "/tokens") {
		return r.next.RoundTrip(req)
	}
	stream, _ := req.GetBody()
	body, _ := io.ReadAll(stream)
	const stamp = `"candor-owner":"token"`
	unstamped := strings.NewReplacer(" [candor-owner=token]", "", `"metadata":{`+stamp+`},`, "", `"metadata":{},`, "", stamp+",", "").Replace(string(body))
	r.posts = append(r.posts, req.Header.Get("X-OpenStack-Nova-API-Version")+" "+unstamped)
	return r.next.RoundTrip(req)
}

func TestAsksForWhatUpstreamAsksFor(t *testing.T) {
	for name, text := range specs {
		p := newProject(t)
		server := p.resolved(t, text)
		p.Add(faults.Rule{Method: "POST", Path: "/(servers|ports)$", Do: faults.Answer(400, "recorded")})
		record := func(ask func(*cloud.Connection)) []string {
			posts := &recorder{next: p.Injector}
			options := cloud.DefaultOptions()
			options.Transport = posts
			ask(cloudtest.Must(cloud.NewPool(options).Connect(t.Context(), p.Credentials(p.Account, "")))(t))
			return posts.posts
		}
		// Looks like base64, which gophercloud would pass through undecoded.
		userData := []byte("abcd")
		theirs := record(func(c *cloud.Connection) { askAsUpstream(t, c, server, userData) })
		ours := record(func(c *cloud.Connection) { askAsCandor(t, c, server, userData) })
		if diff := cmp.Diff(theirs, ours); diff != "" || len(ours) < 2 {
			t.Errorf("%s: %d requests (-upstream +ours):\n%s", name, len(ours), diff)
		}
	}
}

func askAsUpstream(t *testing.T, c *cloud.Connection, server *infrav1alpha1.OpenStackServer, userData []byte) {
	upstream := scope.NewWithLogger(c.Scope(t.Context()), logr.Discard())
	spec, resolved := server.Spec, server.Status.Resolved
	for _, port := range resolved.Ports {
		_, _ = cloudtest.Must(networking.NewService(upstream))(t).EnsurePort(server, &port, infrav1.PortStatus{})
	}
	instance := &compute.InstanceSpec{
		Name: server.Name, ImageID: resolved.ImageID, FlavorID: resolved.FlavorID, ServerGroupID: resolved.ServerGroupID,
		Tags: spec.Tags, SSHKeyName: spec.SSHKeyName, UserData: base64.StdEncoding.EncodeToString(userData), Metadata: map[string]string{},
		RootVolume: spec.RootVolume, AdditionalBlockDevices: spec.AdditionalBlockDevices, SchedulerAdditionalProperties: spec.SchedulerHintAdditionalProperties,
	}
	if spec.AvailabilityZone != nil {
		instance.FailureDomain, instance.ConfigDrive, instance.Metadata["role"] = *spec.AvailabilityZone, true, "worker"
	}
	_, _ = cloudtest.Must(compute.NewService(upstream))(t).CreateInstance(server, instance, []string{"port"})
}

func askAsCandor(t *testing.T, c *cloud.Connection, server *infrav1alpha1.OpenStackServer, userData []byte) {
	ctx := context.WithoutCancel(t.Context())
	for _, port := range server.Status.Resolved.Ports {
		_, _ = c.CreatePort(ctx, port, cloud.Stamp{Owner: "token"})
	}
	byDevice := map[string]cloud.Volume{}
	for _, wanted := range resolve.Volumes(server.Name, &server.Spec) {
		// Upstream's volume goes into the server's request, so that the IDs compare equal.
		byDevice[wanted.Device] = cloudtest.Must(c.VolumesNamed(ctx, wanted.Name))(t)[0]
		cloudtest.Must(c.CreateVolume(ctx, wanted.Request(server.Status.Resolved.ImageID, "token")))(t)
	}
	parts := resolve.Parts{Resolved: server.Status.Resolved, PortIDs: []string{"port"}, Volumes: byDevice}
	_, _ = c.CreateServer(ctx, resolve.Instance(server, parts, "token", userData))
}

func TestAddressesAreInUpstreamsOrder(t *testing.T) {
	document := []byte(`{"name": "vm", "addresses": {
		"zeta": [{"addr": "fd00::1", "version": 6, "OS-EXT-IPS:type": "fixed"}, {"addr": "10.0.0.2", "version": 4, "OS-EXT-IPS:type": "fixed"},
			{"addr": "203.0.113.9", "version": 4, "OS-EXT-IPS:type": "floating"}, {"addr": "10.0.0.1", "version": 4, "OS-EXT-IPS:type": "fixed"}],
		"alpha": [{"addr": "10.9.0.1", "version": 4, "OS-EXT-IPS:type": "odd"}, {"addr": "10.9.0.2", "version": 4, "OS-EXT-IPS:type": "fixed"}]}}`)
	var ours cloud.Server
	var theirs servers.Server
	if json.Unmarshal(document, &ours) != nil || json.Unmarshal(document, &theirs) != nil {
		t.Fatal("the document does not decode")
	}
	want := cloudtest.Must(compute.NewInstanceStatusFromServer(&theirs, logr.Discard()).NetworkStatus())(t).Addresses()
	got := ours.Addresses()
	if diff := cmp.Diff(want, got[:len(got)-1]); diff != "" || got[len(got)-1].Address != "vm" {
		t.Errorf("networks %v, last %v (-upstream +ours):\n%s", slices.Collect(maps.Keys(ours.Networks)), got[len(got)-1], diff)
	}
}
