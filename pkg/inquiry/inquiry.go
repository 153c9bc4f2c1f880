// Package inquiry asks the cloud what holds up machines and clusters whose provider is not Candor.
// It only reads: lists for each project, and a closer look at a few servers.
package inquiry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

// atOnce bounds the projects, or the servers, that are asked about at one time.
const atOnce = 8

// Options says how the cloud is reached.
type Options struct {
	Pool *cloud.Pool
	// Management gives the Secrets, ORC Images and pools that specs name.
	Management client.Reader
	// Credentials, if set, stands in for every identityRef.
	Credentials func(infrav1.OpenStackIdentityReference) (*cloud.Credentials, *cause.Cause)
	// Timers says when a wait is overdue.
	Timers timers.Timers
	// Always includes the objects on which Candor has reported, as is right after a rollback.
	Always bool
	// Progress, if set, is told of each step, from any goroutine.
	Progress func(step string)
}

// Question names what to ask about.
type Question struct {
	Machines []diagnosis.Machine
	Clusters []*infrav1.OpenStackCluster
	// Objects has the machines' objects, Owners their Clusters, and ClusterOf the OpenStackCluster of each of those.
	Objects   diagnosis.Objects
	Owners    map[types.NamespacedName]*clusterv1.Cluster
	ClusterOf map[types.NamespacedName]*infrav1.OpenStackCluster
	// Warnings has each object's Warning Events, the latest first.
	Warnings map[types.UID][]corev1.Event
}

// Answers are by the names of OpenStackMachines or OpenStackServers, and of OpenStackClusters.
type Answers struct {
	Machines, Clusters map[types.NamespacedName]*diagnosis.Answer
	Gaps               []Gap
}

// Gap is something that could not be read.
type Gap struct{ What, Why string }

type inquiry struct {
	Options
	Question
	identities *cloud.Identities

	mu   sync.Mutex
	gaps map[Gap]bool
}

// Ask makes no request unless the question holds an object that another provider than Candor reconciles.
func Ask(ctx context.Context, question Question, options Options) Answers {
	in := &inquiry{
		Options: options, Question: question,
		identities: cloud.NewIdentities(options.Management, options.Management, nil), gaps: map[Gap]bool{},
	}
	machines, clusters := in.machines(), in.clusters()
	projects := in.logIn(ctx, machines, clusters)
	each(in, "Reading the cloud's projects", projects, func(p *project) { p.examine(ctx) })
	blamePools(machines, clusters)
	in.lookCloser(ctx, machines)
	in.examineGuests(ctx, machines)

	answers := Answers{Machines: map[types.NamespacedName]*diagnosis.Answer{}, Clusters: map[types.NamespacedName]*diagnosis.Answer{}}
	for _, m := range machines {
		answers.Machines[types.NamespacedName{Namespace: m.Namespace, Name: m.InfraName}] = &m.answer
	}
	for _, c := range clusters {
		answers.Clusters[client.ObjectKeyFromObject(c.infra)] = &c.answer
	}
	answers.Gaps = slices.SortedFunc(maps.Keys(in.gaps), func(a, b Gap) int { return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Why, b.Why)) })
	return answers
}

// each works on a few items at once, and tells how far it has come.
func each[T any](in *inquiry, step string, items []T, work func(T)) {
	var (
		group errgroup.Group
		begun atomic.Int64
	)
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			if in.Progress != nil {
				in.Progress(fmt.Sprintf("%s: %d of %d", step, begun.Add(1), len(items)))
			}
			work(item)
			return nil
		})
	}
	_ = group.Wait() // The work notes its own gaps.
}

func (in *inquiry) noteGap(what, why string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.gaps[Gap{what, why}] = true
}
