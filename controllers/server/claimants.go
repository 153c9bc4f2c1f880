package server

import (
	"context"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
)

func init() {
	performs((*subject).readNamesakes)
}

// claimIndex finds the OpenStackServers of all namespaces by their name, and by the server that they name.
const claimIndex = "claims"

func claimKeys(object client.Object) []string {
	if id := recordedID(object.(*infrav1alpha1.OpenStackServer)); id != "" {
		return []string{object.GetName(), id}
	}
	return []string{object.GetName()}
}

func claimant(server *infrav1alpha1.OpenStackServer) plan.Claimant {
	return plan.Claimant{
		NamespacedName: client.ObjectKeyFromObject(server),
		// Its rivals ask only whether it has creates, and not until when they may land.
		Record:  loadRecord(server, nil, time.Time{}, 0),
		Created: server.CreationTimestamp.Time,
		Served:  server.Status.Ready,
	}
}

// claimantsOf lists the other objects that have this name or server ID.
func (s *subject) claimantsOf(ctx context.Context, nameOrID string) (others []plan.Claimant, err error) {
	found := &infrav1alpha1.OpenStackServerList{}
	err = s.Client.List(ctx, found, client.MatchingFields{claimIndex: nameOrID}, client.UnsafeDisableDeepCopy)
	for i := range found.Items {
		if other := &found.Items[i]; client.ObjectKeyFromObject(other) != s.Key {
			others = append(others, claimant(other))
		}
	}
	return others, cause.OfKubernetes("list the OpenStackServers", err).Err()
}

func (s *subject) readNamesakes(ctx context.Context, _ plan.ReadNamesakes) (err error) {
	s.facts.Namesakes, err = s.claimantsOf(ctx, s.Key.Name)
	return err
}
