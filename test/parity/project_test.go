package parity

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// What each project holds before its machine is made.
const (
	// nodesNetwork is the cluster's. Each network has a subnet of its own name, and one with the suffix secondSubnet.
	nodesNetwork   = "nodes"
	edgeNetwork    = "edge"
	storageNetwork = "storage"
	secondSubnet   = "-2"

	taggedImage           = "tagged"
	serverGroup           = "spread"
	userGroupTag          = "user"
	plainVolumeType       = "fast"
	multiattachVolumeType = "multiattach"
)

var subnetRanges = map[string]string{
	nodesNetwork: "10.6.0.0/20", nodesNetwork + secondSubnet: "fd00:6::/64",
	edgeNetwork: "10.7.0.0/24", edgeNetwork + secondSubnet: "fd00:7::/64",
	storageNetwork: "10.8.0.0/24", storageNetwork + secondSubnet: "10.8.1.0/24",
}

func routed(network string) bool { return network != storageNetwork }

// label stands for an ID, and is the same in every run of a case.
func label(kind string, name any) string { return fmt.Sprintf("{%s %v}", kind, name) }

func isKind(label, kind string) bool { return strings.HasPrefix(label, "{"+kind+" ") }

type object = map[string]any

func (r *run) openProject() {
	cloud, err := harness.Simulate(r.ctx(), simulator.Settings{})
	r.must(err)
	r.project, err = cloud.NewProject(r.ctx(), "parity")
	r.must(err)
	r.simulated, r.creates = cloud.Simulator.Project(r.project.ID), &createRecorder{next: cloud.Transport}
	r.proxy, err = faults.NewProxy(cloud.AuthURL(), faults.ProxyOptions{Transport: r.creates})
	r.must(err)
	if r.Admin {
		r.grantAdmin()
	}
	r.createNetworks()
	r.createGroups()

	r.ids[label("image", taggedImage)], err = r.project.UploadImage(r.ctx(), taggedImage, taggedImage)
	r.must(err)
	var public struct{ Images []struct{ ID string } }
	r.request(r.project.Image, http.MethodGet, "images?name="+tenant.Image, nil, &public)
	r.ids[label("image", tenant.Image)] = public.Images[0].ID
	r.ids[label("flavor", tenant.Flavor)], err = r.project.FlavorID(r.ctx(), tenant.Flavor)
	r.must(err)
	for name, specs := range map[string]object{plainVolumeType: {}, multiattachVolumeType: {"multiattach": "<is> True"}} {
		r.create(label("volume type", name), r.project.Admin.Volume, "types", object{"volume_type": object{"name": name, "extra_specs": specs}})
	}
}

func (r *run) grantAdmin() {
	var found struct{ Roles []roles.Role }
	identity := r.project.Admin.Identity
	r.request(identity, http.MethodGet, "roles?name=admin", nil, &found)
	r.must(roles.Assign(r.ctx(), identity, found.Roles[0].ID, roles.AssignOpts{UserID: r.project.UserID, ProjectID: r.project.ID}).ExtractErr())
}

func (r *run) createNetworks() {
	var err error
	r.ids[label("network", tenant.ExternalNetwork)], err = r.project.ExternalNetworkID(r.ctx())
	r.must(err)
	for _, name := range []string{nodesNetwork, edgeNetwork, storageNetwork} {
		network := r.project.Net
		if name != network.Name {
			network, err = r.project.CreateNetwork(r.ctx(), name, subnetRanges[name])
			r.must(err)
		}
		r.ids[label("network", name)], r.ids[label("subnet", name)] = network.ID, network.SubnetID
		r.request(r.project.Network, http.MethodPut, "networks/"+network.ID+"/tags/"+name, nil, nil)
		if routed(name) {
			r.must(r.project.Route(r.ctx(), network))
		}
		second, version := name+secondSubnet, gophercloud.IPv4
		if netip.MustParsePrefix(subnetRanges[second]).Addr().Is6() {
			version = gophercloud.IPv6
		}
		r.create(label("subnet", second), r.project.Network, "subnets", object{"subnet": object{
			"name": second, "network_id": network.ID, "cidr": subnetRanges[second], "ip_version": version,
		}})
	}
}

func (r *run) createGroups() {
	var err error
	for _, name := range []string{"web", "db", "control-plane", "worker"} {
		r.ids[label("security group", name)], err = r.project.CreateSecurityGroup(r.ctx(), name)
		r.must(err)
	}
	for _, name := range []string{"web", "db"} {
		r.request(r.project.Network, http.MethodPut, "security-groups/"+r.id(label("security group", name))+"/tags/"+userGroupTag, nil, nil)
	}
	r.ids[label("server group", serverGroup)], err = r.project.CreateServerGroup(r.ctx(), serverGroup, "soft-anti-affinity")
	r.must(err)
}

func (r *run) id(label string) string {
	if r.ids[label] == "" {
		r.t.Fatalf("there is no %s", label)
	}
	return r.ids[label]
}

// withIDs copies a value through JSON, and puts IDs in place of its labels.
func (r *run) withIDs(from, to any) {
	text, err := json.Marshal(from)
	r.must(err)
	var pairs []string
	for label, id := range r.ids {
		pairs = append(pairs, label, id)
	}
	r.must(json.Unmarshal([]byte(strings.NewReplacer(pairs...).Replace(string(text))), to))
}

// request reaches the cloud past the provider's proxy. The body may hold labels. It and the answer may be nil.
func (r *run) request(service *gophercloud.ServiceClient, method, path string, body object, answer any) {
	options := &gophercloud.RequestOpts{JSONResponse: answer, OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}}
	if body != nil {
		r.withIDs(body, &options.JSONBody)
	}
	_, err := service.Request(r.ctx(), method, service.ServiceURL(path), options) //nolint:bodyclose // gophercloud closes it.
	r.must(err)
}

// create makes a resource, gives it a label and returns its fields.
func (r *run) create(label string, service *gophercloud.ServiceClient, path string, body object) (created object) {
	var answer map[string]object
	r.request(service, http.MethodPost, path, body, &answer)
	for _, created = range answer {
		r.ids[label] = fmt.Sprint(created["id"])
	}
	return created
}
