package server

import (
	"testing"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func failedWith(fault string) func(*cloud.Server) {
	return func(s *cloud.Server) { s.Fault.Message = fault }
}

func TestPlanRebuild(t *testing.T) {
	const noRoom, noHost = "Quota exceeded for cores: Requested 1, but already used 3 of 2 cores", "No valid host was found."
	overQuota, homeless := vm("s", 1, cloud.StateError, failedWith(noRoom)), vm("s", 1, cloud.StateError, failedWith(noHost))
	ran := changed(overQuota, []func(*cloud.Server){func(s *cloud.Server) { s.LaunchedAt = "2026-01-01T11:00:00.000000" }})
	going := changed(overQuota, []func(*cloud.Server){func(s *cloud.Server) { s.TaskState = taskDeleting }})
	reported := func(f *facts) { f.object.Status.InstanceState = ptr.To(infrav1.InstanceStateError) }
	failedBefore := func(server string) edit {
		return func(f *facts) { f.failed = failedBuild{Server: server, Fault: noRoom, Count: 1, At: ago(9)} }
	}
	deletes := func(server cloud.Server, count int) func(*plan) {
		return func(p *plan) {
			p.failed = failedBuild{Server: "s", Fault: server.Fault.Message, Count: count, At: now}
			p.deleteServers, p.cause = []cloud.Server{server}, cause.OfRepeatedBuild(server.Fault.Message)
		}
	}
	stays, waits := func(*plan) {}, func(p *plan) { p.cause = cause.OfRepeatedBuild(noRoom) }

	testPlans(t, map[string]planCase{
		"a quota fault is reported first":   {[]edit{knows(overQuota)}, func(p *plan) { waits(p); p.goOn = true }},
		"and then its server is deleted":    {[]edit{knows(overQuota), reported}, deletes(overQuota, 1)},
		"failures are counted":              {[]edit{knows(overQuota), reported, failedBefore("earlier")}, deletes(overQuota, 2)},
		"a deletion under way is awaited":   {[]edit{knows(going), reported, failedBefore("s")}, waits},
		"one that was undone is repeated":   {[]edit{knows(overQuota), reported, failedBefore("s")}, func(p *plan) { waits(p); p.deleteServers = []cloud.Server{overQuota} }},
		"the ID goes only with the server":  {[]edit{serverIsGone, failedBefore("s")}, func(p *plan) { waits(p); p.id, p.failed.Gone, p.goOn = "", true, true }},
		"a server that vanished":            {[]edit{serverIsGone, failedBefore("earlier")}, stays},
		"one that somebody else deletes":    {[]edit{knows(going), reported}, stays},
		"one that has run":                  {[]edit{knows(ran), reported}, stays},
		"one that has served":               {[]edit{knows(overQuota), reported, hasServed}, stays},
		"one that was repaired in time":     {[]edit{knows(vm("s", 1, cloud.StateActive)), failedBefore("s")}, func(p *plan) { p.failed.Server = "" }},
		"another fault is final by default": {[]edit{knows(homeless), reported, failedBefore("earlier")}, func(p *plan) { p.failed = failedBuild{} }},
	}, func(f *facts) plan { return planRebuild(f, false) })

	testPlans(t, map[string]planCase{
		"with the opt-in it is not":       {[]edit{knows(homeless), reported}, deletes(homeless, 1)},
		"but a server that has run stays": {[]edit{knows(ran), reported}, stays},
	}, func(f *facts) plan { return planRebuild(f, true) })
}
