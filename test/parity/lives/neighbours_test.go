package lives

import (
	"net/http"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/fixture"
)

// neighbourName begins with the name of the story's cluster.
const neighbourName = clusterName + "2"

// neighbours share the project, with names that are the same or nearly so.
var neighbours = []episode{
	{func(a *author) bool { return a.cloud.hasRouters() && !a.hasNeighbour }, func(a *author) {
		a.hasNeighbour = true
		spec := &infrav1.OpenStackClusterSpec{
			IdentityRef: fixture.Identity(neighbourName), ManagedSubnets: []infrav1.SubnetSpec{{CIDR: "10.10.0.0/24"}},
			ManagedSecurityGroups: &infrav1.ManagedSecurityGroups{AllowAllInClusterTraffic: true},
			APIServerLoadBalancer: &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)},
		}
		a.then("create cluster "+neighbourName, func(r *run) {
			r.home.setSecret(neighbourName, r.cloudsYAML(asItIs))
			r.home.createCluster(neighbourName, spec)
		})
		a.add(step{name: "count on what it has", hurried: true, do: (*run).keepAllThatIsNew})
	}},
}

// addNamesakeGroup comes before the cluster, which adopts the group by its name.
func (a *author) addNamesakeGroup() {
	a.briefly("make a group with the name that the workers' will have", func(r *run) {
		made := r.request(r.project.Network, http.MethodPost, "security-groups", object{"security_group": object{"name": workerGroupName}})
		r.kept.Insert(made["security_group"].text("id"))
	})
}

// addNamesake has another management cluster make a cluster of the same namespace and name.
func (a *author) addNamesake() {
	spec := a.cluster.DeepCopy()
	// The supplied addresses and the bastion's name are not the namesake's to take.
	spec.APIServerFloatingIP, spec.Bastion = nil, nil
	a.lasting = append(a.lasting, namesake)
	a.then("create a namesake in another management cluster", func(r *run) { r.newPlane().createCluster(clusterName, spec) })
}
