package plan

import (
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/trunks"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
)

func renamed(p *cloud.Port) { p.Name = "other" }

func TestOwnershipOfPorts(t *testing.T) {
	for name, c := range map[string]struct {
		port        cloud.Port
		given       given
		use, delete bool
	}{
		"stamped":                           {port("p", 1), nil, true, true},
		"stamped and renamed":               {port("p", 1, renamed), nil, true, true},
		"another's stamp, though recorded":  {port("p", 1, described("[candor-owner=other]")), given{recordsPort("p")}, false, false},
		"stock's":                           {port("p", unstamped), nil, true, true},
		"stock's, recorded and renamed":     {port("p", unstamped, renamed), given{recordsPort("p")}, true, true},
		"stock's, on another network":       {port("p", unstamped, func(p *cloud.Port) { p.NetworkID = "other" }), nil, false, false},
		"stock's, for a namesake":           {port("p", unstamped), given{namesakeWithPort("p")}, false, false},
		"a user's with the name":            {port("p", unstamped, described("mine")), nil, true, false},
		"a user's with the name, adopted":   {port("p", unstamped, described("mine")), given{recordsPort("p")}, true, true},
		"a user's that replaced a lost one": {port("p", unstamped, described("mine"), renamed), given{recordsPort("p")}, true, false},
	} {
		f := newFacts(c.given...)
		if use, deletable := f.ownsPort(c.port), f.portEvidence(c.port).Allows(ownership.Delete); use != c.use || deletable != c.delete {
			t.Errorf("%s: may be used: %t, deleted: %t", name, use, deletable)
		}
	}
}

func wantsTrunk(f *Facts) {
	f.Object.Spec.Ports[0].Trunk, f.Resolved.Ports[0].Trunk = ptr.To(true), ptr.To(true)
}

func hasTrunk(subports ...trunks.Subport) edit {
	return func(f *Facts) { f.Trunks["p"] = &cloud.Trunk{Resource: cloud.Resource{ID: "t"}, Subports: subports} }
}

func TestCreatingPorts(t *testing.T) {
	ours := port("p", 1)
	tagged := func(f *Facts) { f.Resolved.Ports[0].Tags = []string{"blue"} }
	testPlans(t, nil, map[string]planCase{
		"a refused port withdraws the server's create": {fails: map[string]error{"create port/0": refusal("PortCreateFailed", 400)},
			does: does("create port/0"), says: "PortCreateFailed", record: func(r *Record) { r.Creates.Latest = 1 }},
		"a lost port is found": {given: given{attempts(1, sent(1, "port/0", 1)), ports(ours)},
			does: does("create the server"), says: "InstanceBuilding", record: built(2, "p")},
		"a lost port is asked for again, and still awaited": {given: given{attempts(1, sent(1, "port/0", 1))},
			does: does("create port/0", "create the server"), says: "InstanceBuilding", record: built(2, "new", sent(1, "port/0", 1))},
		"a late port is a duplicate": {given: given{attempts(2, sent(1, "port/0", 9)), ports(ours, port("q", 2)), recordsPort("q")},
			does: does("delete port p", "create the server"), says: "InstanceBuilding", record: built(3, "q", found(sent(1, "port/0", 9)))},
		"another machine's port has the name": {given: given{ports(port("p", 1, described("[candor-owner=other]")))},
			says: "NameConflict: belongs to another machine"},
		"with tags and a trunk": {given: given{tagged, wantsTrunk}, says: "InstanceBuilding", record: built(1, "new"),
			does: does("create port/0", "tag port new", "create a trunk on port new", "tag trunk new", "create the server")},
		"a trunk that exists is kept": {given: given{ports(ours), wantsTrunk, hasTrunk()},
			does: does("create the server"), says: "InstanceBuilding", record: built(2, "p")},
	})
}

func TestALostPort(t *testing.T) {
	running := vm("s", 1, cloud.StateActive)
	withoutAddress := changed(running, func(s *cloud.Server) { s.Networks = nil })
	wasServing := func(f *Facts) { f.Object.Served, f.Status.Addresses = true, running.Addresses() }
	testPlans(t, given{wasServing}, map[string]planCase{
		"an address has gone": {given: given{knows(withoutAddress), recordsPort("p")}, says: "PortDeleted",
			record: func(r *Record) { r.PortIDs = nil }, check: func(p Plan) bool { return !p.Status.InstanceIsReady && len(p.Status.Addresses) == 1 }},
		"it stays lost once the status has caught up": {given: given{knows(running)}, says: "PortDeleted"},
		"Neutron is down": {given: given{knows(withoutAddress), recordsPort("p")}, fails: map[string]error{"read the ports of server s": outage},
			says: "CloudUnavailable", check: func(p Plan) bool { return len(p.Status.Addresses) == 2 }},
		"a lost status is made up for": {
			given:  given{whole(running), func(f *Facts) { f.Record.PortIDs, f.Resolved = nil, &infrav1alpha1.ResolvedServerSpec{} }},
			record: func(r *Record) { r.PortIDs = []string{"p"} },
			check:  func(p Plan) bool { return p.Status.InstanceIsReady && p.Status.Resolved.Ports[0].NetworkID == "net" }},
	})
}

func TestDeletingPorts(t *testing.T) {
	subport := func(edits ...func(*cloud.Port)) edit {
		return func(f *Facts) {
			f.Subports = []cloud.Port{changed(cloud.Port{Resource: cloud.Resource{ID: "sub"}}, edits...)}
		}
	}
	graceBegins := func(r *Record) { r.Deletion.CleanupBegan = now }
	refused := map[string]error{"delete port sub": refusal("PortDeleteFailed", http.StatusConflict)}

	testPlans(t, given{beingDeleted, serverIsGone}, map[string]planCase{
		"ours, and one that stock lost": {given: given{ports(port("p", 1), port("lost", unstamped))}, does: does("delete port p", "delete port lost"), check: released},
		"each whatever comes of the other": {given: given{ports(port("p", 1), port("q", 1))}, fails: map[string]error{"delete port p": outage},
			does: does("delete port p", "delete port q"), says: "CloudUnavailable"},
		"Neutron is down": {fails: map[string]error{"find ports": outage}, says: "CloudUnavailable"},
		"one that another server uses": {given: given{ports(port("p", 1, boundTo("x"))), servers(vm("x", unstamped, cloud.StateActive))},
			does: leaves("port vm-0 (p), since it is used by server x")},
		"one of an abandoned server that somebody has renamed": {
			given: given{abandonedBelow(2), ports(port("p", 1, boundTo("x"))), servers(vm("x", 1, cloud.StateActive, func(s *cloud.Server) { s.Name = "keep" }))},
			does:  leaves("server x, since somebody has renamed it; port vm-0 (p), since it is used by server x")},
		"one that somebody attached in place of ours": {given: given{recordsPort("p"), ports(port("p", unstamped, described("mine"), renamed))},
			does: leaves("port other (p), since nothing shows that it was made for this object")},

		"a trunk goes first, and its sub-ports are recorded": {given: given{ports(port("p", 1)), wantsTrunk, hasTrunk(trunks.Subport{PortID: "sub"})},
			does: does("delete trunk t", "delete port p after its trunk"), says: "Deleting",
			record: func(r *Record) { r.SubportIDs = []string{"sub"} }, check: func(p Plan) bool { return p.RequeueNow }},
		"a trunk that will not go is not hammered": {given: given{ports(port("p", 1)), wantsTrunk, hasTrunk(trunks.Subport{PortID: "sub"})},
			fails: map[string]error{"delete trunk t": outage}, does: does("delete trunk t"), says: "CloudUnavailable",
			record: func(r *Record) { r.SubportIDs = []string{"sub"} }, check: func(p Plan) bool { return !p.RequeueNow }},
		"somebody else's trunk": {given: given{ports(port("p", 1)), hasTrunk()}, fails: map[string]error{"delete port p": refused["delete port sub"]},
			does: does("delete port p", "delete trunk t", "delete port p after its trunk"), check: released},
		"an idle sub-port": {given: given{subport()}, does: does("delete port sub"), record: graceBegins, check: released},
		"a sub-port that a server has taken": {given: given{subport(boundTo("x"))},
			does: leaves("sub-port sub, since it is used by device x"), record: graceBegins},
		"another machine's port as a sub-port": {given: given{subport(described("[candor-owner=other]"))},
			does: leaves("sub-port sub, since it was made for another object"), record: graceBegins},
		"a sub-port of another project": {given: given{subport(func(p *cloud.Port) { p.ProjectID = "other" })},
			does: leaves("sub-port sub, since it is in another project"), record: graceBegins},
		"a sub-port that will not go": {given: given{subport(), deletion(Deletion{CleanupBegan: ago(119)})}, fails: refused,
			does: does("delete port sub"), says: "PortDeleteFailed", check: func(p Plan) bool { return p.Recheck == time.Second }},
		"is left after the grace": {given: given{subport(), deletion(Deletion{CleanupBegan: ago(120)})}, fails: refused,
			does: append(does("delete port sub"), leaves("sub-port sub, which Neutron would not delete")...), check: released},
	})
}
