package scenarios

import (
	"sync"
	"testing"

	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/harness"
)

type ownScenario struct {
	name    string
	run     func(*harness.Scenario)
	options []harness.Option
}

func scenario(name string, run func(*harness.Scenario), options ...harness.Option) ownScenario {
	return ownScenario{name, run, options}
}

var stuckOnDemand = harness.SimulatorOnly("a real cloud does not get stuck on demand")

// ownManagers lists the scenarios that need other flags or end the manager. Those of one manager run together.
var ownManagers = []struct {
	name      string
	flags     []string
	scenarios []ownScenario
}{
	{"ShortLimits", []string{
		"--build-overdue-after=3s", "--volume-overdue-after=3s", "--member-overdue-after=3s", "--cloud-request-timeout=5s", "--cleanup-grace=2m",
	}, []ownScenario{
		scenario("BuildIsOverdue", buildIsOverdue, stuckOnDemand),
		scenario("VolumeIsOverdue", volumeIsOverdue, stuckOnDemand),
		scenario("MemberIsOverdue", memberIsOverdue, stuckOnDemand, harness.LoadBalancer()),
		scenario("DeletionIsOverdue", deletionIsOverdue, stuckOnDemand),
		scenario("PoolAddressIsOverdue", poolAddressIsOverdue, harness.Routed()),
		scenario("CloudNeverAnswers", cloudNeverAnswers),
		scenario("CreateIsNeverAnswered", createIsNeverAnswered),
		scenario("ControlPlanesAreDeletedAtOnce", controlPlanesAreDeletedAtOnce, harness.LoadBalancer()),
	}},
	{"NoRetries", []string{
		"--retry-max-delay=100h", "--credentials-retry-max-delay=100h", "--cloud-request-timeout=100h", "--openstackmachine-concurrency=1",
	}, []ownScenario{
		scenario("WrongPasswordIsCorrected", wrongPasswordIsCorrected),
		scenario("SecretIsRestoredDuringADeletion", secretIsRestoredDuringADeletion),
		scenario("DeadCloudDelaysNoOther", deadCloudDelaysNoOther),
	}},
	{"Killed", nil, []ownScenario{scenario("AtEveryCreate", managerIsKilledAtEveryCreate)}},
	{"Elected", []string{"--leader-elect", "--leader-elect-namespace=default"}, []ownScenario{scenario("LeaseIsLost", leaseIsLostDuringABuild)}},
	{"Frozen", []string{"--leader-elect", "--leader-elect-namespace=default"}, []ownScenario{scenario("FormerLeaderResumes", formerLeaderResumes)}},
	{"Restarted", []string{"--retry-max-delay=100h"}, []ownScenario{scenario("WaitingMachinesKeepTheirPorts", restartKeepsThePortsOfWaitingMachines)}},
	{"LongWindow", []string{"--late-create-window=100h"}, []ownScenario{scenario("LostCreatesAreFound", deletionEndsOnceLostCreatesAreFound)}},
	{"CutOff", nil, []ownScenario{scenario("KubernetesAPIIsLost", kubernetesAPIIsLostDuringABuild)}},
	{"RolledBack", nil, []ownScenario{scenario("LeftoversFindsAServerGroup", groupOutlivesARollback)}},
	{"FromZero", []string{"--feature-gates=AutoScaleFromZero=true"}, []ownScenario{
		scenario("TemplatePublishesGPUs", templatePublishesGPUs),
		scenario("TemplateDoesNotResolve", templateSaysWhatDoesNotResolve),
	}},
	{"Verbose", []string{"-v=10"}, []ownScenario{scenario("LogHoldsNoSecret", verboseLogHoldsNoSecret)}},
}

// One bed serves these managers in turn, beside the shared one.
func TestOwnManager(t *testing.T) {
	env := harness.OwnBed(t, bed.Options{ORC: bed.CRDsOnly})
	usual := env.Bed.Provider.Launch()
	for _, manager := range ownManagers {
		t.Run(manager.name, func(t *testing.T) {
			if err := env.StartManager(t.Context(), usual, manager.flags); err != nil {
				t.Fatal(err)
			}
			// With t.Parallel, each manager's scenarios would queue behind all those of the shared bed.
			var running sync.WaitGroup
			for _, c := range manager.scenarios {
				running.Go(func() { t.Run(c.name, func(t *testing.T) { c.run(env.New(t, c.options...)) }) })
			}
			running.Wait()
		})
	}
}
