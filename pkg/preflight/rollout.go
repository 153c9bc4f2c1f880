package preflight

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/resolve"
)

type strategy struct {
	Type          string `json:"type"`
	RollingUpdate struct {
		MaxSurge *intstr.IntOrString `json:"maxSurge"`
	} `json:"rollingUpdate"`
}

// surge is how many machines a rollout adds before it removes one.
func (s strategy) surge(replicas int) int {
	if s.Type == "OnDelete" {
		return 0
	}
	surge, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(s.RollingUpdate.MaxSurge, intstr.FromInt(1)), replicas, true)
	if err != nil {
		return 1 // Cluster API's webhook refuses the value.
	}
	return surge
}

// census counts the group's servers, so that a running cluster asks no quota for them.
func (s *serverCheck) census(ctx context.Context) {
	if s.replicas == 0 {
		return
	}
	named := s.names.MatchString
	prefix, _ := s.names.LiteralPrefix()
	if r := s.runningClusters[client.ObjectKey{Namespace: s.namespace, Name: s.ClusterName}]; r != nil {
		if names := r.servers[reference{Kind: s.owner.kind, Name: s.owner.name}]; len(names) > 0 {
			named, prefix = func(name string) bool { return slices.Contains(names, name) }, commonPrefix(names)
		}
	}
	s.add(cause.Of(s.project.EachServerPage(ctx, cloud.ServerFilter{NamePrefix: prefix}, func(page []cloud.Server) bool {
		for _, server := range page {
			if named(server.Name) && !server.Deleted() {
				s.existing++
			}
		}
		return true
	})))
}

func commonPrefix(names []string) string {
	first, last, length := slices.Min(names), slices.Max(names), 0
	for length < min(len(first), len(last)) && first[length] == last[length] {
		length++
	}
	return first[:length]
}

// claim asks for the servers that are missing and, if the manifests replace the others, for the peak of that rollout.
func (s *serverCheck) claim(ctx context.Context) {
	previous, replaces := s.predecessor(ctx)
	if s.replicasUnset && previous != nil {
		s.replicas = previous.replicas // An autoscaler has the say.
	}
	kept, surge, old := min(s.existing, s.replicas), 0, map[resource]int{}
	if replaces {
		surge, old = min(s.strategy.surge(s.replicas), kept), s.footprintOf(ctx, *previous)
		s.Surge += surge
	}
	for r, each := range s.footprint {
		amount := (s.replicas - kept) * each
		if replaces {
			// The peak is at the first step, or at the last if the new machines are larger.
			amount += max(surge*each, kept*each-(kept-surge)*old[r])
		}
		s.project.need(r.service, r.name, amount, s.owner.at("replicas"))
	}
}

// predecessor returns the group as it runs now, or nil, and whether Cluster API would replace its machines.
func (s *serverCheck) predecessor(ctx context.Context) (previous *group, replaces bool) {
	if s.existing == 0 || !s.rolls {
		return nil, false
	}
	object, err := s.objects.stored(ctx, s.owner.file)
	if apierrors.IsNotFound(err) && !s.ofClass {
		return nil, false
	}
	var was group
	if err == nil {
		was, _, err = groupOf(object)
	}
	if err != nil {
		s.skip("Whether the manifests replace the running machines, which takes room for more. Only their management cluster can tell.")
		return nil, false
	}
	same := s.InfrastructureRef == was.InfrastructureRef && s.Bootstrap == was.Bootstrap && s.FailureDomain == was.FailureDomain && s.Version == was.Version &&
		equality.Semantic.DeepDerivative(s.config, was.config)
	if s.ofClass {
		// Cluster API renames a template of the class whenever it changes.
		same = same && s.unchanged(ctx, s.InfrastructureRef) && s.unchanged(ctx, s.Bootstrap.ConfigRef)
	}
	return &was, !same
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
func (s *serverCheck) footprintOf(ctx context.Context, previous group) map[resource]int {
	template := &infrav1.OpenStackMachineTemplate{}
	reader, err := s.objects.cluster()
	if err != nil || reader.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: previous.InfrastructureRef.Name}, template) != nil {
		return s.footprint
	}
	spec, why := resolve.ServerSpec(&template.Spec.Template.Spec, s.infra, resolve.Placement{ControlPlane: s.controlPlane})
	if why != nil {
		return s.footprint
	}
	// The problems of what is being replaced are not reported.
	old := serverCheck{checker: &checker{}, group: s.group, project: s.project, resolver: s.resolver, spec: spec, infra: s.infra}
	old.measure(ctx)
	for r, each := range s.footprint {
		if r.service == cause.Nova && old.footprint[r] == 0 {
			old.footprint[r] = each
		}
	}
	return old.footprint
}

// stored reads the management cluster's version of an object.
func (o objects) stored(ctx context.Context, file *manifest.Object) (*manifest.Object, error) {
	reader, err := o.cluster()
	if err != nil {
		return nil, err
	}
	object := emptyObject(file.APIVersion, file.Kind)
	if err := reader.Get(ctx, client.ObjectKey{Namespace: file.Namespace, Name: file.Name}, object); err != nil {
		return nil, err
	}
	encoded, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var set manifest.Set
	if err := set.Derive(encoded, nil, ""); err != nil {
		return nil, err
	}
	return set.Objects[0], nil
}
