package machine

import (
	"context"
	"encoding/json"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/creates"
)

// record is the state that decides. Only a control plane needs annotations for it.
type record struct {
	// creates has the attempts to add load balancer members.
	creates creates.Record
	ingress ingressRecord
	// deletionIsUnderWay tells an OpenStackServer that was deleted from one that was lost. It is read
	// from the status, which says so anyway: an annotation would cost every machine's deletion a write.
	deletionIsUnderWay bool
}

// ingressRecord is the value of api.IngressAnnotation.
type ingressRecord struct {
	// NewMember is set from when a machine that has served gets a new member until all of its members work.
	NewMember bool `json:"newMember,omitempty"`
	// GivenUp is set once a deletion goes on without having removed the way in.
	GivenUp bool `json:"givenUp,omitempty"`
}

func loadRecord(machine *infrav1.OpenStackMachine) (r record) {
	r.deletionIsUnderWay = reportsOnDeletion(machine) || reportsIngressRemoved(machine)
	if creates.IsCopy(machine) {
		return r
	}
	r.creates, _ = creates.Parse(machine.Annotations[api.CreatesAnnotation])
	if json.Unmarshal([]byte(machine.Annotations[api.IngressAnnotation]), &r.ingress) != nil {
		r.ingress = migrateIngress(machine)
	}
	return r
}

// migrateIngress reads the condition in which formats 1 and 2 showed a member that had yet to work.
func migrateIngress(machine *infrav1.OpenStackMachine) ingressRecord {
	shown := report.CauseIn(machine, api.APIServerIngressReadyCondition)
	aboutMember := shown != nil && (shown.Reason == api.WaitingForLoadBalancerReason || shown.Reason == api.LoadBalancerMemberErrorReason)
	return ingressRecord{NewMember: aboutMember && hasServed(machine) && machine.DeletionTimestamp.IsZero()}
}

// annotations has "" for one that is to go.
func (r record) annotations() map[string]string {
	annotations := map[string]string{api.IngressAnnotation: ""}
	if r.ingress != (ingressRecord{}) {
		encoded, _ := json.Marshal(r.ingress) // Booleans always encode.
		annotations[api.IngressAnnotation] = string(encoded)
	}
	if !r.creates.Empty() {
		annotations[api.CreatesAnnotation] = r.creates.String()
	}
	return annotations
}

func (s *subject) storeRecord(ctx context.Context) *cause.Cause {
	return s.explainUpdate(s.StoreRecord(ctx, s.record.annotations()))
}

func (s *subject) explainUpdate(err error) *cause.Cause {
	return s.ExplainWrite("update the OpenStackMachine", err)
}
