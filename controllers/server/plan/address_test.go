package plan

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func TestThePoolsAddress(t *testing.T) {
	const address = "203.0.113.7"
	pooled := func(f *Facts) {
		f.Object.Spec.FloatingIPPoolRef = &corev1.TypedLocalObjectReference{Kind: "Pool", Name: "public"}
	}
	claim := func(c AddressClaim) edit {
		c.Exists, c.Ours = true, true
		return func(f *Facts) { f.AddressClaim = c }
	}
	answered, running := claim(AddressClaim{Answered: true, Address: address}), whole(vm("s", 1, cloud.StateActive))
	onPort := func(id string) edit {
		return func(f *Facts) {
			f.FloatingIP = &cloud.FloatingIP{Address: address, PortID: id}
			answers(ReadFloatingIPPort{}, new(port(id, 1, described("[candor-owner=other]"))))(f)
		}
	}
	shown := func(p Plan) bool {
		return p.Status.Addresses[1].Address == address && p.Status.PoolAddress.Cause == nil
	}

	testPlans(t, given{pooled}, map[string]planCase{
		"it is claimed before anything is made": {does: does("create the address claim"), says: "WaitingForIPAMProvider"},
		"overdue":                               {given: given{claim(AddressClaim{Created: ago(300)})}, says: "FloatingIPError: overdue"},
		"the pool's trouble is passed on":       {given: given{claim(AddressClaim{PoolTrouble: cause.New("QuotaExceeded", "Full")})}, says: "FloatingIPError: Full"},
		"with the address, the build goes on": {given: given{answered}, does: does("create port/0", "create the server"), says: "InstanceBuilding",
			record: built(1, "new"), check: func(p Plan) bool { return p.Status.PoolAddress.Cause.IsWait() }},

		"it is attached to a server that runs": {given: given{running, answered, onPort("")}, does: does("attach the floating IP"), check: shown},
		"and shown before Nova shows it":       {given: given{running, answered, onPort("p")}, check: shown},
		"a new machine takes no other's": {given: given{running, answered, onPort("q")}, says: "FloatingIPError: It is used by another machine",
			check: func(p Plan) bool { return p.Status.InstanceIsReady && len(p.Status.Addresses) == 2 }},
		"one that has served takes its own back": {given: given{running, hasServed, answered, onPort("q")}, does: does("attach the floating IP"), check: shown},
		"an outage is no news of it": {given: given{running, answered}, fails: map[string]error{"read the floating IP": outage}, says: "CloudUnavailable",
			check: func(p Plan) bool { return p.Status.PoolAddress == nil }},

		"its claim goes last":      {given: given{beingDeleted, serverIsGone, ports(port("p", 1)), answered}, does: does("delete port p", "delete the address claim"), check: released},
		"unless it is being moved": {given: given{beingDeleted, serverIsGone, claim(AddressClaim{BeingMoved: true})}, does: does("disown the address claim"), check: released},
	})
}
