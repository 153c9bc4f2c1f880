package server

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	stockevents "sigs.k8s.io/cluster-api-provider-openstack/pkg/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// recordLifetime is how long a stored attempt covers further creates. On a quick cloud one write then serves a whole machine.
const recordLifetime = 15 * time.Second

// provision returns nil once a server's ID is known.
func (p *pass) provision(ctx context.Context) *cause.Cause {
	if why := p.checkHome(ctx); why != nil {
		return why
	}
	userData, blocked := p.prepare(ctx)
	if blocked != nil && len(p.creates.Unconfirmed) == 0 {
		return blocked
	}
	f := p.facts(nil)
	if why := cmp.Or(p.survey(ctx, f, false), f.portsUnknown, f.volumesUnknown); why != nil {
		return why
	}
	if slices.ContainsFunc(f.ports, f.ownsPort) {
		// Whatever the plan, a deletion must now look here.
		f.home = access.At(p.cloud)
	}
	plan := planCreate(f, blocked)
	if why := p.apply(ctx, plan); why != nil {
		return cause.FirstProblem(plan.cause, why)
	}
	if plan.build != nil {
		return cmp.Or(p.complete(ctx, plan.build, userData), plan.cause)
	}
	return plan.cause
}

// prepare resolves the spec at every try, so that an image or group that is made again is picked up.
func (p *pass) prepare(ctx context.Context) (userData []byte, why *cause.Cause) {
	if why := p.awaitCluster(); why != nil {
		return nil, why
	}
	resolver := resolve.Resolver{Cloud: p.cloud, StopAtOutage: true, ImageRef: func(ctx context.Context, name string) (string, *cause.Cause) {
		return p.images.id(ctx, p.key, name)
	}}
	resolved, problems := resolver.Server(ctx, p.key.Name, p.clusterName(), &p.server.Spec)
	if len(problems) > 0 {
		return nil, cause.FirstProblem(problems...)
	}
	p.server.Status.Resolved = resolved
	ref := p.server.Spec.UserDataRef
	if ref == nil {
		return nil, nil
	}
	key, secret := client.ObjectKey{Namespace: p.key.Namespace, Name: ref.Name}, &corev1.Secret{}
	p.Connector.Dependents.Add(p.key, cloud.Source{Kind: cloud.SecretKind, ObjectKey: key})
	switch err := p.Store.Live.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return nil, cause.New(api.BootstrapDataNotFoundReason, "The bootstrap Secret %q does not exist", ref.Name)
	case err != nil:
		return nil, cause.OfKubernetes("read the bootstrap Secret", err)
	}
	return resolve.UserData(secret)
}

// builder makes one attempt.
type builder struct {
	*pass
	*build
	// recorded is when the attempt was last stored, and unsent the targets that have yet to be asked for.
	recorded time.Time
	unsent   []string
}

// complete makes what the build lacks. A build without ports only takes them off status.
func (p *pass) complete(ctx context.Context, parts *build, userData []byte) *cause.Cause {
	b := &builder{pass: p, build: parts, unsent: slices.Clone(parts.targets)}
	defer b.recordPorts()
	if len(b.ports) == 0 {
		return nil
	}
	if why := p.claimAddress(ctx); why != nil {
		return why
	}
	if b.recorded = p.Clock.Now(); len(b.targets) > 0 {
		p.creates.Open(b.recorded, b.targets...)
		defer func() { p.creates.Settle(p.creates.Latest, b.unsent...) }()
	}
	for _, step := range []func(context.Context) *cause.Cause{p.takeOwnership, b.ensurePorts, b.createVolumes} {
		if why := step(ctx); why != nil {
			return why
		}
	}
	if !slices.Contains(b.targets, serverTarget) {
		return nil
	}
	return b.createServer(ctx, userData)
}

// send makes one of the attempt's creates, and notes its outcome in the record.
func (b *builder) send(ctx context.Context, target string, inputs cause.Inputs, create func(cloud.Stamp) error) *cause.Cause {
	if now := b.Clock.Now(); now.Sub(b.recorded) > recordLifetime {
		b.recorded = now
		b.creates.Add(b.creates.Latest, now, b.unsent...)
		if why := b.takeOwnership(ctx); why != nil {
			return why
		}
	}
	b.unsent = slices.DeleteFunc(b.unsent, func(other string) bool { return other == target })
	err := create(cloud.Stamp{Owner: b.token, Attempt: strconv.Itoa(b.creates.Latest), For: b.key.Namespace + "/" + b.clusterName() + "/" + b.key.Name})
	b.creates.Answered(target, b.Clock.Now(), err)
	return cause.Explain(err, inputs)
}

// recordPorts stops at the first gap, since stock needs the list aligned with the resolved ports.
func (b *builder) recordPorts() {
	resources := b.server.Status.Resources
	resources.Ports = nil
	for i := 0; i < len(b.ports) && b.ports[i] != nil; i++ {
		resources.Ports = append(resources.Ports, infrav1.PortStatus{ID: b.ports[i].ID})
	}
}

func (b *builder) ensurePorts(ctx context.Context) (why *cause.Cause) {
	for i, spec := range b.server.Status.Resolved.Ports {
		isNew := b.ports[i] == nil
		if isNew {
			why = b.send(ctx, portTarget(i), cause.Inputs{}, func(stamp cloud.Stamp) (err error) {
				b.ports[i], err = b.cloud.CreateStampedPort(ctx, spec, stamp)
				return err
			})
			if why != nil {
				return why
			}
			b.notePort("SuccessfulCreatePort", "Created port %s with id %s", spec.Name, b.ports[i].ID)
		}
		if why = b.tag(ctx, "ports", b.ports[i].ID, b.ports[i].Tags, spec.Tags); why == nil && ptr.Deref(spec.Trunk, false) {
			why = b.ensureTrunk(ctx, b.ports[i], isNew, spec.Tags)
		}
		if why != nil {
			return why
		}
	}
	return nil
}

func (b *builder) ensureTrunk(ctx context.Context, parent *cloud.Port, newParent bool, tags []string) *cause.Cause {
	var trunk *cloud.Trunk
	var err error
	if !newParent {
		if trunk, err = b.cloud.TrunkOf(ctx, parent.ID); err != nil {
			return cause.Of(err)
		}
	}
	if trunk == nil {
		// A port has one trunk at most, so this create needs no record.
		if trunk, err = b.cloud.CreateTrunk(ctx, parent); err != nil {
			return cause.Of(err)
		}
		b.notePort("SuccessfulCreateTrunk", "Created trunk %s with id %s", parent.Name, trunk.ID)
	}
	return b.tag(ctx, "trunks", trunk.ID, trunk.Tags, tags)
}

func (b *builder) tag(ctx context.Context, collection, id string, has, wanted []string) *cause.Cause {
	if wanted = slices.Sorted(slices.Values(wanted)); len(wanted) == 0 || slices.Equal(wanted, slices.Sorted(slices.Values(has))) {
		return nil
	}
	return cause.Of(b.cloud.SetTags(ctx, collection, id, wanted))
}

func (b *builder) createVolumes(ctx context.Context) *cause.Cause {
	var pending []cloud.Volume
	for _, wanted := range resolve.Volumes(b.key.Name, &b.server.Spec) {
		if _, exists := b.volumes[wanted.Device]; !exists {
			why := b.send(ctx, volumeTarget(wanted.Device), wanted.Inputs(&b.server.Spec), func(stamp cloud.Stamp) error {
				request := wanted.Request(b.server.Status.Resolved.ImageID, stamp.Owner)
				stamp.AddTo(request.Metadata)
				volume, err := b.cloud.CreateVolume(ctx, request)
				if err == nil {
					b.volumes[wanted.Device], b.creates.Volumes[wanted.Device] = *volume, volume.ID
					stockevents.Eventf(b.server, "SuccessfulCreateVolume", "Created volume; id=%s", volume.ID)
				}
				return err
			})
			if why != nil {
				return why
			}
			b.goOn = b.goOn || b.volumes[wanted.Device].Status == volumeAvailable
		}
		if volume := b.volumes[wanted.Device]; volume.Status != volumeAvailable {
			pending = append(pending, volume)
		}
	}
	if len(pending) > 0 {
		b.fleet.AwaitVolumes(b.key, b.cloud, pending)
	}
	return nil
}

func (b *builder) createServer(ctx context.Context, userData []byte) *cause.Cause {
	b.recordPorts()
	return b.send(ctx, serverTarget, resolve.Inputs(&b.server.Spec), func(stamp cloud.Stamp) (err error) {
		request, asked := resolve.Instance(b.server, stamp.Owner, userData, b.volumes), b.cloud.Now(cause.Nova)
		stamp.AddTo(request.Metadata)
		for i, device := range request.BlockDevice {
			request.BlockDevice[i].DeleteOnTermination = !slices.Contains(b.kept, device.UUID)
		}
		if b.id, err = b.cloud.CreateServer(ctx, request); err == nil {
			b.server.Status.InstanceID = ptr.To(b.id)
			b.fleet.Created(b.target(), b.key.Name, asked)
			stockevents.Eventf(b.server, "SuccessfulCreateServer", "Created server %s with id %s", b.key.Name, b.id)
		}
		return err
	})
}
