package reconcile

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Request asks for a connection.
type Request struct {
	// Identities are tried in order. If none works, the first one's cause is reported.
	Identities []infrav1.OpenStackIdentityReference
	// Location, if known, is where they must lead.
	Location cloud.Location
	// Urgent is set for work that someone waits for, as opposed to a resync.
	Urgent bool
}

// ForMachine asks with the machine's present identity, and then with its server's. cluster and server may be nil.
func ForMachine(machine *infrav1.OpenStackMachine, cluster *infrav1.OpenStackCluster, server *infrav1alpha1.OpenStackServer) Request {
	var request Request
	if machine.Spec.IdentityRef != nil {
		request.Identities = append(request.Identities, *machine.Spec.IdentityRef)
	} else if cluster != nil {
		request.Identities = append(request.Identities, cluster.Spec.IdentityRef)
	}
	if server != nil {
		request.Location = cloud.LocationIn(server.Annotations)
		request.Identities = append(request.Identities, server.Spec.IdentityRef)
	}
	return request
}

// Connector connects one controller's objects to their projects.
type Connector struct {
	identities *cloud.Identities
	pool       *cloud.Pool
	Lanes      *pace.Lanes
	Dependents kube.Dependents
}

// Admission is the answer to a Request: a connection, a cause, or Parked.
type Admission struct {
	Connection *cloud.Connection
	Cause      *cause.Cause
	// Parked means that the project's lane is full. The object is woken when it is not. Cause is set if a slow cloud fills it.
	Parked bool
	lane   pace.Lane
	leave  func()
}

// Release frees the place in the lane.
func (a Admission) Release() {
	if a.leave != nil {
		a.leave()
	}
}

// Connect returns an Admission that the caller must release.
func (c *Connector) Connect(ctx context.Context, key client.ObjectKey, request Request) (admission Admission) {
	reading := func(source cloud.Source) { c.Dependents.Add(key, source) }
	for _, ref := range slices.Compact(request.Identities) {
		creds, why := c.identities.Credentials(ctx, key.Namespace, ref, reading)
		if why != nil {
			admission.Cause = cmp.Or(admission.Cause, why)
			continue
		}
		if !c.enter(&admission, creds, key, request.Urgent) {
			return admission
		}
		connection, err := c.pool.Connect(ctx, creds.OrRegion(request.Location.Region))
		// Only the first login shows the project, and so the lane.
		if !c.enter(&admission, creds, key, request.Urgent) {
			return admission
		}
		if err == nil && request.Location.Known() && request.Location != connection.Location() {
			err = cloud.WrongLocation(connection.Location(), request.Location)
		}
		if err == nil {
			admission.Connection, admission.Cause = connection, nil
			return admission
		}
		admission.Cause = cmp.Or(admission.Cause, cause.Of(err))
	}
	return admission
}

// enter moves the admission to the credentials' lane, and reports false if it is parked instead.
func (c *Connector) enter(admission *Admission, creds *cloud.Credentials, key client.ObjectKey, urgent bool) bool {
	lane := pace.Lane{Cloud: creds.Site(), Tenant: c.pool.Tenant(creds)}
	if lane == admission.lane {
		return true
	}
	admission.Release()
	admission.lane, admission.leave = lane, c.Lanes.Enter(lane, key, urgent)
	if admission.leave == nil {
		*admission = Admission{Parked: true, Cause: c.Lanes.Slow(lane)}
	}
	return !admission.Parked
}

// WhenSlow returns a context for the key's reconcile. Its slow requests are told to report, and to the objects parked behind it.
func (c *Connector) WhenSlow(ctx context.Context, key client.ObjectKey, report func(context.Context, *cause.Cause)) context.Context {
	return cloud.WhenSlow(ctx, func(why *cause.Cause) {
		c.Lanes.MarkSlow(key, why)
		report(ctx, why)
	})
}

// watch has a controller wake the objects whose credentials change.
func (c *Connector) watch(controller *builder.Builder) *builder.Builder {
	changed := kube.On(kube.NewVersion)
	return controller.
		WatchesMetadata(&corev1.Secret{}, c.Dependents.Handler(cloud.SecretKind), changed).
		Watches(&infrav1alpha1.OpenStackClusterIdentity{}, c.Dependents.Handler(cloud.IdentityKind), changed).
		Watches(&corev1.Namespace{}, c.Dependents.Handler(cloud.NamespaceKind), changed)
}
