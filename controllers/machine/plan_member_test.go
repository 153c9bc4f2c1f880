package machine

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

func TestPlanMember(t *testing.T) {
	member := func(name, address, status string) *cloud.Member {
		return &cloud.Member{
			Resource: cloud.Resource{ID: "m", Name: name, Status: status, Created: "2026-01-01T12:00:00"}, Address: address, Port: 6443, OperatingStatus: "OFFLINE",
		}
	}
	const here, there = "10.0.0.5", "10.0.0.6"
	broken, online := member("pool-cp", here, octaviaError), member("pool-cp", here, octaviaError)
	online.OperatingStatus = "ONLINE"
	failure := cause.New(api.LoadBalancerMemberErrorReason, "The control plane's load balancer member for port 6443 is in state ERROR").WithDetail("member m")

	for name, c := range map[string]struct {
		member        *cloud.Member
		served, isNew bool
		age           time.Duration
		want          memberPlan
	}{
		"none":                           {want: memberPlan{create: true}},
		"in order":                       {member: member("pool-cp", here, "ACTIVE")},
		"pending":                        {member: member("pool-cp", here, octaviaCreating), want: memberPlan{pending: octaviaCreating}},
		"at an old address":              {member: member("pool-cp", there, "ACTIVE"), want: memberPlan{remove: member("pool-cp", there, "ACTIVE")}},
		"an earlier control plane's":     {member: member("pool-gone", here, "ACTIVE"), want: memberPlan{remove: member("pool-gone", here, "ACTIVE")}},
		"a serving control plane's":      {member: member("pool-peer", here, "ACTIVE"), want: memberPlan{create: true}},
		"a user's":                       {member: member("mine", here, "ACTIVE"), want: memberPlan{create: true}},
		"in ERROR, and online":           {member: online, age: time.Hour, want: memberPlan{warnOf: "m"}},
		"in ERROR under a ready one":     {member: broken, served: true, age: time.Hour, want: memberPlan{warnOf: "m"}},
		"in ERROR since it was put back": {member: broken, served: true, isNew: true, age: time.Hour, want: memberPlan{cause: failure, replace: broken}},
		"in ERROR, and young":            {member: broken, age: 29 * time.Second, want: memberPlan{cause: failure}},
		"in ERROR, and old":              {member: broken, age: 30 * time.Second, want: memberPlan{cause: failure, replace: broken}},
	} {
		f := memberFacts{
			timers: timers.Defaults().Resolved(), served: c.served, memberIsNew: c.isNew, address: here, soundPeers: []string{"peer"},
			pool: balancerPool{id: "id", name: "pool", memberName: "pool-cp", port: 6443, proven: true}, octaviaNow: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC).Add(c.age),
		}
		if c.member != nil {
			f.pool.members = []cloud.Member{*c.member}
		}
		if diff := cmp.Diff(c.want, planMember(f), cmp.AllowUnexported(memberPlan{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWhatAPoolShowsOfACreate(t *testing.T) {
	empty := balancerPool{memberName: "pool-cp", port: 6443}
	withOurs := empty
	withOurs.members = []cloud.Member{{Resource: cloud.Resource{Name: "pool-cp"}}}
	once := creates.Record{}.Open(time.Now(), "member/6443")
	twice := once.Open(time.Now(), "member/6443")

	for name, c := range map[string]struct {
		record creates.Record
		pool   balancerPool
		late   bool
		want   creates.Finding
	}{
		"no member":                     {record: once, pool: empty, want: creates.Missing},
		"the only create's member":      {record: once, pool: withOurs, want: creates.Accounted},
		"either create's member":        {record: twice, pool: withOurs, want: creates.Missing},
		"a member that came late":       {record: once, pool: withOurs, late: true, want: creates.NoNews},
		"another port's create":         {record: creates.Record{}.Open(time.Now(), "member/443"), pool: empty, want: creates.NoNews},
		"a port that the spec has lost": {record: creates.Record{}.Open(time.Now(), "member/80"), pool: empty, want: creates.Missing},
	} {
		if got := findingOfMember(c.record.Unconfirmed[0], c.record, c.pool, []balancerPool{empty, {port: 443}}, c.late); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
