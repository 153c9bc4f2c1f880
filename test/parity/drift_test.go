package parity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
)

// judgeDrift is rule 5. It runs the manager's checks itself, since a case ends before the manager has read its lists.
func (r *run) judgeDrift() {
	detached := 0
	for _, c := range r.Changes {
		if c.Action == detachVolume || c.Action == moveVolume {
			detached++
		}
	}
	found := r.findDrift()
	if len(found) != detached || slices.ContainsFunc(found, func(f drift.Finding) bool { return f.Reason != api.VolumeDriftedReason }) {
		r.t.Errorf("rule 5: with %d volumes detached, InSync would say %q", detached, found)
	}
}

func (r *run) findDrift() []drift.Finding {
	object, secret := &infrav1alpha1.OpenStackServer{}, &corev1.Secret{}
	r.must(r.bed.Client.Get(r.ctx(), r.key(r.Name), object))
	r.must(r.bed.Client.Get(r.ctx(), r.key(object.Spec.IdentityRef.Name), secret))
	credentials, why := cloud.ParseCredentials(secret, object.Spec.IdentityRef, nil)
	if why != nil {
		r.must(why)
	}
	connection, err := cloud.NewPool(cloud.DefaultOptions()).Connect(r.ctx(), credentials)
	r.must(err)
	server, err := connection.Server(r.ctx(), *object.Status.InstanceID)
	r.must(err)

	var portIDs []string
	for _, port := range object.Status.Resources.Ports {
		portIDs = append(portIDs, port.ID)
	}
	found := drift.Server{Object: object, Actual: server}.Compare(drift.History{})
	for list, check := range drift.OfMachine(object, server.ID, portIDs, nil).Checks() {
		inventory, err := drift.Read(r.ctx(), connection, list)
		r.must(err)
		found = append(found, check(inventory)...)
	}
	return found
}
