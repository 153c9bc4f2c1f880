package scenarios

import (
	"testing"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
)

// copyOf makes a Machine and an OpenStackMachine with the original's spec, providerID included.
func copyOf(s *harness.Scenario, original *harness.Machine, name string, withAnnotations bool) *harness.Machine {
	s.T.Helper()
	infra := original.OpenStackMachine()
	return s.Machine(name, func(b *harness.Blueprint) {
		if b.Infra = infra.Spec; withAnnotations {
			b.Annotations = infra.Annotations
		}
	})
}

func TestCopyOfAMachineLeavesTheOriginalAlone(t *testing.T) {
	home := harness.New(t)
	elsewhere := home.Env.New(t, harness.InProjectOf(home))
	original := home.Machine("worker", harness.RootVolume(1)).Ready()
	before := resourcesByID(home)

	for _, copied := range []*harness.Machine{
		copyOf(home, original, "bare", false), copyOf(home, original, "whole", true), copyOf(elsewhere, original, "worker", true),
	} {
		copied.Says(api.InstanceNotOwnedReason, "another machine").NeverFailed().Delete().Gone()
	}

	harness.Equal(home, "what the project holds", resourcesByID(home), before)
	neverLapsed(home, original)
}
