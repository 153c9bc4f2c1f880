package machine

import (
	"testing"

	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/test/fixture"
)

func TestAMemberThatFormat2PutBackStaysNew(t *testing.T) {
	for reason, want := range map[string]bool{api.WaitingForLoadBalancerReason: true, api.LoadBalancerMemberErrorReason: true, api.CloudUnavailableReason: false} {
		machine := fixture.Ready("cp").Infra
		machine.Spec.ProviderID = ptr.To("openstack:///s")
		report.Set(machine, api.APIServerIngressReadyCondition, cause.New(reason, "Words"))

		migrated := loadRecord(machine)
		kube.Annotate(machine, migrated.annotations())
		machine.Status.Conditions = nil

		if stored := loadRecord(machine); migrated.ingress.NewMember != want || stored.ingress != migrated.ingress {
			t.Errorf("%s: migrated to %+v, and stored as %+v", reason, migrated.ingress, stored.ingress)
		}
	}
}
