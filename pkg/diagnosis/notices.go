package diagnosis

import (
	corev1 "k8s.io/api/core/v1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"

	"github.com/capo-candor/candor/api"
)

// noticesIn reads the conditions that tell of trouble with something that runs.
func noticesIn(conditions clusterv1beta1.Conditions) (notices []*Finding) {
	add := func(conditionType clusterv1beta1.ConditionType, level Level) {
		if c := find(conditions, conditionType); c != nil && c.Status == corev1.ConditionFalse {
			notices = append(notices, &Finding{Level: level, Reason: c.Reason, Message: c.Message, Since: c.LastTransitionTime.Time})
		}
	}
	add(api.InSyncCondition, Drifted)
	add(api.CredentialsLastingCondition, Expiring)
	return notices
}

// notices are left out while the server does not serve, since they are not kept up to date then.
func (j *judge) notices() []*Finding {
	if j.answer != nil {
		return j.answer.Notices
	}
	machine, server := j.providerConditions()
	if j.infra == nil {
		machine = server
	}
	if !j.deleted.IsZero() || notTrue(find(machine, api.ReadyCondition)) {
		return nil
	}
	return noticesIn(machine)
}
