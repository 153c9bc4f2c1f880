package cluster

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/attributestags"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/cloud/services/networking"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/metrics"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"

	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

// Upstream makes a group's rules one by one, and does not tell which is the last. So when it asks for the first,
// a dry run of its own code finds the others, and one request makes them all. Neutron makes all or none.

// CreateSecGroup adds to the groups that the dry run sees.
func (n clusterNetwork) CreateSecGroup(options groups.CreateOptsBuilder) (*groups.SecGroup, error) {
	created, err := n.NetworkClient.CreateSecGroup(options)
	if err == nil {
		n.cluster.groupsInUse[created.Name] = *created
	}
	return created, err
}

// madeInBatch reports whether the rule exists now. If Neutron refuses the batch, its rules go one by one, which finds the one at fault.
func (s *subject) madeInBatch(ctx context.Context, rule rules.CreateOpts) bool {
	if _, tried := s.batches[rule.SecGroupID]; !tried {
		s.batches[rule.SecGroupID] = s.createBatch(ctx, rule.SecGroupID)
	}
	return slices.Contains(s.batches[rule.SecGroupID], rule)
}

func (s *subject) createBatch(ctx context.Context, groupID string) (made []rules.CreateOpts) {
	if report.HasFailed(s.infra) {
		// It may have been the batch that failed.
		return nil
	}
	missing := s.missingRules(groupID)
	if len(missing) < 2 {
		return nil
	}
	neutron, err := s.ServiceClient(ctx, cause.Neutron)
	if err != nil {
		return nil
	}
	timer := metrics.NewMetricPrometheusContext("security_group_rule", "create")
	created, err := rules.CreateBulk(ctx, neutron, missing).Extract()
	if timer.ObserveRequest(err) != nil {
		return nil
	}
	s.newRules = append(s.newRules, created...)
	return missing
}

func (s *subject) missingRules(groupID string) []rules.CreateOpts {
	dry := &dryRun{cluster: s}
	service, err := networking.NewService(scope.NewWithLogger(dryScope{client: dry}, logr.Discard()))
	if err != nil || service.ReconcileSecurityGroups(s.draft().DeepCopy(), s.resourceName()) != nil {
		return nil
	}
	return slices.DeleteFunc(dry.wanted, func(rule rules.CreateOpts) bool { return rule.SecGroupID != groupID })
}

type dryScope struct {
	scope.Scope
	client clients.NetworkClient
}

func (s dryScope) NewNetworkClient() (clients.NetworkClient, error) { return s.client, nil }

// dryRun is a Neutron that has the groups which upstream was shown, and makes no request.
type dryRun struct {
	clients.NetworkClient
	cluster *subject
	wanted  []rules.CreateOpts
}

func (d *dryRun) ListSecGroup(options groups.ListOpts) ([]groups.SecGroup, error) {
	if group, inUse := d.cluster.groupsInUse[options.Name]; inUse {
		return []groups.SecGroup{group}, nil
	}
	return nil, nil
}

func (d *dryRun) CreateSecGroupRule(options rules.CreateOptsBuilder) (*rules.SecGroupRule, error) {
	d.wanted = append(d.wanted, options.(rules.CreateOpts))
	return &rules.SecGroupRule{}, nil
}

func (*dryRun) DeleteSecGroupRule(string) error { return nil }

func (*dryRun) ReplaceAllAttributesTags(string, string, attributestags.ReplaceAllOptsBuilder) ([]string, error) {
	return nil, nil
}
