package parity

import (
	"net/http"
	"slices"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// run is one life of a case's machine, in a namespace and on a simulator of its own.
type run struct {
	*testCase
	*batch
	t         harness.T
	namespace string
	// stock is shared by the runs of a case. Stock's run fills it in, and the others are judged by it.
	stock *outcome
	// rule is the one that is broken if a wait does not end.
	rule string

	project   *tenant.Project
	simulated *simulator.Project
	proxy     *faults.Proxy
	creates   *createRecorder
	// ids has the ID for each label.
	ids         map[string]string
	poolAddress string
}

// underStock records what stock makes of the case.
func (r *run) underStock() {
	r.start()
	r.awaitReady()
	r.stock.built = r.describe()
	r.finish(0, 0, func(at checkpoint) { r.stock.alive[at] = r.alive() })
}

// underCandor has Candor do all that stock did.
func (r *run) underCandor() {
	r.rule = "rule 1: "
	r.start()
	r.awaitReady()
	if built := r.describe(); r.stock.built != nil {
		r.judge(compareBuilds(r.stock.built, built))
	}
	r.finishUnderCandor(0)
}

// beforeSwap leaves a machine that stock has built, or has failed to in the way that a listed difference says.
func (r *run) beforeSwap() {
	r.start()
	if refusal := stockRefusal(r.testCase); refusal != nil {
		r.await("stock logs "+refusal.stockLogs, func() bool { return r.logged(refusal.stockLogs) })
		r.seen.Store(refusal.subject, true)
		return
	}
	r.awaitReady()
	r.labelResources(r.simulated.Snapshot())
	for _, c := range r.Changes[:r.BeforeSwap] {
		r.apply(c)
	}
}

func (r *run) afterSwap() {
	r.rule = "rule 4: "
	// Stock never writes instanceState, so Ready beside it is Candor's own verdict.
	r.await("Candor has taken over, and the machine is Ready", func() bool {
		r.answerClaim(r.Name)
		machine := r.machine(r.Name)
		return machine.Status.InstanceState != nil && isReady(machine)
	})
	r.finishUnderCandor(r.BeforeSwap)
}

func (r *run) finishUnderCandor(changesMade int) {
	r.rule = "rule 3: "
	r.finish(changesMade, cleanupGrace+time.Second, func(at checkpoint) {
		if lapse, lapsed := r.lapses.LoadAndDelete(r.key(r.Name)); lapsed {
			r.t.Errorf("rule 4: the machine stopped being Ready: %s", lapse)
		}
		expected, compared := r.stock.alive[at]
		if !compared {
			return
		}
		if !r.judge(missing(destroyed, at, expected, r.alive())) && at != afterDeletion {
			r.t.Fatalf("the rest of the case is left out")
		}
		if at == afterDeletion {
			r.labelResources(r.simulated.Snapshot())
			r.judgeLeftovers(missing(leaked, at, r.alive(), expected))
		}
	})
}

func (r *run) start() {
	r.openProject()
	r.createCluster()
	r.createMachine()
}

// finish makes the other changes and deletes the machine. A lock is kept for lockedFor after it first stops the deletion.
func (r *run) finish(changesMade int, lockedFor time.Duration, check func(checkpoint)) {
	check(afterChanges(changesMade))
	for i := changesMade; i < len(r.Changes); i++ {
		r.apply(r.Changes[i])
		check(afterChanges(i + 1))
	}
	if r.swapped {
		r.judgeDrift()
	}
	if r.Locked {
		r.must(r.project.LockServer(r.ctx(), r.id(theServer)))
	}
	r.must(r.bed.Client.Delete(r.ctx(), &infrav1.OpenStackMachine{ObjectMeta: r.meta(r.Name)}))
	if r.Locked {
		r.await("Nova refuses to delete the locked server", func() bool {
			return slices.ContainsFunc(r.proxy.Requests().Where(faults.Compute, http.MethodDelete, r.id(theServer)), isConflict)
		})
		time.Sleep(lockedFor)
		check(whileLocked)
		r.must(r.project.UnlockServer(r.ctx(), r.id(theServer)))
	}
	r.awaitGone(r.Name)
	if r.Spec.FloatingIPPoolRef != nil {
		r.await("the claim to the pool's address is gone", func() bool {
			return r.isGone(r.cache, names.GetFloatingAddressClaimName(r.Name), &ipamv1.IPAddressClaim{})
		})
	}
	check(afterDeletion)
}
