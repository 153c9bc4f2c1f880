package leftovers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/capo-candor/candor/pkg/stock"
)

// NamingFlag takes the values of Named.
const NamingFlag = "commands-for"

// Named is what the user wants commands for: clusters, IDs and floating addresses. A resource's name is none of these, since two may share it.
type Named []string

func (n Named) hasResource(id, address string) bool {
	return slices.Contains(n, id) || (address != "" && slices.Contains(n, address))
}

// hasCluster takes "team/prod" and CAPO's "team-prod" for one cluster, but not "a/b-c" and "a-b/c".
func (n Named) hasCluster(cluster string) bool {
	return cluster != "" && slices.ContainsFunc(n, func(name string) bool {
		return name == cluster || name == stockName(cluster) || stockName(name) == cluster
	})
}

func stockName(cluster string) string {
	if namespace, name, found := strings.Cut(cluster, "/"); found {
		return stock.ResourceName(namespace, name)
	}
	return cluster
}

// Unmatched returns the names that stand for nothing in the report.
func (n Named) Unmatched(r Report) Named {
	return slices.DeleteFunc(slices.Clone(n), func(name string) bool {
		one := Named{name}
		return slices.ContainsFunc(r.Projects, func(p Project) bool {
			return slices.ContainsFunc(p.Leftovers, func(l Leftover) bool { return one.hasResource(l.ID, l.address) || one.hasCluster(l.Cluster) })
		})
	})
}

// unlessNamed is the note for what runs or serves. It is empty if the user has named the resource or its cluster.
func (n Named) unlessNamed(c candidate, why string) string {
	if c.cluster == "" {
		return n.unlessNamedItself(c, why)
	}
	if n.hasResource(c.ID, c.address) || n.hasCluster(c.cluster) {
		return ""
	}
	return fmt.Sprintf("%s For a command, give --%s its ID or %s.", why, NamingFlag, c.cluster)
}

// unlessNamedItself is the note for what someone may have set aside so that it outlives its cluster.
func (n Named) unlessNamedItself(c candidate, why string) string {
	if n.hasResource(c.ID, c.address) {
		return ""
	}
	return fmt.Sprintf("%s For a command, give --%s its ID.", why, NamingFlag)
}
