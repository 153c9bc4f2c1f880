package machine

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func TestPlanMember(t *testing.T) {
	member := func(name, address, status string) *cloud.Member {
		return &cloud.Member{ID: "m", Name: name, Address: address, Port: 6443, Status: status, OperatingStatus: "OFFLINE", CreatedAt: "2026-01-01T12:00:00"}
	}
	const here, there = "10.0.0.5", "10.0.0.6"
	broken, online := member("pool-cp", here, octaviaError), member("pool-cp", here, octaviaError)
	online.OperatingStatus = "ONLINE"
	failure := cause.New(api.LoadBalancerMemberErrorReason, "The control plane's load balancer member for port 6443 is in state ERROR").WithDetail("member m")

	for name, c := range map[string]struct {
		member           *cloud.Member
		served, reported bool
		age              time.Duration
		want             memberPlan
	}{
		"none":                         {want: memberPlan{create: true}},
		"in order":                     {member: member("pool-cp", here, "ACTIVE")},
		"pending":                      {member: member("pool-cp", here, octaviaCreating), want: memberPlan{pending: octaviaCreating}},
		"at an old address":            {member: member("pool-cp", there, "ACTIVE"), want: memberPlan{remove: member("pool-cp", there, "ACTIVE")}},
		"an earlier control plane's":   {member: member("pool-gone", here, "ACTIVE"), want: memberPlan{remove: member("pool-gone", here, "ACTIVE")}},
		"a serving control plane's":    {member: member("pool-peer", here, "ACTIVE"), want: memberPlan{create: true}},
		"a user's":                     {member: member("mine", here, "ACTIVE"), want: memberPlan{create: true}},
		"in ERROR, and online":         {member: online, reported: true, age: time.Hour, want: memberPlan{warnOf: "m"}},
		"in ERROR under a ready one":   {member: broken, served: true, age: time.Hour, want: memberPlan{warnOf: "m"}},
		"in ERROR, not yet reported":   {member: broken, age: time.Hour, want: memberPlan{cause: failure}},
		"in ERROR, reported and young": {member: broken, reported: true, age: 29 * time.Second, want: memberPlan{cause: failure}},
		"in ERROR, reported and old":   {member: broken, reported: true, age: 30 * time.Second, want: memberPlan{cause: failure, remove: broken}},
	} {
		f := memberFacts{
			machine: &infrav1.OpenStackMachine{}, options: Options{RetryMaxDelay: 30 * time.Second}.withDefaults(), address: here, soundPeers: []string{"peer"},
			pool: pool{id: "id", name: "pool", memberName: "pool-cp", port: 6443, proven: true}, octaviaNow: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC).Add(c.age),
		}
		if c.member != nil {
			f.pool.members = []cloud.Member{*c.member}
		}
		if c.served {
			f.machine.Spec.ProviderID = ptr.To("openstack:///s")
		}
		if c.reported {
			report.Set(f.machine, api.APIServerIngressReadyCondition, failure)
		}
		if diff := cmp.Diff(c.want, planMember(f), cmp.AllowUnexported(memberPlan{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
