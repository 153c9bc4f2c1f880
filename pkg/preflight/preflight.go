// Package preflight tests a cluster's manifests against the cloud before they are
// applied. It only reads, and it resolves a spec with the controllers' own code.
package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api/util/annotations"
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
	// Management connects to the management cluster. It is called at most once.
	Management func() (client.Reader, error)
	// Cluster, if set, names a running Cluster in the files' namespace. The files are then a change to it.
	Cluster string
	// All stands for every running Cluster on OpenStack, in any namespace.
	All bool
	// Progress, if set, is told of each step.
	Progress func(step string)
	// Credentials, if set, stands in for every identityRef.
	Credentials func(infrav1.OpenStackIdentityReference) (*cloud.Credentials, *cause.Cause)
}

type checker struct {
	findings
	options    Options
	objects    objects
	identities *cloud.Identities
	logins     map[login]loginResult
	projects   []*project
	projectOf  map[*cloud.Connection]*project
	needs      map[cloud.Location]map[resource]*need
	// whoNeeds begins the part of a message that tells what is needed.
	whoNeeds string
	// servedVersion is the API version of the running OpenStackClusters, if any was read.
	servedVersion string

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
		findings: newFindings(), whoNeeds: "the manifests need",
		logins: map[login]loginResult{}, projectOf: map[*cloud.Connection]*project{}, needs: map[cloud.Location]map[resource]*need{},
		options: options, objects: objects{files: files, cluster: sync.OnceValues(options.Management), derived: map[identity]*derivation{}},
		clusters: map[client.ObjectKey]*infrav1.OpenStackCluster{}, runningClusters: map[client.ObjectKey]*running{},
		clusterOf: map[*manifest.Object]string{}, infraClusters: map[string][]string{}, plannedSpaces: map[string]space{},
		hasClasses: slices.ContainsFunc(files.Objects, func(object *manifest.Object) bool { return object.Kind == classKind }),
	}
	c.identities = cloud.NewIdentities(c.objects, c.objects, nil)
	return c
}

// Check lists every problem that it can find. It fails only if there is nothing to check.
func Check(ctx context.Context, files *manifest.Set, options Options) (Report, error) {
	c := newChecker(files, options)
	if err := c.addRunning(ctx); err != nil {
		return Report{}, err
	}
	c.applyClasses(ctx)
	c.checkSchemas()
	c.checkEdits(ctx)
	groups := c.groups()

	for _, object := range c.objects.files.Objects {
		switch object.Kind {
		case infraClusterKind:
			c.cluster(ctx, object.Namespace, object.Name, sourceOf(object))
		case serverKind:
			c.checkLoneServer(ctx, object)
		}
	}
	for i, g := range groups {
		c.progress("Checking node groups", i, len(groups))
		c.checkGroup(ctx, g)
	}
	for _, p := range c.projects {
		c.noteHardGroups(p)
		c.checkQuotas(ctx, p)
	}
	if len(c.projects)+len(c.Findings) == 0 {
		return Report{}, ErrNothingToCheck
	}
	c.sort()
	return c.Report, ctx.Err()
}

func (c *checker) progress(step string, done, all int) {
	if c.options.Progress != nil {
		c.options.Progress(fmt.Sprintf("%s: %d of %d", step, done+1, all))
	}
}

func (c *checker) checkGroup(ctx context.Context, g group) {
	g.ClusterName = cmp.Or(g.ClusterName, c.options.Cluster)
	c.Machines += g.replicas
	c.checkBootstrap(ctx, g)
	machine, why := c.specOf(ctx, &g)
	if why != nil {
		c.addWithMend(why, c.objects.namesakes(g.InfrastructureRef.Kind, g.namespace), g.owner.at("infrastructureRef"))
		return
	}
	values{&c.findings, g.template}.machine(machine)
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
	g.namesGroups = len(machine.SecurityGroups) > 0
	placement := resolve.Placement{FailureDomain: g.FailureDomain, ControlPlane: g.controlPlane}
	spec, why := resolve.ServerSpec(machine, cluster, placement)
	if why != nil {
		if annotations.IsExternallyManaged(cluster) {
			// Its manager may yet fill in the status.
			c.addAs(Note, why, g.template.at(""))
		} else {
			c.addWithMend(why, "Give the cluster managedSubnets, a network or subnets, or give each of the machine's ports a network.", g.template.field("ports"))
		}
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
	// Its fields are those of a machine, but for a few.
	var machine infrav1.OpenStackMachine
	c.addInvalid(object.Decode(&machine))
	values{&c.findings, g.template}.machine(&machine.Spec)
	c.Machines++
	c.checkBootstrap(ctx, g)
	c.checkServer(ctx, g, &server.Spec, &infrav1.OpenStackCluster{}, g.template)
}
