package guest

import (
	"context"
	"errors"
	"slices"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/verdict"
	"github.com/capo-candor/candor/pkg/workload"
)

// nodeSearch is what came of looking for a machine's Node.
type nodeSearch struct {
	// why is set if the guest has registered a Node that Cluster API has not matched.
	why      *cause.Cause
	answered bool
	refusal  workload.Refusal
	// parked means that another machine is asking the cluster. This one is woken afterwards.
	parked bool
}

// nodeList is shared by a cluster's machines for half of the time between two checks. So is a failure.
type nodeList struct {
	names []string
	// trouble is set if the list failed.
	trouble *nodeSearch
}

// findNode asks only a workload cluster that Cluster API itself reaches.
func (r *reconciler) findNode(ctx context.Context, s *subject) nodeSearch {
	if !workload.IsReached(s.cluster) {
		return nodeSearch{}
	}
	leave := r.workloads.Enter(pace.Lane{Cloud: s.cluster.Namespace, Tenant: s.cluster.Name}, client.ObjectKeyFromObject(s.machine), false)
	if leave == nil {
		return nodeSearch{parked: true}
	}
	defer leave()

	list := r.listNodes(ctx, s.cluster)
	if list.trouble != nil {
		return *list.trouble
	}
	name := workload.NodeOf(s.machine.Name, list.names, func(node string) bool { return r.isAnothers(ctx, s, node) })
	if name == "" {
		return nodeSearch{answered: true}
	}
	var providerID string
	err := r.askWorkload(ctx, s.cluster, func(w *workload.Client) (err error) {
		providerID, err = w.ProviderID(ctx, name)
		return err
	})
	switch {
	case errors.Is(err, workload.ErrNotFound):
		return nodeSearch{answered: true}
	case err != nil:
		return *r.share(ctx, s.cluster, nil, err).trouble
	default:
		return nodeSearch{why: verdict.UnmatchedNode(providerID, ptr.Deref(s.machine.Spec.ProviderID, "")), answered: true}
	}
}

func (r *reconciler) listNodes(ctx context.Context, cluster *clusterv1.Cluster) nodeList {
	if list, known := r.nodeLists.Get(cluster.UID); known {
		return list.(nodeList)
	}
	var names []string
	err := r.askWorkload(ctx, cluster, func(w *workload.Client) (err error) {
		names, err = w.NodeNames(ctx)
		return err
	})
	return r.share(ctx, cluster, names, err)
}

func (r *reconciler) share(ctx context.Context, cluster *clusterv1.Cluster, names []string, err error) nodeList {
	list := nodeList{names: names}
	if err != nil {
		ctrl.LoggerFrom(ctx).V(2).Info("Cannot look for the cluster's Nodes", "answer", cause.Clean(err.Error()))
		list.trouble = &nodeSearch{}
		errors.As(err, &list.trouble.refusal)
	}
	r.nodeLists.Set(cluster.UID, list, r.Timers.GuestCheckInterval/2)
	return list
}

func (r *reconciler) askWorkload(ctx context.Context, cluster *clusterv1.Cluster, ask func(*workload.Client) error) error {
	w, err := workload.Open(ctx, r.Live, cluster, r.budget.NewTenant())
	if err != nil {
		return err
	}
	defer w.Close()
	return ask(w)
}

func (r *reconciler) isAnothers(ctx context.Context, s *subject, node string) bool {
	machines := &clusterv1.MachineList{}
	kube.ListInCluster(ctx, r.Client, machines, s.cluster)
	return slices.ContainsFunc(machines.Items, func(m clusterv1.Machine) bool { return m.Status.NodeRef.Name == node })
}
