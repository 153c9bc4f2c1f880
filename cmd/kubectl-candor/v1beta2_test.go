package main

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"text/template"

	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

var templates = template.Must(template.ParseGlob("testdata/*.tmpl"))

// object has what the templates take.
type object struct {
	Namespace, Name, Flavor, Image  string
	Clouds, Network, Subnet, Server string
	Replicas                        int
	Joined                          bool
}

// render fills in what is usual.
func (o *orphanage) render(kind string, values object) string {
	values.Namespace, values.Network, values.Subnet = cmp.Or(values.Namespace, "team"), o.Net.ID, o.Net.SubnetID
	values.Flavor, values.Image = cmp.Or(values.Flavor, tenant.Flavor), cmp.Or(values.Image, tenant.Image)
	values.Clouds = base64.StdEncoding.EncodeToString([]byte(cmp.Or(values.Clouds, o.clouds)))
	var text strings.Builder
	if err := templates.ExecuteTemplate(&text, kind+".yaml.tmpl", values); err != nil {
		o.t.Fatal(err)
	}
	return text.String()
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// The management cluster has no OpenStackServers, as upstream plans it.
func TestWhyReadsV1beta2(t *testing.T) {
	o, m := newOrphanage(t, simulator.Settings{}), newManagement(t)
	m.add(o.render("cluster", object{Replicas: 4}))
	servers := o.simulated.SeedServers(2, "running")
	m.add(o.render("machine", object{Name: "running-0", Server: servers[0], Joined: true}))
	m.add(o.render("machine", object{Name: "running-1", Server: servers[1], Joined: true}))
	m.add(o.render("machine", object{Name: "no-image", Image: "flatcar-nope"}))
	m.add(o.render("machine", object{Name: "no-flavor", Flavor: "nope"}))
	if err := o.simulated.SetServerStatus(servers[1], "SHUTOFF"); err != nil {
		t.Fatal(err)
	}

	wantAll(t, invoke(t, "kubectl-candor why"+m.flags, "", 1, "3 of 4 machines are not ready"),
		"the plugin asked the cloud", "workers: 1/4 ready", `Image "flatcar-nope" matches no image`, "FlavorNotFound", "SHUTOFF")
	invoke(t, "kubectl-candor why machine/running-0"+m.flags, "", 0, "The only machine is ready")
}

func TestWhyMakesListsAndReadsTwentyConsoles(t *testing.T) {
	const machines = 50
	o, m := newOrphanage(t, simulator.Settings{}), newManagement(t)
	m.add(o.render("cluster", object{Replicas: 2 * machines}))
	for i, server := range o.simulated.SeedServers(machines, "nodeless") {
		m.add(o.render("machine", object{Name: fmt.Sprint("nodeless-", i), Server: server}))
		m.add(o.render("machine", object{Name: fmt.Sprint("no-image-", i), Image: "flatcar-nope"}))
	}
	o.proxy.ResetRequests()

	invoke(t, "kubectl-candor why"+m.flags, "", 1, "could not read the consoles of 30 more machines")
	requests := o.proxy.Requests()
	consoles := requests.Where(faults.Compute, "POST", "/action$")
	if len(consoles) != 20 || len(requests)-len(consoles) > 20 || len(requests.Writes()) > len(consoles.Writes()) {
		t.Errorf("want 20 console reads, at most 20 other requests and no write:\n%s", requests)
	}

	o.proxy.ResetRequests()
	invoke(t, "kubectl-candor why --ask-cloud=false"+m.flags, "", 1, "")
	if requests := o.proxy.Requests(); len(requests) > 0 {
		t.Errorf("want no request:\n%s", requests)
	}
}

func TestLeftoversReadsV1beta2(t *testing.T) {
	o, m := newOrphanage(t, simulator.Settings{}), newManagement(t)
	server, port := o.machine("worker")
	orphan := o.port("former-0")
	m.add(o.render("cluster", object{Replicas: 1}))
	m.add(o.render("machine", object{Name: "worker", Server: server, Joined: true}))

	if text := invoke(t, "kubectl-candor leftovers"+m.flags, "", 1, orphan); strings.Contains(text, server) || strings.Contains(text, port) {
		t.Errorf("a machine's server or port is listed:\n%s", text)
	}
}

func TestCheckReadsV1beta2(t *testing.T) {
	o, m := newOrphanage(t, simulator.Settings{}), newManagement(t)
	running := o.render("cluster", object{Replicas: 1})
	m.add(running)
	m.add(o.render("cluster", object{Namespace: "other", Replicas: 2, Flavor: "nope"}))

	invoke(t, "kubectl-candor check prod"+m.flags, "", 0, "No problems in manifests for 1 machine")
	wantAll(t, invoke(t, "kubectl-candor check -A"+m.flags, "", 1, "1 problem in manifests for 3 machines"),
		"FlavorNotFound", "OpenStackMachineTemplate/workers in namespace other")
	if printed := invoke(t, "kubectl-candor check prod -f -"+m.flags, running, 0, "No problems"); strings.Contains(printed, "later serve v1beta2") {
		t.Errorf("it notes who serves the version that this cluster runs:\n%s", printed)
	}
	invoke(t, "kubectl-candor check prod -f -"+m.flags, strings.Replace(running, "fixedIP: 192.0.2.10", "fixedIP: 192.0.2.11", 1), 1,
		`spec.apiServer.fixedIP of OpenStackCluster "prod" cannot be changed`)
}

func TestOneBadCredentialIsNamedOnce(t *testing.T) {
	o, m := newOrphanage(t, simulator.Settings{}), newManagement(t)
	entry := o.Entry(o.proxy.AuthURL())
	entry.AuthInfo.Password = "wrong"
	for i := range 6 {
		m.add(o.render("cluster", object{Namespace: fmt.Sprint("team-", i), Clouds: string(cloudtest.Must(tenant.CloudsYAML("mine", entry))(t))}))
	}
	invoke(t, "kubectl-candor leftovers -A"+m.flags, "", 2, "cannot read the project of cluster team-0/prod, cluster team-1/prod, cluster team-2/prod")
	invoke(t, "kubectl-candor check -A"+m.flags, "", 1, "1 problem")
}
