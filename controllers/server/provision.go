package server

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// attempt is one try at making the server. Each step leaves here what later ones need.
type attempt struct {
	*pass
	userData []byte
	// ports has one element for each port in the spec, nil where none exists yet.
	ports      []*cloud.Port
	sparePorts []cloud.Port
	volumes    map[string]cloud.Volume
}

// provision returns nil once a server's ID is known.
func (p *pass) provision(ctx context.Context) *cause.Cause {
	p.keepStockSafe()
	a := &attempt{pass: p}
	for _, step := range []func(context.Context) *cause.Cause{
		a.adoptServer,
		a.awaitLostCreate,
		a.awaitCluster,
		a.resolveSpec,
		a.readUserData,
		a.surveyPorts,
		a.claimOwnership,
		a.retireOfferedPorts,
		a.claimAddress,
		a.ensurePorts,
		a.ensureVolumes,
		a.createServer,
	} {
		if why := step(ctx); why != nil || p.instanceID() != "" {
			return why
		}
	}
	return nil
}

// adoptServer finds a server whose ID was never recorded, or was lost with status.
func (a *attempt) adoptServer(ctx context.Context) *cause.Cause {
	// Neither Candor nor stock writes to the cloud before the finalizer is stored.
	if !a.hasFinalizer() {
		a.memory.noServer = true
	}
	if a.memory.noServer {
		return nil
	}
	ours, unproven, why := a.findServers(ctx)
	switch {
	case why != nil:
		return why
	case len(ours) > 0 && a.memory.createsDoomed:
		for _, twin := range ours {
			why = cause.Worst(why, a.removeTwin(ctx, twin))
		}
		return why
	case len(ours) > 0:
		healthy := slices.IndexFunc(ours, func(s cloud.Server) bool { return s.Status != cloud.StateError })
		a.memory.instanceID = ours[max(healthy, 0)].ID
		if len(ours) > 1 {
			a.doubt()
		}
	case unproven != nil:
		return nameConflict("server", unproven.Name, unproven.ID, "is in state "+cause.Clean(unproven.Status)+" without ports, so nothing tells whose it is")
	default:
		a.memory.noServer = !a.inDoubt()
	}
	return nil
}

// awaitLostCreate gives a create whose answer was lost time to land.
func (a *attempt) awaitLostCreate(context.Context) *cause.Cause {
	if left := time.Until(a.memory.createAfter); left > 0 {
		a.Recheck(left)
		return a.memory.lostCreate
	}
	return nil
}

// awaitCluster holds back a server that is restored ahead of its Cluster, which may turn out to be paused.
func (a *attempt) awaitCluster(context.Context) *cause.Cause {
	if a.cluster == nil && a.clusterName() != "" {
		return cause.New(api.WaitingForClusterInfrastructureReason, "Cluster %q does not exist", a.clusterName())
	}
	return nil
}

// resolveSpec runs at every attempt, so that an image or group that is made again is picked up.
func (a *attempt) resolveSpec(ctx context.Context) *cause.Cause {
	resolver := resolve.Resolver{Cloud: a.cloud, ImageRef: func(ctx context.Context, name string) (string, *cause.Cause) {
		return a.images.id(ctx, a.key, name)
	}}
	resolved, problems := resolver.Server(ctx, a.key.Name, a.clusterName(), &a.server.Spec)
	if len(problems) == 0 {
		a.server.Status.Resolved = resolved
	}
	return cause.Worst(problems...)
}

func (a *attempt) readUserData(ctx context.Context) (why *cause.Cause) {
	ref := a.server.Spec.UserDataRef
	if ref == nil {
		return nil
	}
	key := client.ObjectKey{Namespace: a.key.Namespace, Name: ref.Name}
	a.Connector.Dependents.Add(a.key, cloud.Source{Kind: cloud.SecretKind, ObjectKey: key})
	secret := &corev1.Secret{}
	switch err := a.Store.Live.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return cause.New(api.BootstrapDataNotFoundReason, "The bootstrap Secret %q does not exist", ref.Name)
	case err != nil:
		return cause.OfKubernetes("read the bootstrap Secret", err)
	}
	a.userData, why = resolve.UserData(secret)
	return why
}

func (a *attempt) claimOwnership(ctx context.Context) *cause.Cause { return a.takeOwnership(ctx, nil) }

func (a *attempt) createServer(ctx context.Context) *cause.Cause {
	asked := a.cloud.Now(cause.Nova)
	id, err := a.cloud.CreateServer(ctx, resolve.Instance(a.server, a.token(), a.userData, a.volumes))
	if err != nil {
		why := a.createFailed(ctx, err, resolve.Inputs(&a.server.Spec))
		switch {
		case cause.MayStillLand(err):
			a.memory.noServer, a.memory.portsOffered, a.memory.createsDoomed = false, true, false
			a.memory.lostCreate, a.memory.createAfter = why, time.Now().Add(a.options.RetryMaxDelay)
		case cause.HasStatus(err, 409):
			// The port is in use, perhaps by a server of ours.
			a.memory.noServer = false
		}
		return why
	}
	a.memory.instanceID = id
	a.fleet.Created(a.target(), a.key.Name, asked)
	record.Eventf(a.server, "SuccessfulCreateServer", "Created server %s with id %s", a.key.Name, id)
	return nil
}
