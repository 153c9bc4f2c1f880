package why

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/inquiry"
)

// AskCloud adds what the cloud tells of the target's machines and clusters, as far as their provider is not Candor.
func (s *Snapshot) AskCloud(ctx context.Context, options inquiry.Options) {
	// Only which objects belong to the target matters here, and that does not depend on the time.
	e := s.explainer(time.Time{}, 0)
	question := inquiry.Question{
		Objects: s.objects(), Warnings: e.warningsOf,
		Owners: map[types.NamespacedName]*clusterv1.Cluster{}, ClusterOf: map[types.NamespacedName]*infrav1.OpenStackCluster{},
	}
	byCluster := e.members()
	for _, key := range sortedKeys(byCluster) {
		m := byCluster[key]
		question.Machines, question.Owners[key] = append(question.Machines, m.machines...), m.cluster
		if infra := e.infrastructure(m.cluster); infra != nil {
			question.ClusterOf[key], question.Clusters = infra, append(question.Clusters, infra)
		}
	}
	s.answers = inquiry.Ask(ctx, question, options)
	for _, gap := range s.answers.Gaps {
		s.unreadable = append(s.unreadable, Unreadable{Resource: gap.What, Error: gap.Why})
	}
}

// AskedCloud reports whether anything was left for the cloud to tell.
func (s *Snapshot) AskedCloud() bool { return len(s.answers.Machines)+len(s.answers.Clusters) > 0 }

// wasAsked reports whether the cloud was asked about the cluster or one of its machines.
func (e explainer) wasAsked(m members) bool {
	asked := func(answer *diagnosis.Answer) bool { return answer != nil && answer.Asked }
	if infra := e.infrastructure(m.cluster); infra != nil && asked(e.answers.Clusters[client.ObjectKeyFromObject(infra)]) {
		return true
	}
	return slices.ContainsFunc(m.machines, func(machine diagnosis.Machine) bool {
		return asked(e.answers.Machines[types.NamespacedName{Namespace: machine.Namespace, Name: machine.InfraName}])
	})
}
