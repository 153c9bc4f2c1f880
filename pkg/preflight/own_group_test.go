package preflight_test

import (
	"testing"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/tenant"
)

func antiAffinity(value string) string {
	return "annotations: {" + api.AntiAffinityAnnotation + ": " + value + "}"
}

func onCluster(value string) []string {
	return []string{"kind: Cluster\nmetadata:", "kind: Cluster\nmetadata:\n  " + antiAffinity(value)}
}

func TestOwnGroupsCountAgainstTheirQuotas(t *testing.T) {
	const (
		planeHosts  = `Note NoValidHost: Server group "prod-control-plane" has hard anti-affinity, so its 3 members`
		workerHosts = `Note NoValidHost: Server group "prod-md" has hard anti-affinity, so its 2 members`
		groups      = "QuotaExceeded: Quota exceeded for server_groups in Nova: the manifests need 2, and the project already uses 0 of 1"
		members     = "QuotaExceeded: Quota exceeded for members of server group team/prod-control-plane in Nova: the manifests need 3"
	)
	p := newProject(t)
	p.expect(t, onCluster("soft"))
	p.expect(t, onCluster("hard"), planeHosts, workerHosts)
	p.expect(t, onCluster("strict"), `Problem InvalidAnnotation: The annotation `+api.AntiAffinityAnnotation+` is "strict"`)
	softWorkers := []string{"  template:\n    spec:\n      failureDomain", "  template:\n    metadata: {" + antiAffinity("soft") + "}\n    spec:\n      failureDomain"}
	p.expect(t, append(onCluster("hard"), softWorkers...), planeHosts)

	must(t, p.SetQuota(t.Context(), tenant.ServerGroups, 1))
	must(t, p.SetQuota(t.Context(), tenant.ServerGroupMembers, 2))
	p.expect(t, onCluster("hard"), "Problem "+members, "Problem "+groups, planeHosts, workerHosts)
	p.expect(t, onCluster("soft"), "Note "+members, "Note "+groups)
}

func TestAnOwnGroupThatExistsNeedsNoOther(t *testing.T) {
	p := newProject(t)
	must(t, p.SetQuota(t.Context(), tenant.ServerGroups, 2))
	_, err := p.CreateServerGroup(t.Context(), "prod-md [candor-for=team/prod] [candor-owner=any]", "soft-anti-affinity")
	must(t, err)
	p.expect(t, onCluster("soft"))
}

func TestAClassPassesTheAnnotationOn(t *testing.T) {
	p := newProject(t)
	p.manifests = classFile
	soft := antiAffinity("soft")
	for where, c := range map[string]struct {
		edit   []string
		groups int
	}{
		"the Cluster":       {[]string{"kind: Cluster\nmetadata: {", "kind: Cluster\nmetadata: {" + soft + ", "}, 3},
		"the template":      {[]string{"kind: OpenStackMachineTemplate\nmetadata: {", "kind: OpenStackMachineTemplate\nmetadata: {" + soft + ", "}, 3},
		"the workers":       {[]string{"{labels: {pool: general}}", "{" + soft + "}"}, 2},
		"the control plane": {[]string{"    machineInfrastructure:", "    metadata: {" + soft + "}\n    machineInfrastructure:"}, 1},
	} {
		needed := map[string]int{}
		for _, quota := range p.expect(t, c.edit).Quotas {
			needed[quota.Resource] = quota.Needed
		}
		if needed["server_groups"] != c.groups {
			t.Errorf("on %s, it needs %d server groups, want %d", where, needed["server_groups"], c.groups)
		}
	}
}
