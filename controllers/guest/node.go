package guest

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/pkg/cause"
)

// nodeSearch is what came of looking for a machine's Node.
type nodeSearch struct {
	// why is set if the guest has registered a Node that Cluster API has not matched.
	why      *cause.Cause
	answered bool
	refusal  refusal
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
	if !meta.IsStatusConditionTrue(s.cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition) {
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
	name := r.nodeOf(ctx, s, list.names)
	if name == "" {
		return nodeSearch{answered: true}
	}
	var providerID string
	err := r.askWorkload(ctx, s.cluster, func(w *workload) (err error) {
		providerID, err = w.providerID(ctx, name)
		return err
	})
	switch {
	case errors.Is(err, errNotFound):
		return nodeSearch{answered: true}
	case err != nil:
		return *r.share(ctx, s.cluster, nil, err).trouble
	default:
		return nodeSearch{why: whyUnmatched(providerID, ptr.Deref(s.machine.Spec.ProviderID, "")), answered: true}
	}
}

func whyUnmatched(providerID, wanted string) *cause.Cause {
	switch {
	case providerID == "":
		return cause.New(api.NodeWithoutProviderIDReason, "The Node has registered, but has no providerID: the cloud controller manager has not initialised it")
	case wanted != "" && providerID != wanted:
		return cause.New(api.NodeWithoutProviderIDReason, "The Node has registered, but its providerID is not the machine's: the cloud controller manager or the kubelet sets another")
	default:
		return cause.New(api.WaitingForNodeReason, "The Node has registered, and Cluster API has yet to match it to the machine")
	}
}

func (r *reconciler) listNodes(ctx context.Context, cluster *clusterv1.Cluster) nodeList {
	if list, known := r.nodeLists.Get(cluster.UID); known {
		return list.(nodeList)
	}
	var names []string
	err := r.askWorkload(ctx, cluster, func(w *workload) (err error) {
		names, err = w.nodeNames(ctx)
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

func (r *reconciler) askWorkload(ctx context.Context, cluster *clusterv1.Cluster, ask func(*workload) error) error {
	kubeconfig := &corev1.Secret{}
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: secret.Name(cluster.Name, secret.Kubeconfig)}, kubeconfig); err != nil {
		return err
	}
	w, err := newWorkload(kubeconfig.Data[secret.KubeconfigDataName], r.budget.NewTenant())
	if err != nil {
		return err
	}
	defer w.close()
	return ask(w)
}

// nodeOf returns the Node that has the machine's name or host name, with or without a domain, or "".
func (r *reconciler) nodeOf(ctx context.Context, s *subject, nodes []string) string {
	if slices.Contains(nodes, s.machine.Name) {
		return s.machine.Name
	}
	for _, name := range []string{s.machine.Name, hostName(s.machine.Name)} {
		for _, node := range nodes {
			if domain, found := strings.CutPrefix(node, name); found && (domain == "" || domain[0] == '.') && !r.isAnothers(ctx, s, node) {
				return node
			}
		}
	}
	return ""
}

// isAnothers is needed because two machines' names can give one host name.
func (r *reconciler) isAnothers(ctx context.Context, s *subject, node string) bool {
	machines := &clusterv1.MachineList{}
	kube.ListInCluster(ctx, r.Client, machines, s.cluster)
	return slices.ContainsFunc(machines.Items, func(m clusterv1.Machine) bool { return m.Status.NodeRef.Name == node })
}

// hostName is what Nova makes of a server's name, for the characters that an object's name may have. Older releases keep the dots.
func hostName(server string) string {
	const longest = 63
	return strings.Trim(strings.ReplaceAll(server[:min(len(server), longest)], ".", "-"), "-")
}
