package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gophercloud/gophercloud/v2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

// A test fills in the facts with all that look-ups would find, and then follows the plans of one reconcile.

const (
	token            = "token"
	stockDescription = "Created by cluster-api-provider-openstack cluster main"
	// unstamped in place of an attempt gives a resource as stock makes it.
	unstamped = -1
)

var (
	now  = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	here = cloud.Location{Project: "project"}
)

func ago(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

type (
	edit  = func(*Facts)
	given = []edit
)

// newFacts are those of a machine "vm" with one port, for which nothing has been made.
func newFacts(edits ...edit) Facts {
	name := types.NamespacedName{Namespace: "here", Name: "vm"}
	f := Facts{
		Object: Object{
			NamespacedName: name, ClusterName: "main", Created: ago(3600), HasFinalizer: true,
			Spec:     &infrav1alpha1.OpenStackServerSpec{Ports: []infrav1.PortOpts{{Network: &infrav1.NetworkParam{ID: ptr.To("net")}}}},
			Claimant: Claimant{NamespacedName: name, Created: ago(3600), Record: Record{Token: token}},
		},
		Timers: timers.Defaults().Resolved(), Began: now, Now: now, SurveyedAt: now, NovaNow: now,
		Record: Record{Token: token, Location: here}, Location: here, NewToken: "new-token",
		Resolved: &infrav1alpha1.ResolvedServerSpec{Ports: []infrav1.ResolvedPortSpec{{Name: "vm-0", NetworkID: "net"}}},
		NewPorts: map[int]cloud.Port{}, NewVolumes: map[string]cloud.Volume{}, Trunks: map[string]*cloud.Trunk{},
	}
	for _, change := range edits {
		change(&f)
	}
	f.Loaded = f.Record
	return f
}

// follow returns the last plan, and every action on the way. An action fails if failures has its description.
func follow(t *testing.T, f Facts, failures map[string]error) (last Plan, actions []string) {
	t.Helper()
	for range 100 {
		before := fmt.Sprintf("%+v", f.Record)
		next := Next(f)
		if after := fmt.Sprintf("%+v", f.Record); after != before {
			t.Errorf("planning changed the facts' record from %s to %s", before, after)
		}
		f.Record = next.Record
		if len(next.Actions) == 0 {
			return next, actions
		}
		for _, action := range next.Actions {
			if slices.Contains(actions, action.String()) {
				t.Fatalf("%q is asked for twice, after %q", action, actions)
			}
			actions = append(actions, action.String())
			var answer any
			err := failures[action.String()]
			if err == nil {
				answer = succeed(&f, action)
			}
			f.Note(action, answer, err)
		}
	}
	t.Fatalf("the plans never end: %q", actions)
	return Plan{}, nil
}

// answers has a question answered so, if it is asked.
func answers[T any](question Question[T], answer T) edit {
	return func(f *Facts) { f.Note(prepared{question}, answer, nil) }
}

type prepared struct{ Action }

func (p prepared) String() string { return "prepared: " + p.Action.String() }

// succeed stands in for the cloud, and returns the answer to a question.
func succeed(f *Facts, action Action) any {
	switch a := action.(type) {
	case CreatePort:
		f.NewPorts[a.Index] = port("new", a.Stamp.AttemptNumber())
	case CreateTrunk:
		f.Trunks[a.Parent.ID] = &cloud.Trunk{Resource: cloud.Resource{ID: "new"}}
	case CreateVolume:
		f.NewVolumes[a.Volume.Device] = volume("new", a.Stamp.AttemptNumber(), "creating")
	case AskForVolumeTurn:
		return !slices.Contains(a.FailedIDs, "queued")
	case CreateServer:
		f.NewServerID = "new"
	case ReadServer:
		if a.ID == f.NewServerID {
			f.Server = ptr.To(vm(a.ID, unstamped, cloud.StateBuild))
		} else if i := slices.IndexFunc(f.Servers, func(s cloud.Server) bool { return s.ID == a.ID }); i >= 0 {
			f.Server = &f.Servers[i]
		}
	}
	return f.outcomes[prepared{action}.String()].answer
}

// changes keeps the actions that change something in the cloud or tell the user.
func changes(actions []string) []string {
	return slices.DeleteFunc(slices.Clone(actions), func(action string) bool {
		verb, _, _ := strings.Cut(action, " ")
		return !slices.Contains([]string{"create", "delete", "tag", "attach", "disown", "release", "warn:"}, verb)
	})
}

// planCase is one reconcile. It expects no change, no cause and the record as it was, but for what it names.
type planCase struct {
	given given
	fails map[string]error

	does []string
	// says is the reason, and may go on with a colon and a part of the message.
	says   string
	record func(*Record)
	check  func(Plan) bool
}

func does(actions ...string) []string { return actions }

func testPlans(t *testing.T, common given, cases map[string]planCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			edits := slices.Concat(common, c.given)
			got, actions := follow(t, newFacts(edits...), c.fails)

			if diff := cmp.Diff(c.does, changes(actions), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("actions (-want +got):\n%s", diff)
			}
			reason, words, _ := strings.Cut(c.says, ": ")
			if why := ptr.Deref(got.Cause, cause.Cause{}); why.Reason != reason || !strings.Contains(why.Message, words) {
				t.Errorf("says %s: %s\nwant %s", why.Reason, why.Message, c.says)
			}
			want := newFacts(edits...).Record
			if c.record != nil {
				c.record(&want)
			}
			if diff := cmp.Diff(want, got.Record, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("record (-want +got):\n%s", diff)
			}
			if c.check != nil && !c.check(got) {
				t.Errorf("the plan fails its check: %+v", got)
			}
		})
	}
}

// Resources.

func stampOf(attempt int) cloud.Stamp {
	switch attempt {
	case unstamped:
		return cloud.Stamp{}
	case creates.UnknownAttempt:
		return cloud.Stamp{Owner: token}
	default:
		return cloud.Stamp{Owner: token, Attempt: strconv.Itoa(attempt)}
	}
}

func changed[T any](value T, edits ...func(*T)) T {
	for _, change := range edits {
		change(&value)
	}
	return value
}

func port(id string, attempt int, edits ...func(*cloud.Port)) cloud.Port {
	description := stockDescription
	if attempt != unstamped {
		description = stampOf(attempt).AppendTo(description)
	}
	return changed(cloud.Port{Resource: cloud.Resource{ID: id, Name: "vm-0", Description: description}, NetworkID: "net"}, edits...)
}

func boundTo(server string) func(*cloud.Port) {
	return func(p *cloud.Port) { p.DeviceID, p.DeviceOwner = server, "compute:az1" }
}

func described(description string) func(*cloud.Port) {
	return func(p *cloud.Port) { p.Description = description }
}

func volume(id string, attempt int, status string, edits ...func(*cloud.Volume)) cloud.Volume {
	return changed(cloud.Volume{
		ID: id, Name: "vm-root", Description: "Root volume for vm", Size: 1, Status: status, Stamp: stampOf(attempt),
		CreatedAt: gophercloud.JSONRFC3339MilliNoZ(ago(60)),
	}, edits...)
}

func attachedTo(server string) func(*cloud.Volume) {
	return func(v *cloud.Volume) {
		v.Attachments = append(v.Attachments, struct {
			ServerID string `json:"server_id"`
		}{server})
	}
}

func vm(id string, attempt int, status string, edits ...func(*cloud.Server)) cloud.Server {
	server := cloud.Server{ID: id, Name: "vm", Status: status, Stamp: stampOf(attempt), Created: ago(60)}
	if status == cloud.StateActive {
		server.LaunchedAt = "2026-01-01T11:00:00.000000"
		server.Networks = map[string][]cloud.ServerAddress{"net": {{Address: "10.0.0.5", Version: 4, Type: "fixed"}}}
	}
	return changed(server, edits...)
}

func failedWith(fault string) func(*cloud.Server) {
	return func(s *cloud.Server) { s.Fault.Message = fault }
}

func going(s *cloud.Server) { s.TaskState = taskDeleting }

// Failures.

var (
	lostAnswer = &cause.Failure{Call: cause.Call{Service: cause.Nova, What: "the server"}, Status: 504}
	outage     = cause.New("CloudUnavailable", "The cloud is down")
)

func refusal(reason string, status int) error {
	return &cause.Failure{Call: cause.Call{Service: cause.Neutron, What: "it", Otherwise: reason}, Status: status, Key: "Refused", Words: "No."}
}

// Facts.

func sent(attempt int, target string, secondsAgo int) creates.Create {
	return creates.Create{Attempt: attempt, Target: target, At: ago(secondsAgo)}
}

func found(c creates.Create) creates.Create {
	c.Found = true
	return c
}

func attempts(latest int, unconfirmed ...creates.Create) edit {
	return func(f *Facts) { f.Record.Creates.Latest, f.Record.Creates.Unconfirmed = latest, unconfirmed }
}

func abandonedBelow(attempt int) edit {
	return func(f *Facts) { f.Record.Creates.AbandonedBelow = attempt }
}
func ports(all ...cloud.Port) edit       { return func(f *Facts) { f.Ports = all } }
func servers(all ...cloud.Server) edit   { return func(f *Facts) { f.Servers = all } }
func recordsPort(id string) edit         { return func(f *Facts) { f.Record.PortIDs = []string{id} } }
func recordsVolume(id string) edit       { return func(f *Facts) { f.Record.Creates.Volumes = rootIs(id) } }
func rootIs(id string) map[string]string { return map[string]string{"root": id} }
func deletion(d Deletion) edit           { return func(f *Facts) { f.Record.Deletion = d } }
func serverIsGone(f *Facts)              { f.Record.ServerID = "s" }
func hasServed(f *Facts)                 { f.Object.Served = true }
func beingDeleted(f *Facts)              { f.Object.Deleting = true }

func knows(server cloud.Server) edit {
	return func(f *Facts) { f.Record.ServerID, f.Server = server.ID, &server }
}

// whole is a known server with its port p.
func whole(server cloud.Server) edit {
	return func(f *Facts) {
		knows(server)(f)
		f.Record.PortIDs, f.AttachedPorts = []string{"p"}, []cloud.Port{port("p", 1, boundTo(server.ID))}
	}
}

// volumes also gives the machine a root volume.
func volumes(all ...cloud.Volume) edit {
	return func(f *Facts) { f.Volumes, f.Object.Spec.RootVolume = all, &infrav1.RootVolume{SizeGiB: 1} }
}

func namesakeWithPort(id string) edit {
	return func(f *Facts) { f.Namesakes = append(f.Namesakes, Claimant{Record: Record{PortIDs: []string{id}}}) }
}

// Records.

func settled(r *Record) { r.Creates.Unconfirmed = nil }

func unconfirmed(all ...creates.Create) func(*Record) {
	return func(r *Record) { r.Creates.Unconfirmed = all }
}

// built is the record after an attempt has made the server on a port.
func built(attempt int, port string, unconfirmed ...creates.Create) func(*Record) {
	return func(r *Record) {
		r.ServerID, r.PortIDs = "new", []string{port}
		r.Creates.Latest, r.Creates.Unconfirmed = attempt, unconfirmed
	}
}

func all(edits ...func(*Record)) func(*Record) {
	return func(r *Record) { *r = changed(*r, edits...) }
}
