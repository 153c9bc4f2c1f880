// Package access connects an object to the project and region where it lives.
package access

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Home is where an object's resources are. The zero value means unknown.
type Home struct{ Project, Region string }

// HomeOf returns the home that an object records.
func HomeOf(object client.Object) Home {
	annotations := object.GetAnnotations()
	return Home{annotations[api.ProjectAnnotation], annotations[api.RegionAnnotation]}
}

// At returns where a connection leads.
func At(connection *cloud.Connection) Home { return Home{connection.ProjectID, connection.Region} }

// Request asks for a connection.
type Request struct {
	Key client.ObjectKey
	// Identities are tried in order. If none works, the first one's cause is reported.
	Identities []infrav1.OpenStackIdentityReference
	Home       Home
	// Urgent is set for work that someone waits for, as opposed to a resync.
	Urgent bool
}

// ForMachine asks with the machine's present identity, and then with its server's. cluster and server may be nil.
func ForMachine(machine *infrav1.OpenStackMachine, cluster *infrav1.OpenStackCluster, server *infrav1alpha1.OpenStackServer) Request {
	request := Request{Key: client.ObjectKeyFromObject(machine)}
	if machine.Spec.IdentityRef != nil {
		request.Identities = append(request.Identities, *machine.Spec.IdentityRef)
	} else if cluster != nil {
		request.Identities = append(request.Identities, cluster.Spec.IdentityRef)
	}
	if server != nil {
		request.Home, request.Identities = HomeOf(server), append(request.Identities, server.Spec.IdentityRef)
	}
	return request
}

// Connector serves one controller.
type Connector struct {
	Identities *cloud.Identities
	Pool       *cloud.Pool
	Lanes      *pace.Lanes
	Dependents kube.Dependents
}

// Grant is the answer to a Request: a connection, a cause, or Parked.
type Grant struct {
	Connection *cloud.Connection
	Cause      *cause.Cause
	// Parked means that the project's lane is full. The object is woken when it is not. Cause is set if a slow cloud fills it.
	Parked bool
	lane   pace.Lane
	leave  func()
}

// Release frees the place in the lane.
func (g Grant) Release() {
	if g.leave != nil {
		g.leave()
	}
}

// Connect returns a Grant that the caller must release.
func (c *Connector) Connect(ctx context.Context, request Request) (grant Grant) {
	reading := func(source cloud.Source) { c.Dependents.Add(request.Key, source) }
	for _, ref := range slices.Compact(request.Identities) {
		creds, why := c.Identities.Credentials(ctx, request.Key.Namespace, ref, reading)
		if why != nil {
			grant.Cause = cmp.Or(grant.Cause, why)
			continue
		}
		if !c.enter(&grant, creds, request) {
			return grant
		}
		connection, err := c.Pool.Connect(ctx, creds.OrRegion(request.Home.Region))
		// Only the first login shows the project, and so the lane.
		if !c.enter(&grant, creds, request) {
			return grant
		}
		if home := request.Home; err == nil && home != (Home{}) && home != At(connection) {
			err = cloud.WrongPlace(connection.ProjectID, connection.Region, home.Project, home.Region)
		}
		if err == nil {
			grant.Connection, grant.Cause = connection, nil
			return grant
		}
		grant.Cause = cmp.Or(grant.Cause, cause.Of(err))
	}
	return grant
}

// enter moves the grant to the credentials' lane, and reports false if it is parked instead.
func (c *Connector) enter(grant *Grant, creds *cloud.Credentials, request Request) bool {
	lane := pace.Lane{Cloud: creds.Site(), Tenant: c.Pool.Tenant(creds)}
	if lane == grant.lane {
		return true
	}
	grant.Release()
	if grant.lane, grant.leave = lane, c.Lanes.Enter(lane, request.Key, request.Urgent); grant.leave == nil {
		*grant = Grant{Parked: true, Cause: c.Lanes.Slow(lane)}
	}
	return !grant.Parked
}

// WhenSlow returns a context for the key's reconcile. Its slow requests are told to report, and to the objects parked behind it.
func (c *Connector) WhenSlow(ctx context.Context, key client.ObjectKey, report func(context.Context, *cause.Cause)) context.Context {
	return cloud.WhenSlow(ctx, func(why *cause.Cause) {
		c.Lanes.MarkSlow(key, why)
		report(ctx, why)
	})
}

// Watch has a controller wake the objects whose credentials change.
func (c *Connector) Watch(controller *builder.Builder) *builder.Builder {
	changed := kube.On(kube.NewVersion)
	return controller.
		WatchesMetadata(&corev1.Secret{}, c.Dependents.Handler(cloud.SecretKind), changed).
		Watches(&infrav1alpha1.OpenStackClusterIdentity{}, c.Dependents.Handler(cloud.IdentityKind), changed).
		Watches(&corev1.Namespace{}, c.Dependents.Handler(cloud.NamespaceKind), changed)
}
