package server

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

func init() {
	answers((*subject).readGroupWish)
	answers((*subject).joinLine)
	answers((*subject).readPlace)
	performs((*subject).leaveLine)
	answers((*subject).findGroups)
	answers((*subject).askIfGone)
	answers((*subject).createGroup)
	performs((*subject).warnOutsideGroup)
	performs((*subject).deleteGroup)
	answers((*subject).countPeers)
}

func (s *subject) readGroupWish(ctx context.Context, _ plan.ReadGroupWish) (resolve.OwnGroup, error) {
	annotation, isSet := s.setting(ctx, api.AntiAffinityAnnotation)
	if !isSet {
		return resolve.OwnGroup{}, nil
	}
	group, why := s.nodeGroup(ctx).OwnGroup(annotation, &s.server.Spec)
	return group, why.Err()
}

func (s *subject) nodeGroup(ctx context.Context) resolve.NodeGroup {
	group := resolve.NodeGroup{Namespace: s.Key.Namespace, Cluster: s.owners.clusterName}
	if infra := s.owners.openStackCluster; infra != nil && infra.Spec.ControlPlaneEndpoint != nil {
		group.Endpoint = infra.Spec.ControlPlaneEndpoint.Host
	}
	machine := s.owners.machine
	if machine == nil {
		return group
	}
	group = group.WithLabels(machine.Labels)
	// The cache holds the Machines, so the only error is that this one is gone. It may still hold an earlier one of this name.
	owner, _ := kube.Find[clusterv1.Machine](ctx, s.Client, s.Key.Namespace, kube.OwnerName(machine, "Machine"))
	if owner != nil && metav1.IsControlledBy(machine, owner) {
		group = group.WithLabels(owner.Labels)
	}
	return group
}

func (s *subject) joinLine(ctx context.Context, a plan.JoinLine) (plan.Place, error) {
	s.Lines.Join(s.Key, a.Token, s.Clock.Now())
	return s.readPlace(ctx, plan.ReadPlace{})
}

func (s *subject) readPlace(context.Context, plan.ReadPlace) (plan.Place, error) {
	joined, isFirst := s.Lines.PlaceOf(s.Key)
	return plan.Place{Joined: joined, IsFirst: isFirst}, nil
}

func (s *subject) leaveLine(context.Context, plan.LeaveLine) error {
	s.Lines.Leave(s.Key)
	return nil
}

func (s *subject) findGroups(ctx context.Context, _ plan.FindGroups) ([]cloud.ServerGroup, error) {
	return s.held.cloud.ServerGroupsNow(ctx)
}

func (s *subject) askIfGone(ctx context.Context, a plan.AskIfGone) (bool, error) {
	return s.held.cloud.ServerIsGone(ctx, a.ID)
}

func (s *subject) createGroup(ctx context.Context, a plan.CreateGroup) (*cloud.ServerGroup, error) {
	return s.held.cloud.CreateServerGroup(ctx, a.Name, a.Policy)
}

func (s *subject) warnOutsideGroup(ctx context.Context, a plan.WarnOutsideGroup) error {
	s.Events.Warn(ctx, s.eventTarget(), api.OutsideServerGroupEvent,
		"The server is built outside its soft server group, so it may share a host with the others. Nova says: %s", cause.Words(a.Refusal))
	return nil
}

func (s *subject) deleteGroup(ctx context.Context, a plan.DeleteGroup) error {
	return s.held.cloud.DeleteServerGroup(ctx, a.ID)
}

func (s *subject) countPeers(ctx context.Context, a plan.CountPeers) (peers plan.Peers, err error) {
	servers := &infrav1alpha1.OpenStackServerList{}
	kube.ListInCluster(ctx, s.Client, servers, s.server)
	for i := range servers.Items {
		switch other := &servers.Items[i]; {
		case other.Name == s.Key.Name, !strings.Contains(other.Annotations[api.CreatesAnnotation], a.Token):
		case other.DeletionTimestamp.IsZero():
			peers.Staying++
		default:
			peers.Deleting++
		}
	}
	return peers, nil
}
