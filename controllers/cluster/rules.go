package cluster

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"k8s.io/apimachinery/pkg/util/sets"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Upstream deletes a group's old rules and then creates the new, so a rule that Neutron refuses would cost one that works.
// This file turns that order round.

// DeleteSecGroupRule only takes note.
func (n clusterNetwork) DeleteSecGroupRule(id string) error {
	n.cluster.oldRules = append(n.cluster.oldRules, id)
	return nil
}

// CreateSecGroupRule deletes an old rule early if that is in the way of the new.
func (n clusterNetwork) CreateSecGroupRule(options rules.CreateOptsBuilder) (*rules.SecGroupRule, error) {
	s := n.cluster
	if s.madeInBatch(n.ctx, options.(rules.CreateOpts)) {
		return &rules.SecGroupRule{}, nil
	}
	created, err := n.NetworkClient.CreateSecGroupRule(options)
	if err == nil {
		s.newRules = append(s.newRules, *created)
	}
	if err == nil || len(s.oldRules) == 0 || !cause.HasStatus(s.Last.Err, http.StatusConflict) {
		return created, err
	}
	// Neutron names a rule that means the same in another spelling. At the quota, any will do.
	i := slices.IndexFunc(s.oldRules, func(id string) bool { return strings.Contains(err.Error(), id) })
	if i < 0 && cause.Of(s.Last.Err).Reason != api.QuotaExceededReason {
		return nil, err
	}
	i = max(i, 0)
	if err := n.NetworkClient.DeleteSecGroupRule(s.oldRules[i]); err != nil {
		return nil, err
	}
	s.removedRules = append(s.removedRules, s.oldRules[i])
	s.oldRules = slices.Delete(s.oldRules, i, i+1)
	return n.CreateSecGroupRule(options)
}

// deleteOldRules follows upstream's reconcile, and does nothing unless that has created all new rules.
func (s *subject) deleteOldRules(ctx context.Context) (why *cause.Cause) {
	if !report.IsTrue(s.draft(), infrav1.SecurityGroupsReadyCondition) {
		return nil
	}
	for _, id := range s.oldRules {
		if err := s.Cloud.DeleteResource(ctx, cloud.RuleKind, id); err != nil {
			return cause.Of(err)
		}
		s.removedRules = append(s.removedRules, id)
	}
	return nil
}

// ruleIDs are those that the managed groups have after this reconcile, in order.
func (s *subject) ruleIDs() []string {
	ids := sets.New[string]()
	for _, group := range s.groupsInUse {
		for _, rule := range slices.Concat(group.Rules, s.newRules) {
			ids.Insert(rule.ID)
		}
	}
	return sets.List(ids.Delete(s.removedRules...))
}
