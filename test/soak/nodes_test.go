package soak

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/memcap"
)

// workload is the API server of a workload cluster, on loopback.
type workload struct {
	names      []string
	providerID string
	// lists counts first pages.
	lists atomic.Int64
}

func (c *workload) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if name, one := strings.CutPrefix(req.URL.Path, "/api/v1/nodes/"); one {
		_, _ = fmt.Fprintf(w, `{"kind": "Node", "apiVersion": "v1", "metadata": {"name": %q}, "spec": {"providerID": %q}}`, name, c.providerID)
		return
	}
	from, _ := strconv.Atoi(req.URL.Query().Get("continue"))
	limit, _ := strconv.Atoi(req.URL.Query().Get("limit"))
	to := min(from+cmp.Or(limit, len(c.names)), len(c.names))
	if from == 0 {
		c.lists.Add(1)
	}
	var table metav1.Table
	for _, name := range c.names[from:to] {
		table.Rows = append(table.Rows, metav1.TableRow{Cells: []any{name, "Ready"}})
	}
	if to < len(c.names) {
		table.Continue = strconv.Itoa(to)
	}
	_ = json.NewEncoder(w).Encode(table)
}

// serve returns a kubeconfig. It is called outside of virtual time.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: a, user: u}}]
clusters: [{name: a, cluster: {server: %q}}]
users: [{name: u, user: {token: t}}]
`, server.URL)
}

// addGuests ends when the machines' servers are ACTIVE.
func (w *world) addGuests(names ...string) {
	w.readsConsoles.Store(true)
	w.restart(0)
	for _, name := range names {
		w.createMachine(name, shape{})
	}
	w.converge(2 * time.Minute)
}

// reachWorkload says that Cluster API reaches the workload cluster with this kubeconfig.
func (w *world) reachWorkload(kubeconfig string) {
	w.must(w.kube.Create(&corev1.Secret{ObjectMeta: named(clusterName + "-kubeconfig"), Data: map[string][]byte{"value": []byte(kubeconfig)}}))
	cluster := &clusterv1.Cluster{ObjectMeta: named(clusterName)}
	w.must(w.kube.Edit(cluster, func() {
		cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterRemoteConnectionProbeCondition, Status: metav1.ConditionTrue}}
	}))
}

func numberedNames(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("%s%04d", prefix, i))
	}
	return names
}

func TestAWorkloadClusterBeyondALimitIsNamed(t *testing.T) {
	var pages atomic.Int64
	bomb := "big: &a " + strings.Repeat("x", 200_000) + "\nall: [" + strings.Repeat("*a,", 20_000) + "]\n"
	for name, c := range map[string]struct {
		answer      func() io.Reader
		extra, want string
	}{
		"20,000 aliases of 200 KB": {nil, bomb, "its aliases expand it to more than 1 MiB"},
		"a long kubeconfig":        {nil, strings.Repeat("# comment\n", 50_000), "the limit is 256 KiB"},
		"1 GiB of Nodes": {func() io.Reader {
			return cloudtest.Repeated(`{"rows": [`, `{"cells": ["a-node", "Ready"]},`, "{}]}", 1<<30)
		}, "", "128 MiB"},
		"pages without end": {func() io.Reader {
			return strings.NewReader(fmt.Sprintf(`{"metadata": {"continue": "%d"}, "rows": [{"cells": ["a-node"]}]}`, pages.Add(1)))
		}, "", "30 pages"},
	} {
		t.Run(name, func(t *testing.T) {
			memcap.Run(t, 128, func() {
				kubeconfig := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", "application/json")
					_, _ = io.Copy(w, c.answer()) // The manager hangs up.
				}))
				mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
					w.reachWorkload(kubeconfig + c.extra)
					w.addGuests(numberedNames("node", 5)...)
					w.knobs.SetConsole("node0000", panicked)

					w.within(3*time.Minute, w.expect("node0004", guestSays(corev1.ConditionUnknown, api.WaitingForNodeReason, c.want)))
					w.within(0, w.expect("node0000", guestSays(corev1.ConditionFalse, api.GuestBootFailedReason, "")))
				})
			})
		})
	}
}

func TestMachinesShareTheirClustersListOfNodes(t *testing.T) {
	memcap.Run(t, 256, func() {
		cluster := &workload{names: slices.Concat(numberedNames("joined", 4999), []string{"node0199.novalocal"})}
		kubeconfig := serve(t, cluster)
		mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
			w.reachWorkload(kubeconfig)
			w.addGuests(numberedNames("node", 200)...)

			w.within(2*time.Minute+165*time.Second, w.expect("node00", guestSays(corev1.ConditionUnknown, api.WaitingForNodeReason, "no cause so far")))

			w.expectAtMost("lists of Nodes", int(cluster.lists.Load()), 7)
			w.within(0, w.expect("node0199", guestSays(corev1.ConditionFalse, api.NodeWithoutProviderIDReason, "")))
		})
	})
}

func TestANodeIsFoundByItsHostName(t *testing.T) {
	t.Parallel()
	long := "node-" + strings.Repeat("x", 57)
	kubeconfig := serve(t, &workload{names: []string{"node-v1-34.novalocal", "node.kept.example", long}})
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.reachWorkload(kubeconfig)
		w.addGuests("node-v1.34", "node.kept", long+"-cut")
		w.within(3*time.Minute, w.expect("node", guestSays(corev1.ConditionFalse, api.NodeWithoutProviderIDReason, "")))
	})
}

func TestAnotherMachinesNodeIsNotBlamed(t *testing.T) {
	t.Parallel()
	kubeconfig := serve(t, &workload{names: []string{"node-a"}, providerID: "openstack:///another"})
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.reachWorkload(kubeconfig)
		w.addGuests("node-a", "node.a")
		w.join("node-a")
		w.within(3*time.Minute, w.expect("node.a", guestSays(corev1.ConditionUnknown, api.WaitingForNodeReason, "no cause so far")))
	})
}
