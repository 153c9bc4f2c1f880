package preflight

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/resolve"
)

const onDelete = "OnDelete"

type strategy struct {
	Type          string `json:"type"`
	RollingUpdate struct {
		MaxSurge *intstr.IntOrString `json:"maxSurge"`
	} `json:"rollingUpdate"`
}

// surge is how many machines a rollout adds before it removes one.
func (s strategy) surge(replicas int) int {
	if s.Type == onDelete {
		return 0
	}
	surge, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(s.RollingUpdate.MaxSurge, intstr.FromInt(1)), replicas, true)
	if err != nil {
		return 1 // Cluster API's webhook refuses the value.
	}
	return surge
}

// runningCluster is nil unless the group's cluster has been read.
func (s *serverCheck) runningCluster() *running {
	return s.runningClusters[client.ObjectKey{Namespace: s.namespace, Name: s.ClusterName}]
}

func (s *serverCheck) ownerRef() reference { return reference{Kind: s.owner.kind, Name: s.owner.name} }

// knownServers has the name of each Machine's server, built or not, if the group's cluster has been read.
func (s *serverCheck) knownServers() []string {
	if r := s.runningCluster(); r != nil {
		return r.servers[s.ownerRef()]
	}
	return nil
}

// census counts the group's servers, so that a running cluster asks no quota for them.
func (s *serverCheck) census() {
	if s.names == nil {
		return
	}
	servers, why := s.project.serverNames()
	s.add(why)
	if known := s.knownServers(); len(known) > 0 {
		s.existing = countAmong(servers, known)
		return
	}
	prefix, _ := s.names.LiteralPrefix()
	first, _ := slices.BinarySearch(servers, prefix)
	for _, name := range servers[first:] {
		if !strings.HasPrefix(name, prefix) {
			break
		}
		if s.names.MatchString(name) {
			s.existing++
		}
	}
}

func countAmong(sorted, names []string) (count int) {
	for _, name := range names {
		if _, found := slices.BinarySearch(sorted, name); found {
			count++
		}
	}
	return count
}

// claim asks for the servers that are missing and, while machines are to be replaced, for the peak of that rollout.
func (s *serverCheck) claim(ctx context.Context) {
	previous, changes := s.predecessor(ctx)
	if previous != nil {
		if s.replicasUnset {
			s.replicas = previous.replicas // An autoscaler has the say.
		}
		s.noteLostMachines(previous, changes)
	}
	outdated, oldSpec := s.rolloutUnderWay()
	if len(changes) > 0 {
		outdated, oldSpec = s.existing, previous.InfrastructureRef
	}
	missing := max(s.replicas-(s.existing-outdated), 0)
	surge, old := min(s.strategy.surge(s.replicas), outdated, missing), map[resource]int{}
	if outdated > 0 {
		old = s.footprintOf(ctx, oldSpec)
		s.Surge += surge
	}
	s.claimOwnGroup(ctx, missing, s.replicas+surge)
	for r, each := range s.footprint {
		// The peak is at the next step, or at the last if the new machines are larger.
		next, last := (s.replicas+surge-s.existing)*each, missing*each-(outdated-surge)*old[r]
		s.project.need(r.service, r.name, max(next, last), s.owner.at("replicas"))
	}
}

// rolloutUnderWay counts the servers that Cluster API is replacing already, and names the OpenStackMachine of one.
func (s *serverCheck) rolloutUnderWay() (int, reference) {
	r := s.runningCluster()
	if r == nil || len(r.outdated[s.ownerRef()]) == 0 {
		return 0, reference{}
	}
	servers, _ := s.project.serverNames() // The census has reported a failure.
	outdated := r.outdated[s.ownerRef()]
	return countAmong(servers, outdated), reference{Kind: machineKind, Name: outdated[0]}
}

// predecessor returns the group as it runs now, or nil, and the changes for which Cluster API would replace its machines.
func (s *serverCheck) predecessor(ctx context.Context) (previous *group, changes []string) {
	if s.existing == 0 && len(s.knownServers()) == 0 || !s.rolls {
		return nil, nil
	}
	object, err := s.objects.stored(ctx, s.owner.file)
	if apierrors.IsNotFound(err) && !s.ofClass {
		return nil, nil
	}
	var was group
	if err == nil {
		was, _, err = groupOf(object)
	}
	if err != nil {
		s.skip("Whether the manifests replace the running machines, which takes room for more. Only their management cluster can tell.")
		return nil, nil
	}
	note := func(what string, same bool) {
		if !same {
			changes = append(changes, what)
		}
	}
	// Cluster API renames a template of the class whenever it changes.
	note("machine template", s.InfrastructureRef == was.InfrastructureRef && (!s.ofClass || s.unchanged(ctx, s.InfrastructureRef)))
	note("bootstrap template", s.Bootstrap == was.Bootstrap && (!s.ofClass || s.unchanged(ctx, s.Bootstrap.ConfigRef)))
	note("kubeadm config", equality.Semantic.DeepDerivative(s.config, was.config))
	note("failure domain", s.FailureDomain == was.FailureDomain)
	note("version", s.Version == was.Version)
	return &was, changes
}

// unchanged passes over fields that only the stored template has, since most are defaults.
func (s *serverCheck) unchanged(ctx context.Context, template reference) bool {
	file := s.objects.files.Get(template.Kind, s.namespace, template.Name)
	if file == nil {
		return true
	}
	var now, before unstructured.Unstructured
	stored, err := s.objects.stored(ctx, file)
	return err == nil && file.Decode(&now) == nil && stored.Decode(&before) == nil && equality.Semantic.DeepDerivative(now.Object["spec"], before.Object["spec"])
}

// footprintOf measures a running machine. What it cannot measure counts as much as a new one.
func (s *serverCheck) footprintOf(ctx context.Context, specOwner reference) map[resource]int {
	// The problems of what is being replaced are not reported, and the manifests may have another template of its name.
	quiet := newChecker(&manifest.Set{}, Options{Management: s.objects.cluster})
	previous := group{namespace: s.namespace, controlPlane: s.controlPlane, machineSpec: machineSpec{InfrastructureRef: specOwner}}
	machine, why := quiet.specOf(ctx, &previous)
	if why != nil {
		return s.footprint
	}
	spec, why := resolve.ServerSpec(machine, s.infra, resolve.Placement{ControlPlane: s.controlPlane})
	if why != nil {
		return s.footprint
	}
	old := quiet.newServerCheck(previous, s.project, spec, s.infra)
	old.measure(ctx)
	for r, each := range s.footprint {
		if r.service == cause.Nova && old.footprint[r] == 0 {
			old.footprint[r] = each
		}
	}
	return old.footprint
}
