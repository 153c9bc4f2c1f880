package lives

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// Each project begins with these networks, which have a subnet and a router of the same name.
const nodesNetwork, edgeNetwork = "nodes", "edge"

// What upstream names the cluster's resources.
const (
	networkName     = "k8s-clusterapi-cluster-" + namespace + "-" + clusterName
	balancerName    = networkName + "-kubeapi"
	workerGroupName = "k8s-cluster-" + namespace + "-" + clusterName + "-secgroup-worker"
)

var authURL = simulator.AuthURL(simulator.InProcessURL)

// Labels of what each project begins with, and of what a provider makes for the story's cluster.
var (
	externalSubnet     = label("subnet", tenant.ExternalNetwork)
	suppliedForAPI     = label("floating IP", "supplied for the API")
	suppliedForBastion = label("floating IP", "supplied for the bastion")
	suppliedForPool    = label("floating IP", "supplied for the pool")

	managedNetwork = label("network", networkName)
	workerGroup    = label("security group", workerGroupName)
	balancer       = label("load balancer", balancerName)
	vipPort        = label("port", "of "+balancer)
	apiAddress     = label("floating IP", "of the API of "+clusterName)
	bastionAddress = label("floating IP", "of the bastion of "+clusterName)
)

// label stands for an ID, and is the same in both plays of a story.
func label(kind, name string) string { return "{" + kind + " " + name + "}" }

// addressOf stands for the IP address of a floating IP or a port.
func addressOf(resource string) string { return label("address of", resource) }

func claimedAddress(claim string) string { return label("floating IP", "of "+claim) }

func ruleLabel(group, match string) string { return label("rule", match+" of "+group) }

type object = map[string]any

func (r *run) openProject(kind cloudKind) {
	simulated := simulator.New(kind.settings())
	cloud, err := tenant.Connect(r.ctx, tenant.Access{
		Admin: gophercloud.AuthOptions{
			IdentityEndpoint: authURL, DomainName: simulator.Domain,
			Username: simulator.AdminUser, Password: simulator.AdminPassword, TenantName: simulator.AdminProject,
		},
		Endpoint:  gophercloud.EndpointOpts{Region: simulator.RegionOne},
		Transport: simulated, DomainID: "default", Roles: []string{"member", "load-balancer_member"},
	})
	r.must(err)
	r.project, err = cloud.NewProject(r.ctx, "lives")
	r.must(err)
	r.stranger = simulated.NewAccount("stranger")
	r.knobs, r.strangerKnobs = simulated.Project(r.project.ID), simulated.Project(r.stranger.ProjectID)
	r.injector = faults.NewInjector(simulated)
	r.injector.SetLatency(40 * time.Millisecond)

	edge, err := r.project.CreateNetwork(r.ctx, edgeNetwork, "10.7.0.0/24")
	r.must(err)
	for _, network := range []tenant.Network{r.project.Net, edge} {
		if kind.hasRouters() {
			r.must(r.project.Route(r.ctx, network))
		}
	}
	r.own[r.list(r.project.Admin.Network, "subnets?name="+tenant.ExternalNetwork+"-subnet", "subnets")[0].text("id")] = externalSubnet
	if kind.hasRouters() {
		for _, supplied := range []string{suppliedForAPI, suppliedForBastion, suppliedForPool} {
			ip, err := r.project.CreateFloatingIP(r.ctx)
			r.must(err)
			r.own[ip.ID] = supplied
		}
	}
}

// cloudsYAML returns the project's credentials, after an edit.
func (r *run) cloudsYAML(edit func(*clientconfig.AuthInfo)) []byte {
	entry := r.project.Entry(authURL)
	edit(entry.AuthInfo)
	text, err := tenant.CloudsYAML(fixture.CloudName, entry)
	r.must(err)
	return text
}

func (r *run) lastView() *view { return r.views[len(r.views)-1] }

// id returns the ID that a label had after the last step.
func (r *run) id(label string) string {
	found, ok := r.lastView().resources[label]
	if !ok {
		r.must(fmt.Errorf("there is no %s", label))
	}
	return found.id
}

// keep marks what a provider made as changed by a person, or as needed by someone else.
func (r *run) keep(label string) { r.kept.Insert(r.id(label)) }

// keepAttached is keep for what is attached to a port.
func (r *run) keepAttached(port string) {
	for _, found := range r.lastView().resources {
		if found.place == r.id(port) {
			r.kept.Insert(found.id)
		}
	}
}

// keepAllThatIsNew is keep for what came with the last step.
func (r *run) keepAllThatIsNew() {
	before := r.views[len(r.views)-2]
	for _, found := range r.lastView().resources {
		if before.byID(found.id) == nil {
			r.kept.Insert(found.id)
		}
	}
}

// resolve copies a value through JSON, and puts IDs and addresses in place of its labels.
func (r *run) resolve(from, to any) {
	text, err := json.Marshal(from)
	r.must(err)
	pairs := []string{}
	for id, label := range r.own {
		pairs = append(pairs, `"`+label+`"`, `"`+id+`"`)
	}
	for label, found := range r.lastView().resources {
		pairs = append(pairs, `"`+label+`"`, `"`+found.id+`"`, `"`+addressOf(label)+`"`, `"`+found.address+`"`)
	}
	r.must(json.Unmarshal([]byte(strings.NewReplacer(pairs...).Replace(string(text))), to))
}

// request reaches the cloud as a person does. The body may hold labels, or be nil.
func (r *run) request(service *gophercloud.ServiceClient, method, path string, body object) (answer map[string]record) {
	options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent}}
	if body != nil {
		options.JSONResponse = &answer
		r.resolve(body, &options.JSONBody)
	}
	_, err := service.Request(r.ctx, method, service.ServiceURL(path), options) //nolint:bodyclose // gophercloud closes it.
	r.must(err)
	return answer
}

// create makes a resource of a person's own.
func (r *run) create(label string, service *gophercloud.ServiceClient, path string, body object) {
	for _, created := range r.request(service, http.MethodPost, path, body) {
		r.own[created.text("id")] = label
	}
}

func (r *run) createFloatingIP(as string, port *string) {
	r.create(as, r.project.Network, "floatingips", object{"floatingip": object{"floating_network_id": label("network", tenant.ExternalNetwork), "port_id": port}})
}

// attach points a floating IP at a port, or at none.
func (r *run) attach(address string, port *string) {
	r.request(r.project.Network, http.MethodPut, "floatingips/"+r.id(address), object{"floatingip": object{"port_id": port}})
}

func (r *run) rename(label string, service *gophercloud.ServiceClient, path, key, name string) {
	r.keep(label)
	r.request(service, http.MethodPut, path+"/"+r.id(label), object{key: object{"name": name}})
}

// record is a resource as its service shows it.
type record map[string]any

// text is empty for a field that is null or absent.
func (r record) text(field string) string {
	if r[field] == nil {
		return ""
	}
	return fmt.Sprint(r[field])
}

// list reads all pages. It is empty where the cloud lacks the collection.
func (r *run) list(service *gophercloud.ServiceClient, path, key string) (all []record) {
	for url := service.ServiceURL(path); url != ""; {
		var page map[string]json.RawMessage
		_, err := service.Get(r.ctx, url, &page, nil) //nolint:bodyclose // gophercloud closes it.
		if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
			return nil
		}
		r.must(err)
		var records []record
		r.must(json.Unmarshal(page[key], &records))
		all = append(all, records...)

		var links []gophercloud.Link
		if page[key+"_links"] != nil {
			r.must(json.Unmarshal(page[key+"_links"], &links))
		}
		url, err = gophercloud.ExtractNextURL(links)
		r.must(err)
	}
	return all
}
