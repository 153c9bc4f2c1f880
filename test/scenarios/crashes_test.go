package scenarios

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"syscall"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// The manager dies twice at each create: before the cloud has seen the requests, and after it has carried them out.
// The first requests then land as well, so that every port, volume and server is asked for twice.
func managerIsKilledAtEveryCreate(s *harness.Scenario) {
	const count = 8
	manager := s.Env.Bed.Provider
	var machines []*harness.Machine
	var late faults.Held
	for _, kind := range []creatable{aPort, aVolume, aServer} {
		for _, lands := range []bool{false, true} {
			var unanswered faults.Held
			action := late.Hold(faults.Hang())
			if lands {
				action = faults.LoseAnswer(unanswered.Hold(faults.Hang()))
			}
			rule := s.Proxy.Add(kind.creates(action))
			if machines == nil {
				machines = workers(s, count, harness.RootVolume(1))
			} else {
				s.Must(manager.Restart(s.Ctx))
			}
			awaitHits(s, rule, count)
			if lands {
				s.Eventually("the cloud has carried the requests out", func() error { return harness.Differs(unanswered.Len() >= count, true) })
			}
			manager.Kill()
			rule.Remove()
		}
		landing(s, &late)()
	}
	s.Must(manager.Restart(s.Ctx))

	for _, m := range machines {
		m.Ready().NeverFailed()
	}
	projectHolds(s, bootedFromVolumes(count))
}

func leaseIsLostDuringABuild(s *harness.Scenario) {
	manager := s.Env.Bed.Provider
	unanswered := s.Proxy.Add(aServer.nthCreate(1, faults.LoseAnswer(faults.Hang())))
	m := s.Machine("worker", harness.RootVolume(1))
	awaitHits(s, unanswered, 1)

	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "controller-leader-election-capo"}}
	s.Patch(lease, func() {
		lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = ptr.To("another-replica"), ptr.To[int32](3600)
	})

	s.Eventually("the manager has stepped down", func() error {
		if manager.Crashed() == nil {
			return errors.New("it still runs")
		}
		return nil
	})
	s.Patch(lease, func() { lease.Spec.HolderIdentity = ptr.To("") })
	s.Must(manager.Restart(s.Ctx))

	m.Ready().NeverFailed()
	projectHolds(s, bootedFromVolumes(1))
	harness.Equal(s, "requests for a server", len(aServer.requests(s)), 1)
}

// The API goes while one machine's server and another's port are being created, so neither can be recorded.
func kubernetesAPIIsLostDuringABuild(s *harness.Scenario) {
	manager, cut := s.Env.Bed.Provider, make(chan struct{})
	cutOnce := sync.OnceFunc(func() {
		manager.CutAPI()
		close(cut)
	})
	defer manager.RestoreAPI()
	defer cutOnce()
	port := s.Proxy.Add(aPort.nthCreate(1, faults.After(func() { <-cut })))
	behind := s.Machine("behind", harness.RootVolume(1))
	awaitHits(s, port, 1)
	server := s.Proxy.Add(aServer.nthCreate(1, faults.Before(cutOnce)))
	ahead := s.Machine("ahead", harness.RootVolume(1))
	awaitHits(s, server, 1)

	s.ConsistentlyWithoutReconciles("the manager waits for the API", manager.Crashed)
	harness.Equal(s, "the ID that was recorded meanwhile", ahead.OpenStackServer().Status.InstanceID, nil)
	manager.RestoreAPI()

	ahead.Ready().NeverFailed()
	behind.Ready().NeverFailed()
	projectHolds(s, bootedFromVolumes(2))
	harness.Equal(s, "requests for a server", len(aServer.requests(s)), 2)
}

// This manager tries once, and again only when it is restarted, so none of its creates is cut off.
func restartKeepsThePortsOfWaitingMachines(s *harness.Scenario) {
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 0))
	machines := workers(s, 3)
	for _, m := range machines {
		m.Says(api.QuotaExceededReason)
	}
	s.Env.Bed.Provider.Kill()
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, tenant.Unlimited))
	s.Proxy.ResetRequests()

	s.Must(s.Env.Bed.Provider.Restart(s.Ctx))

	for _, m := range machines {
		m.Ready()
	}
	harness.Equal(s, "writes to Neutron", s.Proxy.Requests().Where(faults.Network, "", "").Writes().String(), "")
}

// The leader stops with the answers to its first creates on their way, and runs on after another has done its work.
func formerLeaderResumes(s *harness.Scenario) {
	const count = 4
	successor := s.Env.Bed.Provider
	former, err := s.Env.Bed.Replica()
	s.Must(err)
	successor.Stop()
	s.Must(former.Start(s.Ctx, successor.Launch()))
	defer former.Kill()
	s.Eventually("the replica leads", func() error {
		log, err := os.ReadFile(former.LogPath())
		return errors.Join(err, harness.Differs(bytes.Contains(log, []byte("successfully acquired lease")), true))
	})
	s.Must(successor.Restart(s.Ctx))
	frozen := make(chan struct{})
	answerLate := aPort.creates(faults.After(func() { <-frozen }))
	answerLate.Times = count
	creates := s.Proxy.Add(answerLate)
	machines := workers(s, count)
	awaitHits(s, creates, count)
	s.Must(syscall.Kill(former.PID(), syscall.SIGSTOP))
	close(frozen)
	for _, m := range machines {
		m.Ready()
	}
	projectHolds(s, held{tenant.ServerKind: count, tenant.PortKind: count})
	untouched := noWrites(s)

	s.Must(syscall.Kill(former.PID(), syscall.SIGCONT))

	s.Eventually("the former leader has stepped down", func() error { return harness.Differs(former.Crashed() != nil, true) })
	s.Must(untouched())
	for _, m := range machines {
		neverLapsed(s, m)
	}
}
