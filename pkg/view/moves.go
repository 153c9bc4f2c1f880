// Package view reads CAPO's objects at either of its API versions into the types of v1beta1, with which all else works.
//
// The API server could convert them, but only while the provider's webhook runs, and CAPO v0.15 then lays an older
// copy from an annotation over the object.
package view

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

// The versions. CAPO v0.15 and later serve and store V1beta2.
var (
	V1beta1 = infrav1.SchemeGroupVersion
	V1beta2 = schema.GroupVersion{Group: V1beta1.Group, Version: "v1beta2"}
)

// Move is a field that v1beta2 has moved or renamed.
type Move struct {
	// In is the path of the mapping that holds the field. "[]" stands for each item of a list.
	In string
	// Old is its path from there in v1beta1, and New that in v1beta2.
	Old, New string
	// Negated is set where a "disable" has become an "enable".
	Negated bool
}

func clusterMoves(in string) []Move {
	return append(machineMoves(in+".bastion.spec"), []Move{
		{In: in, Old: "networkMTU", New: "managedNetwork.mtu"},
		{In: in, Old: "disablePortSecurity", New: "managedNetwork.enablePortSecurity", Negated: true},
		{In: in, Old: "externalRouterIPs", New: "managedRouter.externalIPs"},
		{In: in, Old: "disableExternalNetwork", New: "enableExternalNetwork", Negated: true},
		{In: in, Old: "apiServerPort", New: "apiServer.port"},
		{In: in, Old: "apiServerFixedIP", New: "apiServer.fixedIP"},
		{In: in, Old: "apiServerFloatingIP", New: "apiServer.floatingIP"},
		{In: in, Old: "disableAPIServerFloatingIP", New: "apiServer.enableFloatingIP", Negated: true},
		{In: in, Old: "apiServerLoadBalancer", New: "apiServer.managedLoadBalancer"},
		{In: in + ".managedSecurityGroups", Old: "allNodesSecurityGroupRules", New: "clusterNodesSecurityGroupRules"},
	}...)
}

func machineMoves(in string) []Move {
	return []Move{
		{In: in, Old: "flavorID", New: "flavor.id"},
		{In: in, Old: "flavor", New: "flavor.filter.name"},
		portMove(in),
	}
}

func portMove(in string) Move {
	return Move{In: in + ".ports[]", Old: "disablePortSecurity", New: "enablePortSecurity", Negated: true}
}

// moves has an OpenStackServer too, which stays at v1alpha1 and takes its ports from the newer version.
var moves = map[string][]Move{
	"OpenStackCluster": append(clusterMoves("spec"),
		Move{In: "status", Old: "apiServerLoadBalancer", New: "apiServerManagedLoadBalancer"}, portMove("status.bastion.resolved")),
	"OpenStackClusterTemplate": clusterMoves("spec.template.spec"),
	"OpenStackMachine":         append(machineMoves("spec"), portMove("status.resolved")),
	"OpenStackMachineTemplate": machineMoves("spec.template.spec"),
	ServerKind:                 {portMove("spec"), portMove("status.resolved")},
}

// Moves lists what differs between the versions of a kind. Only primarySubnet has no older place.
func Moves(kind string) []Move { return slices.Clone(moves[kind]) }

var listIndex = regexp.MustCompile(`\[\d+\]`)

// Path spells a path of v1beta1, such as spec.ports[0].disablePortSecurity, as an object of the API version has it.
func Path(apiVersion, kind, path string) string {
	if apiVersion != V1beta2.String() {
		return path
	}
	steps, general := strings.Split(path, "."), listIndex.ReplaceAllString(path, "[]")
	for _, move := range moves[kind] {
		rest, found := strings.CutPrefix(general, move.In+"."+move.Old)
		if found && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			at := strings.Count(move.In, ".") + 1
			steps[at] = move.New + strings.TrimPrefix(steps[at], move.Old)
			break
		}
	}
	return strings.Join(steps, ".")
}
