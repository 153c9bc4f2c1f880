package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

const byStock = "Created by cluster-api-provider-openstack cluster team-prod"

// orphanage is a simulated project, and a management cluster that has no objects.
type orphanage struct {
	*tenant.Project
	t         testing.TB
	cloud     *tenant.Cloud
	simulated *simulator.Project
	line      string
	// clouds is a clouds.yaml that leads through the proxy.
	clouds string
	proxy  *faults.Proxy
}

func newOrphanage(t testing.TB, settings simulator.Settings) *orphanage {
	simulated := simulator.New(simulator.Settings{})
	cloud := cloudtest.Must(tenant.Connect(t.Context(), tenant.Access{
		Admin: gophercloud.AuthOptions{
			IdentityEndpoint: simulator.AuthURL(serve(t, simulated.ServeHTTP).URL), DomainName: simulator.Domain,
			Username: simulator.AdminUser, Password: simulator.AdminPassword, TenantName: simulator.AdminProject,
		},
		// The user is an administrator, to whom Neutron and Octavia show every project.
		Endpoint: gophercloud.EndpointOpts{Region: simulator.RegionOne}, DomainID: "default", Roles: []string{"admin"},
		Transport: http.DefaultTransport,
	}))(t)
	o := &orphanage{t: t, cloud: cloud, Project: cloudtest.Must(cloud.NewProject(t.Context(), "leftovers"))(t)}
	o.simulated = simulated.Project(o.ID)
	o.simulated.Configure(func(s *simulator.Settings) { *s = settings })

	o.proxy = cloudtest.Must(faults.NewProxy(cloud.AuthURL(), faults.ProxyOptions{}))(t)
	t.Cleanup(o.proxy.Close)
	o.clouds = string(cloudtest.Must(tenant.CloudsYAML("mine", o.Entry(o.proxy.AuthURL())))(t))
	t.Setenv("OS_CLIENT_CONFIG_FILE", write(t, t.TempDir(), "clouds.yaml", o.clouds))
	o.line = "kubectl-candor leftovers --os-cloud mine" + newManagement(t).flags
	return o
}

type fields = map[string]any

// create returns the new resource's ID.
func (o *orphanage) create(client *gophercloud.ServiceClient, path, key string, resource fields) string {
	o.t.Helper()
	var created map[string]struct{ ID string }
	options := &gophercloud.RequestOpts{OkCodes: []int{201, 202}}
	if _, err := client.Post(o.t.Context(), client.ServiceURL(path), fields{key: resource}, &created, options); err != nil { //nolint:bodyclose // gophercloud closes it.
		o.t.Fatal(err)
	}
	return created[key].ID
}

func (o *orphanage) port(name string) string {
	return o.create(o.Network, "ports", "port", fields{"name": name, "description": byStock, "network_id": o.Net.ID})
}

func (o *orphanage) machine(name string) (server, port string) {
	var listed struct{ Images []struct{ ID string } }
	if _, err := o.Image.Get(o.t.Context(), o.Image.ServiceURL("images"), &listed, nil); err != nil { //nolint:bodyclose // gophercloud closes it.
		o.t.Fatal(err)
	}
	port = o.port(name + "-0")
	return o.create(o.Compute, "servers", "server", fields{
		"name": name, "imageRef": listed.Images[0].ID, "networks": []fields{{"port": port}},
		"flavorRef": cloudtest.Must(o.FlavorID(o.t.Context(), tenant.Flavor))(o.t),
	}), port
}

func (o *orphanage) balancer(p *tenant.Project, subnet string) string {
	return o.create(p.LoadBalancer, "lbaas/loadbalancers", "loadbalancer",
		fields{"name": "k8s-clusterapi-cluster-team-prod-kubeapi", "description": byStock, "vip_subnet_id": subnet})
}

// lists wants each leftover as "ID state" and, in their order, the commands without "openstack".
func (o *orphanage) lists(flags string, leftovers []string, commands ...string) {
	o.t.Helper()
	var report struct {
		Projects []struct {
			Leftovers []struct {
				ID, State, Note string
				Commands        []string
			}
		}
	}
	if err := json.Unmarshal([]byte(invoke(o.t, o.line+" -o json "+flags, "", 1, "")), &report); err != nil || len(report.Projects) != 1 {
		o.t.Fatalf("the report is %+v: %v", report, err)
	}
	var gotLeftovers, gotCommands []string
	for _, l := range report.Projects[0].Leftovers {
		gotLeftovers = append(gotLeftovers, l.ID+" "+l.State)
		for _, command := range l.Commands {
			gotCommands = append(gotCommands, strings.TrimPrefix(command, "openstack "))
		}
		if (l.Note == "") == (len(l.Commands) == 0) {
			o.t.Errorf("%+v needs either commands or a note", l)
		}
	}
	if diff := cmp.Diff(leftovers, gotLeftovers) + cmp.Diff(commands, gotCommands); diff != "" {
		o.t.Errorf("with %q: %s", flags, diff)
	}
}

func TestLeftoversSparesARunningMachineUntilItIsNamed(t *testing.T) {
	o := newOrphanage(t, simulator.Settings{})
	server, port := o.machine("m")
	listed := []string{server + " ACTIVE", port + " attached to server " + server}
	o.lists("", listed)
	if text := invoke(t, o.line, "", 1, "ACTIVE"); !strings.HasPrefix(text, "# Caution: Only this management cluster") {
		t.Errorf("the caution does not come first:\n%s", text)
	}
	for _, name := range []string{"team/prod", "team-prod", server} {
		o.lists("--commands-for "+name, listed, "server delete --wait "+server, "port delete "+port)
	}
	invoke(t, o.line+" --commands-for prod", "", 1, "warning: --commands-for prod matches no leftover")
}

func TestLeftoversSparesARescuedVolumeUntilItIsNamedItself(t *testing.T) {
	o := newOrphanage(t, simulator.Settings{})
	volume := func(name string) string {
		return o.create(o.Volume, "volumes", "volume", fields{
			"name": name, "size": 1, "description": "Additional block device for m",
			"metadata": fields{"candor-owner": "token", "candor-for": "team/prod/m"},
		})
	}
	detached, renamed := volume("m-data"), volume("m-data-keep")
	listed := []string{detached + " available", renamed + " available"}
	o.lists("", listed)
	o.lists("--commands-for team/prod", listed)
	o.lists("--commands-for "+detached, listed, "volume delete "+detached)
}

func TestLeftoversWantsProofThatAPortsServerIsGone(t *testing.T) {
	o := newOrphanage(t, simulator.Settings{})
	server, port := o.machine("m")
	const gone = "0b5e55ed-0000-4000-8000-000000000000"
	orphan := o.create(o.Network, "ports", "port", fields{
		"name": "n-0", "description": strings.Replace(byStock, "prod", "old", 1), "network_id": o.Net.ID, "device_id": gone, "device_owner": "compute:az1",
	})
	o.simulated.SetCellDown(server)

	listed := []string{port + " attached to server " + server, orphan + " attached to server " + gone + ", which is gone"}
	o.lists("", listed, "port delete "+orphan)
	o.lists("--commands-for team/prod,"+port, listed, "port delete "+orphan)
}

func TestLeftoversStaysInItsProjectOnOctaviasNextPage(t *testing.T) {
	o := newOrphanage(t, simulator.Settings{PageSize: 2})
	other := cloudtest.Must(o.cloud.NewProject(t.Context(), "other"))(t)
	ours := []string{o.balancer(o.Project, o.Net.SubnetID), o.balancer(o.Project, o.Net.SubnetID)}
	theirs := o.balancer(other, other.Net.SubnetID)

	text := invoke(t, o.line, "", 1, "2 leftovers")
	if !strings.Contains(text, ours[0]) || !strings.Contains(text, ours[1]) || strings.Contains(text, theirs) {
		t.Errorf("want %s, and not %s:\n%s", ours, theirs, text)
	}
}

func TestLeftoversKnowsOVNsPorts(t *testing.T) {
	o := newOrphanage(t, simulator.Settings{BalancerProviders: []string{simulator.OVN}})
	network := cloudtest.Must(o.CreateNetwork(t.Context(), "k8s-clusterapi-cluster-team-prod", "10.7.0.0/24"))(t)
	external := cloudtest.Must(o.ExternalNetworkID(t.Context()))(t)
	router := o.create(o.Network, "routers", "router", fields{"name": network.Name, "description": byStock, "external_gateway_info": fields{"network_id": external}})
	var joined struct {
		Port string `json:"port_id"`
	}
	if _, err := o.Network.Put(t.Context(), o.Network.ServiceURL("routers", router, "add_router_interface"), //nolint:bodyclose // gophercloud closes it.
		fields{"subnet_id": network.SubnetID}, &joined, &gophercloud.RequestOpts{OkCodes: []int{200}}); err != nil {
		t.Fatal(err)
	}
	balancer := o.balancer(o.Project, network.SubnetID)
	pool := o.create(o.LoadBalancer, "lbaas/pools", "pool", fields{"loadbalancer_id": balancer, "protocol": "TCP", "lb_algorithm": "SOURCE_IP_PORT"})
	o.create(o.LoadBalancer, "lbaas/healthmonitors", "healthmonitor", fields{"pool_id": pool, "type": "TCP"})
	o.create(o.LoadBalancer, "lbaas/pools/"+pool+"/members", "member", fields{"address": "10.7.0.50", "protocol_port": 6443})
	ports := o.simulated.Snapshot().Ports
	vip := ports[slices.IndexFunc(ports, func(p simulator.Port) bool { return p.DeviceOwner == "ovn-lb:vip" })]
	address := cloudtest.Must(floatingips.Create(t.Context(), o.Network,
		floatingips.CreateOpts{FloatingNetworkID: external, PortID: vip.ID, Description: byStock}).Extract())(t)

	listed := []string{address.ID + " attached to port " + vip.Name, balancer + " ACTIVE", router + " 1 interface", network.ID + " 1 port"}
	o.lists("", listed)
	o.lists("--commands-for team/prod", listed, "floating ip delete "+address.ID, "loadbalancer delete --cascade --wait "+balancer,
		"router remove port "+router+" "+joined.Port, "router delete "+router, "network delete "+network.ID)
}

func TestLeftoversWithoutTheRouterExtension(t *testing.T) {
	o := newOrphanage(t, simulator.Settings{MissingExtensions: []string{"router", "trunk"}})
	group := cloudtest.Must(o.CreateSecurityGroup(t.Context(), "k8s-cluster-team-prod-secgroup-worker"))(t)
	o.lists("", []string{group + " 0 ports"}, "security group delete "+group)
}

// The whole output is pasted into a shell that has no programs, and two functions that say that they ran.
func TestPastingLeftoversRunsItsCommandsAndNothingElse(t *testing.T) {
	o := newOrphanage(t, simulator.Settings{})
	var want strings.Builder
	for i, name := range []string{"$(stray)", "`stray`", "; stray", "| stray", "&& stray", "\nstray\n", "\rstray\r", "' \"", "<(stray)", "> stray", "\\"} {
		fmt.Fprintf(&want, "port delete %s\n", o.create(o.Network, "ports", "port", fields{
			"name": fmt.Sprintf("m%02d %s", i, name), "network_id": o.Net.ID,
			"description": "[candor-for=team/" + name + "] [candor-owner=token]",
		}))
	}
	text := invoke(t, o.line, "", 1, "")

	// An interactive zsh has no comments, and takes "#" for a command's name.
	withoutComments := strings.ReplaceAll(text, "#", "true")
	for _, pasted := range []string{text, withoutComments} {
		dir := t.TempDir()
		shell := exec.CommandContext(t.Context(), "/bin/sh")
		shell.Dir, shell.Env = dir, []string{"PATH=" + dir}
		shell.Stdin = strings.NewReader("openstack() { echo \"$@\"; }\nstray() { echo stray >&2; }\n" + pasted)
		out, err := shell.CombinedOutput()
		if diff := cmp.Diff(want.String(), string(out)); err != nil || diff != "" {
			t.Errorf("%v: %s\nafter pasting:\n%s", err, diff, pasted)
		}
		if _, err := os.Stat(filepath.Join(dir, "stray")); err == nil {
			t.Error("pasting made a file")
		}
	}
}
