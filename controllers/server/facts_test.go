package server

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gophercloud/gophercloud/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
)

// This file builds the facts that the tables of plans and of ownership start from.

const (
	token            = "token"
	stockDescription = "Created by cluster-api-provider-openstack cluster main"
	// unstamped in place of an attempt gives a resource as stock makes it.
	unstamped = -1
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

type edit = func(*facts)

// newFacts are those of a machine "vm" with one port, for which nothing has been made.
func newFacts(edits ...edit) *facts {
	object := &infrav1alpha1.OpenStackServer{ObjectMeta: metav1.ObjectMeta{Namespace: "here", Name: "vm"}}
	object.Spec.Ports = []infrav1.PortOpts{{Network: &infrav1.NetworkParam{ID: ptr.To("net")}}}
	object.Status.Resolved, object.Status.Resources = &infrav1alpha1.ResolvedServerSpec{}, &infrav1alpha1.ServerResources{}
	f := &facts{
		record: record{token: token, home: access.Home{Project: "project"}}, now: now, cinderNow: now, object: object, clusterName: "main", surveyed: true,
		options: Options{
			Fleet: fleet.Options{Interval: 30 * time.Second, BusyInterval: 2 * time.Second}, RetryMaxDelay: 30 * time.Second,
			VolumeOverdueAfter: 5 * time.Minute, LateCreateWindow: 2 * time.Minute, CleanupGrace: 2 * time.Minute,
		}.withDefaults(),
	}
	for _, change := range edits {
		change(f)
	}
	return f
}

func stampOf(attempt int) cloud.Stamp {
	switch attempt {
	case unstamped:
		return cloud.Stamp{}
	case 0:
		return cloud.Stamp{Owner: token}
	}
	return cloud.Stamp{Owner: token, Attempt: strconv.Itoa(attempt)}
}

func changed[T any](value T, edits []func(*T)) T {
	for _, change := range edits {
		change(&value)
	}
	return value
}

func port(id string, attempt int, edits ...func(*cloud.Port)) cloud.Port {
	description := stockDescription
	if attempt != unstamped {
		description += fmt.Sprintf(" [candor-attempt=%d] [candor-owner=%s]", attempt, token)
	}
	return changed(cloud.Port{ID: id, Name: "vm-0", NetworkID: "net", Description: description}, edits)
}

func boundTo(server string) func(*cloud.Port) {
	return func(p *cloud.Port) { p.DeviceID, p.DeviceOwner = server, "compute:az1" }
}

func described(description string) func(*cloud.Port) {
	return func(p *cloud.Port) { p.Description = description }
}

func volume(id string, attempt int, status string, edits ...func(*cloud.Volume)) cloud.Volume {
	return changed(cloud.Volume{
		ID: id, Name: "vm-root", Description: "Root volume for vm", Size: 1, Status: status, Stamp: stampOf(attempt), CreatedAt: gophercloud.JSONRFC3339MilliNoZ(ago(60)),
	}, edits)
}

func attachedTo(server string) func(*cloud.Volume) {
	return func(v *cloud.Volume) {
		v.Attachments = append(v.Attachments, struct {
			ServerID string `json:"server_id"`
		}{server})
	}
}

func vm(id string, attempt int, status string, edits ...func(*cloud.Server)) cloud.Server {
	server := cloud.Server{ID: id, Name: "vm", Status: status, Stamp: stampOf(attempt)}
	if status == cloud.StateActive {
		server.LaunchedAt = "2026-01-01T11:00:00.000000"
	}
	return changed(server, edits)
}

func sent(number int, target string, secondsAgo int) attempt.Create {
	return attempt.Create{Attempt: number, Target: target, At: ago(secondsAgo)}
}

func found(c attempt.Create) attempt.Create {
	c.Found = true
	return c
}

func attempts(latest int, unconfirmed ...attempt.Create) edit {
	return func(f *facts) { f.creates.Latest, f.creates.Unconfirmed = latest, unconfirmed }
}

func abandonedBelow(floor int) edit      { return func(f *facts) { f.creates.Floor = floor } }
func ports(all ...cloud.Port) edit       { return func(f *facts) { f.ports = all } }
func servers(all ...cloud.Server) edit   { return func(f *facts) { f.servers = all } }
func recordsVolume(id string) edit       { return func(f *facts) { f.creates.Volumes = rootIs(id) } }
func rootIs(id string) map[string]string { return map[string]string{"root": id} }
func says(why *cause.Cause) edit {
	return func(f *facts) { report.Set(f.object, api.ReadyCondition, why) }
}
func deletion(record deletionRecord) edit { return func(f *facts) { f.deletion = record } }
func knows(server cloud.Server) edit      { return func(f *facts) { f.id, f.server = server.ID, &server } }
func serverIsGone(f *facts)               { f.id = "s" }
func hasServed(f *facts)                  { f.served = true }
func beingDeleted(f *facts)               { f.object.DeletionTimestamp = &metav1.Time{Time: now} }

// volumes also gives the machine a root volume.
func volumes(all ...cloud.Volume) edit {
	return func(f *facts) { f.volumes, f.object.Spec.RootVolume = all, &infrav1.RootVolume{SizeGiB: 1} }
}

func recordsPort(id string) edit {
	return func(f *facts) { f.object.Status.Resources.Ports = []infrav1.PortStatus{{ID: id}} }
}

func namesakeWithPort(id string) edit {
	return func(f *facts) { f.namesakes = append(f.namesakes, *newFacts(recordsPort(id)).object) }
}

// planCase expects a whole plan: the facts' own record and nothing to do, but for what want changes.
type planCase struct {
	facts []edit
	want  func(*plan)
}

func testPlans(t *testing.T, cases map[string]planCase, planner func(*facts) plan) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			given := newFacts(c.facts...)
			want := plan{record: newFacts(c.facts...).record}
			c.want(&want)

			got := planner(given)

			whole := cmp.Options{cmp.AllowUnexported(plan{}, record{}, build{}, facts{}), cmpopts.EquateEmpty(), cmpopts.EquateComparable(gophercloud.JSONRFC3339MilliNoZ{})}
			if diff := cmp.Diff(want, got, whole); diff != "" {
				t.Errorf("the plan (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(newFacts(c.facts...).record, given.record, whole); diff != "" {
				t.Errorf("planning changed the facts (-before +after):\n%s", diff)
			}
		})
	}
}
