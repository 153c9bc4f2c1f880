//go:build promises

package promises

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// summarySays waits until the Cluster has one summary Event and no second, with a reason and every text.
func (r *run) summarySays(reason string, texts ...string) corev1.Event {
	r.T.Helper()
	found := r.HasEvent(harness.ClusterName, reason, texts...)
	summaries := slices.DeleteFunc(r.Events(harness.ClusterName), func(e corev1.Event) bool { return e.Source.Component != diagnosis.EventSource })
	harness.Equal(r.Scenario, "the summary Event", harness.Only(r.Scenario, "summary Events", summaries).UID, found.UID)
	return found
}

// Only the Event still knows why the machine that was replaced had failed.
func summaryEventIsTakenOver(r *run) {
	r.Deployment("workers", 1)
	replaced := r.MachinesOf("workers", 1)[0].Ready()
	r.Must(r.Project.DeleteServer(r.Ctx, replaced.InstanceID()))
	r.summarySays(api.InstanceDeletedReason)
	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, 0))
	replaced.Delete().Gone()
	memory := "Before its removal, " + replaced.Name
	before := r.summarySays(api.QuotaExceededReason, "1 of 1 ", memory)

	r.upgrade()

	r.Machine("another")
	r.summarySays(api.QuotaExceededReason, "2 of 2 ", memory)
	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, tenant.Unlimited))
	after := r.summarySays(diagnosis.MachinesPendingReason, "2 of 2 ", "Node")
	harness.Equal(r.Scenario, "the UID of the summary Event", after.UID, before.UID)
	harness.Equal(r.Scenario, "the object of the summary Event", after.InvolvedObject, before.InvolvedObject)
}
