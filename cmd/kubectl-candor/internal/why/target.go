package why

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/pkg/diagnosis"
)

// The kinds that only the plugin knows by name.
const (
	deploymentKind   = "MachineDeployment"
	ControlPlaneKind = "KubeadmControlPlane"
	InfraClusterKind = "OpenStackCluster"
)

// Kinds lists what a Target can name, each with kubectl's short name for it.
var Kinds = []struct{ Kind, Short string }{
	{clusterv1.ClusterKind, "cl"},
	{InfraClusterKind, "osc"},
	{ControlPlaneKind, "kcp"},
	{deploymentKind, "md"},
	{diagnosis.MachineKind, "ma"},
	{diagnosis.OpenStackMachineKind, "osm"},
	{diagnosis.OpenStackServerKind, "oss"},
}

// Target is what the user asks about. An empty Namespace means all, and an empty Kind everything.
type Target struct {
	Namespace, Kind, Name string
	// Selector, unless nil, narrows everything to the Clusters, MachineDeployments and Machines that match.
	Selector labels.Selector
}

// ParseKind reads a kind in any spelling that kubectl takes or prints.
func ParseKind(text string) (string, error) {
	resource, _, _ := strings.Cut(strings.ToLower(text), ".")
	var known []string
	for _, k := range Kinds {
		singular := strings.ToLower(k.Kind)
		if resource == singular || resource == singular+"s" || resource == k.Short {
			return k.Kind, nil
		}
		known = append(known, singular)
	}
	return "", fmt.Errorf("cannot explain the kind %q; the kinds are %s", text, strings.Join(known, ", "))
}

// ParseTarget reads nothing, CLUSTER, KIND/NAME or KIND NAME.
func ParseTarget(namespace string, args []string) (Target, error) {
	if len(args) == 0 {
		return Target{Namespace: namespace}, nil
	}
	kind, name, hasKind := strings.Cut(strings.Join(args, "/"), "/")
	if !hasKind {
		kind, name = clusterv1.ClusterKind, kind
	}
	if name == "" || strings.Contains(name, "/") {
		return Target{}, fmt.Errorf("%q is neither CLUSTER nor KIND/NAME", strings.Join(args, " "))
	}
	kind, err := ParseKind(kind)
	return Target{Namespace: namespace, Kind: kind, Name: name}, err
}

func (t Target) notFound() string {
	where := fmt.Sprintf("in namespace %q; try -n or -A", t.Namespace)
	if t.Namespace == "" {
		where = "in any namespace"
	}
	switch {
	case t.Selector != nil:
		return fmt.Sprintf("found nothing on OpenStack that matches %s %s", t.Selector, where)
	case t.Kind == "":
		return "found no OpenStack cluster " + where
	default:
		return fmt.Sprintf("found no %s %q on OpenStack %s", t.Kind, t.Name, where)
	}
}
