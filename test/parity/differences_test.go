package parity

import (
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

// difference is one way in which Candor departs from stock on purpose. One with only a section and a subject excuses
// nothing: no case reaches it, or no rule looks at it.
type difference struct {
	// section and subject are a heading of docs/differences.md, and the first cell of a row below it.
	section, subject string
	// excuses reports whether a deviation in a case is this difference.
	excuses func(*testCase, deviation) bool
	// stockFails picks cases that only Candor builds. Stock must log stockLogs for them.
	stockFails func(*testCase) bool
	stockLogs  string
}

const (
	machines    = "Machines"
	clusters    = "Clusters and pools"
	deletion    = "Deletion"
	credentials = "Credentials"
	manager     = "The manager"
)

var differences = []difference{
	{section: machines, subject: "A refused create of a server or volume, as for a full quota"},
	{section: machines, subject: "A server that Nova accepts and then fails for a quota"},
	{section: machines, subject: "Any other failed build"},
	{section: machines, subject: "The annotation `anti-affinity`"},
	{section: machines, subject: "A running machine without a Node"},
	{section: machines, subject: "A server that is stopped, in ERROR or gone"},
	{section: machines, subject: "A server's create whose answer is lost"},
	{section: machines, subject: "A deleted OpenStackServer, or lost status, with the server gone"},
	// requestFields takes the stamps out before anything is compared.
	{section: machines, subject: "Owner stamp"},
	{section: machines, subject: "A namesake in the same project"},
	{section: machines, subject: "A copy of a machine, with its `providerID`"},
	{section: machines, subject: "A port with `fixedIPs` and no `network`", excuses: keepsFixedIPs},
	{section: machines, subject: "Machine-level `securityGroups` with a `disablePortSecurity` port",
		stockLogs: "cannot have security groups", stockFails: func(c *testCase) bool {
			return len(c.Spec.SecurityGroups) > 0 && c.hasPort(func(port infrav1.PortOpts) bool { return ptr.Deref(port.DisablePortSecurity, false) })
		}},
	{section: machines, subject: "A port's tag that the machine or the cluster has too",
		stockLogs: "Duplicate value", stockFails: func(c *testCase) bool {
			inherited := slices.Concat(c.Spec.Tags, c.Cluster.Tags)
			return c.hasPort(func(port infrav1.PortOpts) bool {
				return slices.ContainsFunc(port.Tags, func(tag string) bool { return slices.Contains(inherited, tag) })
			})
		}},
	{section: machines, subject: "An image's name with a colon"},
	{section: machines, subject: "A volume that Nova leaves reserved when a server group is full"},
	{section: machines, subject: "A pool's address that another machine has"},
	{section: machines, subject: "A loose API address that was made for another cluster, and is still its endpoint"},
	{section: machines, subject: "Tags of a running machine's ports"},
	{section: machines, subject: "A running machine's port is deleted"},
	{section: machines, subject: "`floatingIPPoolRef` without `apiGroup`",
		stockLogs: "nil pointer dereference", stockFails: func(c *testCase) bool {
			return c.Spec.FloatingIPPoolRef != nil && c.Spec.FloatingIPPoolRef.APIGroup == nil
		}},
	{section: machines, subject: "An image or group that is made again before the server is"},
	{section: machines, subject: "A paused OpenStackMachine"},
	{section: machines, subject: "`--watch-filter`"},
	{section: machines, subject: "A template's status, with `AutoScaleFromZero`"},
	{section: machines, subject: "ORC is not installed"},

	// Package lives has the excuses for clusters and pools.
	{section: clusters, subject: "Trouble in a cluster that has served, such as an outage of Neutron or a load balancer in ERROR"},
	{section: clusters, subject: "A load balancer that is gone"},
	{section: clusters, subject: "A load balancer's listener or pool in ERROR"},
	{section: clusters, subject: "An edit that the cloud would refuse"},
	{section: clusters, subject: "Credentials for another project"},
	{section: clusters, subject: "A pool with no project on record, none of whose addresses is found"},
	{section: clusters, subject: "A cluster of the same namespace and name in another management cluster"},
	{section: clusters, subject: "A create that lands late, or a floating IP's whose answer is lost"},
	{section: clusters, subject: "`controlPlaneEndpoint` names a host, with a load balancer"},
	{section: clusters, subject: "A floating IP that CAPO did not make, on a load balancer or bastion or in a pool"},
	{section: clusters, subject: "The bastion's address is moved or released by hand"},
	{section: clusters, subject: "What is lost on the way to the API"},
	{section: clusters, subject: "Pools of one name in two namespaces of a project"},
	{section: clusters, subject: "A pool during a pause or `clusterctl move`"},
	{section: clusters, subject: "A failed step"},

	{section: deletion, subject: "A control plane without a load balancer", excuses: func(c *testCase, d deviation) bool {
		return d.kind == leaked && isKind(d.resource, "floating IP") && c.ControlPlane && !c.hasMembers()
	}},
	{section: deletion, subject: "The API floating IP of a cluster with neither a load balancer nor a control plane"},
	{section: deletion, subject: "A floating IP that somebody has detached, moved, described anew or named in another spec"},
	{section: deletion, subject: "A stray port on a managed network"},
	{section: deletion, subject: "A control plane whose load balancer is in ERROR"},
	{section: deletion, subject: "A volume that Nova fails to delete with its server"},
	{section: deletion, subject: "A detached volume, with the server gone already"},
	{section: deletion, subject: "A volume that a person made under the machine's name"},
	{section: deletion, subject: "An unused port of the machine, where status records another in its place"},
	{section: deletion, subject: "A server group that Candor made"},
	{section: deletion, subject: "The IP claim"},
	{section: deletion, subject: "`identityRef` changed on the cluster or machine"},

	{section: credentials, subject: "Two regions with one entry"},
	{section: credentials, subject: "`token` without a project"},
	{section: credentials, subject: "`auth.trust_id`"},
	{section: credentials, subject: "More than 256 KiB"},
	{section: credentials, subject: "A password such as `0123` without quotes"},

	{section: manager, subject: "`--kube-api-qps` and `--kube-api-burst`"},
	{section: manager, subject: "`--openstackmachine-concurrency` and `--openstackcluster-concurrency`"},
	{section: manager, subject: "Requests at rest"},
	{section: manager, subject: "`--scope-cache-max-size`"},
	{section: manager, subject: "Requests to OpenStack"},
	{section: manager, subject: "Large answers, lists and Secrets"},
	{section: manager, subject: "A list's link to its next page"},
	{section: manager, subject: "`GOGC`"},
	{section: manager, subject: "The controllers' queues"},
	{section: manager, subject: "Secrets"},
	{section: manager, subject: "Verbose logs"},
	{section: manager, subject: "Events about failures"},
	{section: manager, subject: "Events about successes"},
}

func (c *testCase) hasPort(matches func(infrav1.PortOpts) bool) bool {
	return slices.ContainsFunc(c.Spec.Ports, matches)
}

func keepsFixedIPs(c *testCase, d deviation) bool {
	for i, port := range c.Spec.Ports {
		if d.kind == builtOtherwise && port.Network == nil && len(port.FixedIPs) > 0 &&
			(d.fact == fact{label("port", i), "port.fixed_ips"} || d.fact == fact{"machine", "addresses"}) {
			return true
		}
	}
	return false
}

func findDifference(matches func(difference) bool) *difference {
	if i := slices.IndexFunc(differences, matches); i >= 0 {
		return &differences[i]
	}
	return nil
}

// stockRefusal returns why stock does not build a case, or nil. The list has these in the order that stock meets them.
func stockRefusal(c *testCase) *difference {
	return findDifference(func(d difference) bool { return d.stockFails != nil && d.stockFails(c) })
}

func excuseFor(c *testCase, found deviation) *difference {
	return findDifference(func(d difference) bool { return d.excuses != nil && d.excuses(c, found) })
}

func TestDocsListTheDifferences(t *testing.T) {
	page, err := os.ReadFile("../../docs/differences.md")
	if err != nil {
		t.Fatal(err)
	}
	type row struct{ section, subject string }
	var section string
	var rows []row
	for line := range strings.Lines(string(page)) {
		switch {
		case strings.HasPrefix(line, "## "):
			section = strings.TrimSpace(line[3:])
		case strings.HasPrefix(line, "|---"):
			rows = rows[:len(rows)-1] // That was a table's head.
		case strings.HasPrefix(line, "|"):
			rows = append(rows, row{section, strings.TrimSpace(strings.Split(line, "|")[1])})
		case strings.HasPrefix(line, "- "):
			t.Errorf("a difference belongs in a table: %s", line)
		}
	}
	for _, d := range differences {
		if i := slices.Index(rows, row{d.section, d.subject}); i >= 0 {
			rows = slices.Delete(rows, i, i+1)
		} else {
			t.Errorf("docs/differences.md has no row %q under %q", d.subject, d.section)
		}
	}
	for _, extra := range rows {
		t.Errorf("the list has no entry for the row %q under %q", extra.subject, extra.section)
	}
}
