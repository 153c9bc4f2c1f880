// Package preflight tests a cluster's manifests against the cloud before they are
// applied. It only reads, and it resolves a spec with the controllers' own code.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/resolve"
)

// ErrNothingToCheck means that the manifests ask nothing of OpenStack.
var ErrNothingToCheck = errors.New("the manifests hold no OpenStackCluster and no OpenStack machines")

// Options says where a check gets what the manifests lack.
type Options struct {
	// Pool reaches the cloud. Its look-ups should last for the whole check.
	Pool *cloud.Pool
	// Management connects to the management cluster. It is called at most once: for an object that the manifests lack,
	// or to compare them with a cluster that may be running.
	Management func() (client.Reader, error)
	// Cluster, if set, names a running Cluster in the files' namespace. The files are then a change to it.
	Cluster string
	// Credentials, if set, stands in for every identityRef.
	Credentials func(infrav1.OpenStackIdentityReference) (*cloud.Credentials, *cause.Cause)
}

type checker struct {
	findings
	options    Options
	objects    objects
	identities *cloud.Identities
	projects   []*project

	clusters        map[client.ObjectKey]*infrav1.OpenStackCluster
	runningClusters map[client.ObjectKey]*running
	// clusterOf names the Cluster of a control plane or an OpenStackCluster.
	clusterOf map[*manifest.Object]string
	// infraClusters names each namespace's OpenStackClusters.
	infraClusters map[string][]string
	// plannedSpaces has the addresses of the networks that are yet to be made.
	plannedSpaces map[string]space
	// hasClasses means that a template which nothing uses may be a ClusterClass's, and mean nothing unpatched.
	hasClasses bool
}

// newChecker works on a copy of the Set, since it adds objects.
func newChecker(given *manifest.Set, options Options) *checker {
	files := &manifest.Set{Namespace: given.Namespace}
	for _, object := range given.Objects {
		files.Put(object)
	}
	c := &checker{
		findings: findings{Report: Report{Findings: []Finding{}, NotChecked: slices.Clone(neverChecked)}},
		options:  options, objects: objects{files: files, cluster: sync.OnceValues(options.Management)},
		clusters: map[client.ObjectKey]*infrav1.OpenStackCluster{}, runningClusters: map[client.ObjectKey]*running{},
		clusterOf: map[*manifest.Object]string{}, infraClusters: map[string][]string{}, plannedSpaces: map[string]space{},
		hasClasses: slices.ContainsFunc(files.Objects, func(object *manifest.Object) bool { return object.Kind == classKind }),
	}
	c.identities = cloud.NewIdentities(c.objects, c.objects, nil)
	return c
}

// Check lists every problem that it can find. It fails only on manifests that it cannot understand.
func Check(ctx context.Context, files *manifest.Set, options Options) (Report, error) {
	c := newChecker(files, options)
	if options.Cluster != "" {
		if err := c.addRunning(ctx, client.ObjectKey{Namespace: files.Namespace, Name: options.Cluster}); err != nil {
			return Report{}, err
		}
	}
	if err := c.applyClasses(ctx); err != nil {
		return Report{}, err
	}
	schemaErr := c.checkSchemas()
	groups, err := c.groups()
	if err := cmp.Or(schemaErr, err); err != nil {
		return Report{}, err
	}

	for _, object := range c.objects.files.Objects {
		switch object.Kind {
		case infraClusterKind:
			c.cluster(ctx, object.Namespace, object.Name, sourceOf(object))
		case serverKind:
			c.checkLoneServer(ctx, object)
		}
	}
	for _, g := range groups {
		c.checkGroup(ctx, g)
	}
	for _, p := range c.projects {
		c.checkQuotas(ctx, p)
	}
	if len(c.projects)+len(c.Findings) == 0 {
		return Report{}, ErrNothingToCheck
	}
	slices.SortStableFunc(c.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity))
	})
	return c.Report, ctx.Err()
}

func (c *checker) checkGroup(ctx context.Context, g group) {
	g.ClusterName = cmp.Or(g.ClusterName, c.options.Cluster)
	c.Machines += g.replicas
	c.checkBootstrap(ctx, g)
	machine, why := c.specOf(ctx, &g)
	if why != nil {
		c.add(why, g.owner.at("infrastructureRef"))
		return
	}
	name, why := c.infraClusterOf(ctx, g)
	if why != nil {
		c.add(why, g.owner.at("clusterName"))
		return
	}
	if cluster := c.cluster(ctx, g.namespace, name, g.owner); cluster != nil {
		c.checkMachine(ctx, g, machine, cluster)
	}
}

func (c *checker) checkMachine(ctx context.Context, g group, machine *infrav1.OpenStackMachineSpec, cluster *infrav1.OpenStackCluster) {
	placement := resolve.Placement{FailureDomain: g.FailureDomain, ControlPlane: g.controlPlane}
	spec, why := resolve.ServerSpec(machine, cluster, placement)
	if why != nil {
		// Only an externally managed cluster gets here, and its manager may yet fill in the status.
		c.addAs(Note, why, g.template.at(""))
		cluster = cluster.DeepCopy()
		cluster.Status.Network = unmadeStatus(cluster)
		if spec, why = resolve.ServerSpec(machine, cluster, placement); why != nil {
			return
		}
	}
	identity := c.objects.sourceOf(cluster)
	if machine.IdentityRef != nil {
		identity = g.template
	}
	c.checkServer(ctx, g, spec, cluster, identity)
}

// checkLoneServer skips an OpenStackServer that stands for a machine or a bastion.
func (c *checker) checkLoneServer(ctx context.Context, object *manifest.Object) {
	server := &infrav1alpha1.OpenStackServer{}
	if why := c.objects.find(ctx, object.Namespace, object.Name, server, ObjectNotFoundReason); why != nil || len(server.OwnerReferences) > 0 {
		c.add(why)
		return
	}
	g := group{owner: sourceOf(object), template: sourceOf(object), namespace: object.Namespace, replicas: 1, names: serverNames(object.Name, "")}
	if server.Spec.UserDataRef != nil {
		g.Bootstrap.DataSecretName = server.Spec.UserDataRef.Name
	}
	c.Machines++
	c.checkBootstrap(ctx, g)
	c.checkServer(ctx, g, &server.Spec, &infrav1.OpenStackCluster{}, g.template)
}

// connect logs in. If it cannot, it reports why and returns nil.
func (c *checker) connect(ctx context.Context, namespace string, ref infrav1.OpenStackIdentityReference, from source) *project {
	var (
		credentials *cloud.Credentials
		why         *cause.Cause
	)
	if c.options.Credentials != nil {
		credentials, why = c.options.Credentials(ref)
	} else {
		credentials, why = c.identities.Credentials(ctx, namespace, ref, nil)
	}
	if why != nil {
		c.add(why, from.at("identityRef"))
		return nil
	}
	connection, err := c.options.Pool.Connect(ctx, credentials)
	if err != nil {
		c.add(cause.Of(err), from.at("identityRef"))
		return nil
	}
	// Two users of one project have their own keypairs, and share its quota.
	needs := map[resource]*need{}
	for _, p := range c.projects {
		if p.Connection == connection {
			return p
		}
		if p.ProjectID == connection.ProjectID && p.Region == connection.Region {
			needs = p.needs
		}
	}
	c.projects = append(c.projects, newProject(ctx, connection, needs))
	return c.projects[len(c.projects)-1]
}
