package preflight

import (
	"context"
	"encoding/json"
	"fmt"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/resolve"
)

// Prober runs the look-ups and quotas of a check for one server or cluster that is stuck. It serves one goroutine.
type Prober struct {
	management client.Reader
	projects   map[*cloud.Connection]*project
	// known is by a server's spec, which the machines of a group share.
	known map[string]*cause.Cause
}

// NewProber reads the objects that specs name from a management cluster.
func NewProber(management client.Reader) *Prober {
	return &Prober{management: management, projects: map[*cloud.Connection]*project{}, known: map[string]*cause.Cause{}}
}

// Made tells what a server has already, and so needs no quota for.
type Made struct{ Ports, Volumes bool }

func (p *Prober) begin(ctx context.Context, connection *cloud.Connection, subject string) (*checker, *project) {
	if p.projects[connection] == nil {
		p.projects[connection] = newProject(ctx, connection, map[resource]*need{})
	}
	c := newChecker(&manifest.Set{}, Options{Management: func() (client.Reader, error) { return p.management, nil }})
	c.whoNeeds = subject
	return c, p.projects[connection]
}

// Server returns the first problem that a controller would meet, else a wait, else what could not be checked, else nil.
func (p *Prober) Server(ctx context.Context, connection *cloud.Connection, namespace string, spec *infrav1alpha1.OpenStackServerSpec, made Made) *cause.Cause {
	shared := *spec
	shared.UserDataRef = nil
	encoded, _ := json.Marshal(shared) // An API type always encodes.
	key := fmt.Sprintf("%p %s %v %s", connection, namespace, made, encoded)
	if _, asked := p.known[key]; !asked {
		p.known[key] = p.probeServer(ctx, connection, namespace, spec, made)
	}
	// A controller reads the bootstrap data after its look-ups, and before it meets a quota.
	known := p.known[key]
	if known != nil && known.Reason != api.QuotaExceededReason || spec.UserDataRef == nil {
		return known
	}
	c, _ := p.begin(ctx, connection, "")
	g := group{namespace: namespace}
	g.Bootstrap.DataSecretName = spec.UserDataRef.Name
	c.checkBootstrap(ctx, g)
	return cause.FirstProblem(c.firstCause(), known)
}

func (p *Prober) probeServer(ctx context.Context, connection *cloud.Connection, namespace string, spec *infrav1alpha1.OpenStackServerSpec, made Made) *cause.Cause {
	if why := cause.FirstProblem(resolve.Validate(spec)...); why != nil {
		return why
	}
	c, project := p.begin(ctx, connection, "the machine needs")
	s := c.newServerCheck(group{namespace: namespace, replicas: 1}, project, spec, &infrav1.OpenStackCluster{})
	s.measure(ctx)
	s.checkNovaInputs()
	for r, amount := range s.footprint {
		if isMade := r.service == cause.Neutron && made.Ports || r.service == cause.Cinder && made.Volumes; !isMade {
			project.need(r.service, r.name, amount, Place{})
		}
	}
	c.checkQuotas(ctx, project)
	return c.firstCause()
}

// Cluster is Server for an OpenStackCluster, without its bastion.
func (p *Prober) Cluster(ctx context.Context, connection *cloud.Connection, stored *infrav1.OpenStackCluster) *cause.Cause {
	c, project := p.begin(ctx, connection, "the cluster needs")
	cluster := stored.DeepCopy()
	assumeNetwork(cluster)
	c.checkInfrastructure(ctx, project, cluster, c.objects.sourceOf(cluster))
	c.checkQuotas(ctx, project)
	return c.firstCause()
}
