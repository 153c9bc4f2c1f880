package why

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/kube"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/inquiry"
)

const (
	eventsResource  = "events"
	serversResource = "openstackservers"
)

// Snapshot is what could be read of the management cluster.
type Snapshot struct {
	target         Target
	clusters       clusterv1.ClusterList
	deployments    clusterv1.MachineDeploymentList
	machines       clusterv1.MachineList
	infraClusters  infrav1.OpenStackClusterList
	infraMachines  infrav1.OpenStackMachineList
	servers        infrav1alpha1.OpenStackServerList
	warnings       corev1.EventList
	summaries      corev1.EventList
	templateEvents corev1.EventList
	unreadable     []Unreadable
	// answers is empty unless the cloud was asked.
	answers inquiry.Answers
}

type source struct {
	resource string
	list     client.ObjectList
	options  []client.ListOption
}

func (s *Snapshot) sources() []source {
	everything := []client.ListOption{client.InNamespace(s.target.Namespace)}
	with := func(option client.ListOption) []client.ListOption { return []client.ListOption{everything[0], option} }
	members := everything
	if s.target.Kind == clusterv1.ClusterKind && len(validation.IsValidLabelValue(s.target.Name)) == 0 {
		members = with(client.MatchingLabels{clusterv1.ClusterNameLabel: s.target.Name})
	}
	return []source{
		{"clusters", &s.clusters, everything},
		{"machinedeployments", &s.deployments, members},
		{"machines", &s.machines, members},
		{"openstackclusters", &s.infraClusters, everything},
		{"openstackmachines", &s.infraMachines, members},
		{serversResource, &s.servers, members},
		{eventsResource, &s.warnings, with(client.MatchingFields{"type": corev1.EventTypeWarning})},
		{eventsResource, &s.summaries, with(client.MatchingFields{"source": diagnosis.EventSource})},
		{eventsResource, &s.templateEvents, with(client.MatchingFields{"source": diagnosis.TemplateEventSource})},
	}
}

// Gather reads what it may, and notes what it may not.
func Gather(ctx context.Context, reader client.Reader, target Target, progress func(step string)) *Snapshot {
	s := &Snapshot{target: target}
	sources := s.sources()
	errs := make([]error, len(sources))
	var (
		lists sync.WaitGroup
		read  atomic.Int64
	)
	count := func(objects int) {
		progress(fmt.Sprintf("Reading the management cluster: %d objects", read.Add(int64(objects))))
	}
	count(0)
	for i, source := range sources {
		lists.Go(func() { errs[i] = kube.List(ctx, reader, source.list, count, source.options...) })
	}
	lists.Wait()

	noted := map[string]bool{}
	for i, source := range sources {
		// A later CAPO may have no OpenStackServers.
		isDropped := source.resource == serversResource && apierrors.IsNotFound(errs[i])
		if errs[i] != nil && !isDropped && !noted[source.resource] {
			noted[source.resource] = true
			s.unreadable = append(s.unreadable, Unreadable{Resource: source.resource, Error: explain(errs[i])})
		}
	}
	return s
}

func (s *Snapshot) objects() diagnosis.Objects {
	return diagnosis.Objects{Machines: s.machines.Items, OpenStackMachines: s.infraMachines.Items, OpenStackServers: s.servers.Items, Answers: s.answers.Machines}
}

func explain(err error) string {
	switch {
	case apierrors.IsForbidden(err):
		return "you may not list them"
	case apierrors.IsNotFound(err):
		return "the API server does not serve them; is this a management cluster with Cluster API 1.11 or later?"
	default:
		return err.Error()
	}
}

// AwaitChange returns when something in the snapshot has changed, or the context ends.
// What cannot be watched is left to the caller's deadline.
func (s *Snapshot) AwaitChange(ctx context.Context, watcher client.WithWatch) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var watches sync.WaitGroup
	for _, source := range s.sources() {
		version := source.list.GetResourceVersion()
		if version == "" {
			continue
		}
		watches.Go(func() {
			changes, err := watcher.Watch(ctx, source.list, append([]client.ListOption{&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version}}}, source.options...)...)
			if err != nil {
				return
			}
			defer changes.Stop()
			select {
			case <-changes.ResultChan():
				cancel()
			case <-ctx.Done():
			}
		})
	}
	<-ctx.Done()
	watches.Wait()
}
