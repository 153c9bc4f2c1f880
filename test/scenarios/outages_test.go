package scenarios

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

func workers(s *harness.Scenario, count int, options ...harness.MachineOption) (machines []*harness.Machine) {
	s.T.Helper()
	for i := range count {
		machines = append(machines, s.Machine(fmt.Sprintf("worker%d", i), options...))
	}
	return machines
}

func TestNovaIsDownUnderRunningMachines(t *testing.T) {
	s := harness.New(t)
	machines := workers(s, 4)
	for _, m := range machines {
		m.Ready()
	}

	outage := s.Proxy.Add(faults.Rule{Service: faults.Compute, Do: faults.GatewayError(http.StatusServiceUnavailable)})
	for _, m := range machines {
		m.Has(api.CloudReachableCondition, corev1.ConditionFalse, api.CloudUnavailableReason, "Nova", "503")
	}
	start, before := time.Now(), outage.Hits()
	machines[0].StaysReady()
	// One request for each poll, whatever the number of machines. A slow computer only makes fewer.
	calls, polls := outage.Hits()-before, int(time.Since(start)/time.Second)+1
	if calls > 2*polls {
		t.Errorf("Nova got %d requests in the time of %d polls:\n%s", calls, polls, s.Proxy.Requests().Since(start))
	}

	outage.Remove()
	for _, m := range machines {
		neverLapsed(s, m.Has(api.CloudReachableCondition, corev1.ConditionTrue, ""))
		if told := timesTold(s, m, api.CloudUnavailableReason); told > 1 {
			t.Errorf("%s has %d Warnings for one outage", m.Name, told)
		}
	}
}

func TestServerVanishesDuringAnOutage(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()
	outage := s.Proxy.Add(faults.Rule{Do: faults.Break()})
	m.Has(api.CloudReachableCondition, corev1.ConditionFalse, api.CloudUnreachableReason)

	s.Must(s.Project.DeleteServer(s.Ctx, m.InstanceID()))
	neverLapsed(s, m)

	outage.Remove()
	m.Says(api.InstanceDeletedReason).Failed()
}

func TestGatewaysNotFoundIsNoProof(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()
	id := m.InstanceID()
	s.Proxy.Add(faults.Rule{Service: faults.Compute, Do: faults.GatewayError(http.StatusNotFound)})
	neverLapsed(s, m.Has(api.CloudReachableCondition, corev1.ConditionFalse, api.CloudUnavailableReason, "404"))

	// Nor may the deletion take it for success.
	m.Delete().Says(api.CloudUnavailableReason, "404")
	s.Consistently("the deletion waits", func() error { return m.IsSaying(api.CloudUnavailableReason) })
	harness.Equal(s, "the server that is left", m.NeverFailed().VM().ID, id)
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})

	s.Proxy.RemoveRules()
	m.Gone()
}

// Nova leaves the servers of a cell that is down out of its lists.
func TestAbsenceFromAListIsNoProof(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker").Ready()
	empty := s.Proxy.Add(faults.Rule{Service: faults.Compute, Path: "/servers/detail$", Do: faults.Answer(http.StatusOK, `{"servers": []}`)})

	whilePaused(s, m, func() { m.DropStatus() })

	awaitHits(s, empty, 1)
	m.Ready().StaysReady().NeverFailed()
	harness.Equal(s, "requests for a server", len(aServer.requests(s)), 1)
}

func TestRateLimit(t *testing.T) {
	s := harness.New(t)
	const retryAfter = 3 * time.Second // Longer than the manager's own longest delay.
	limit := s.Proxy.Add(aServer.creates(faults.GatewayError(http.StatusTooManyRequests).WithHeader("Retry-After", "3")))
	m := s.Machine("worker").Says(api.RateLimitedReason, "Nova", "429")
	awaitHits(s, limit, 2)

	limit.Remove()
	m.Ready().NeverFailed()
	requests := aServer.requests(s)
	for i, request := range requests[1:] {
		if waited := request.Time.Sub(requests[i].Time); waited < retryAfter {
			t.Errorf("request %d came %s after an answer that asked for %s", i+2, waited, retryAfter)
		}
	}
}

func cloudNeverAnswers(s *harness.Scenario) {
	running := s.Machine("running").Ready()
	silence := s.Proxy.Add(faults.Rule{Service: faults.Compute, Do: faults.Hang()})

	m := s.Machine("new").Says(api.CloudUnreachableReason, "Nova", "timed out")
	running.Has(api.CloudReachableCondition, corev1.ConditionFalse, api.CloudUnreachableReason)

	silence.Remove()
	m.Ready().NeverFailed()
	neverLapsed(s, running.Has(api.CloudReachableCondition, corev1.ConditionTrue, ""))
}

func createIsNeverAnswered(s *harness.Scenario) {
	s.Proxy.Add(aServer.nthCreate(1, faults.LoseAnswer(faults.Hang())))

	s.Machine("worker").Ready().NeverFailed()

	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})
}

// Nothing times out on this manager, so the other cloud is served beside the dead one or never.
func deadCloudDelaysNoOther(s *harness.Scenario) {
	dead := s.Env.New(s.T, harness.NoCluster())
	revived := make(chan struct{})
	defer close(revived)
	silence := dead.Proxy.Add(faults.Rule{Service: faults.Compute, Do: faults.Before(func() { <-revived })})
	// More than the manager has workers.
	for i := range 12 {
		dead.Server(fmt.Sprintf("server%d", i))
	}
	awaitHits(dead, silence, 1)

	s.Machine("worker").Ready()
}

func TestNeutronLacksTagsAndTrunks(t *testing.T) {
	s := harness.New(t, harness.SimulatorOnly("extensions are a setting of the whole cloud"))
	s.Simulated().Configure(func(c *simulator.Settings) { c.MissingExtensions = []string{"trunk", "standard-attr-tag"} })

	tagged := s.Machine("tagged", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.Tags = []string{"blue"} }))
	trunked := s.Machine("trunked", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.Trunk = true }))

	tagged.Ready().NeverFailed()
	cannotCreate(trunked, api.UnsupportedByCloudReason, "trunk")
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1})
}
