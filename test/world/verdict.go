package world

import (
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// Converge waits until every machine tells the truth and has no duplicates, and then has the checker judge them.
// What was written on the way is judged after tearDown.
func (w *World) Converge(limit time.Duration) {
	w.Await(limit, func() []string {
		found := append(w.Untruths(), w.duplicateGroups()...)
		for _, duplicate := range invariants.CheckRunning(invariants.Evidence{Resources: Where(w.Resources(), w.isTended)}) {
			found = append(found, duplicate.String())
		}
		return found
	})
	history := w.Recorder.History()
	w.report(invariants.CheckRunning(invariants.Evidence{
		History: invariants.History{Machines: current(history.Machines), Servers: current(history.Servers)}, Resources: Where(w.Resources(), w.isTended),
	}))
}

func current[T client.Object](versions invariants.Versions[T]) (latest invariants.Versions[T]) {
	for _, object := range versions.Live() {
		latest = append(latest, invariants.Version[T]{Object: object})
	}
	return latest
}

// TearDown deletes the Cluster and its machines, and has the checker look for what is left.
func (w *World) TearDown(limit time.Duration) {
	live := w.LiveMachines()
	w.Notef("the Cluster is deleted")
	w.Must(w.Kube.Delete(&clusterv1.Cluster{ObjectMeta: Named(ClusterName)}))
	time.Sleep(time.Second)
	for _, m := range live {
		w.DeleteMachine(m.Name)
	}
	w.Await(limit, func() (found []string) {
		var servers infrav1alpha1.OpenStackServerList
		var claims ipamv1.IPAddressClaimList
		w.Kube.List(&servers)
		w.Kube.List(&claims)
		for _, server := range servers.Items {
			found = append(found, "OpenStackServer "+server.Name+" is left")
		}
		for _, claim := range claims.Items {
			found = append(found, "IPAddressClaim "+claim.Name+" is left")
		}
		return append(w.Untruths(), found...)
	})
	evidence := w.evidence()
	w.report(invariants.CheckDeleted(evidence))
	w.checkRebuilds(evidence)
	w.checkNoGroupIsLeft()
	for _, left := range evidence.Resources {
		if !w.mayBeLeft(left) {
			w.Problemf("%s is left", left)
		}
	}
}

// isTended is false for what an abandoned machine has left.
func (w *World) isTended(r tenant.Resource) bool {
	return !w.anyMachine(func(m *Machine) bool { return m.Abandoned && m.owns(r.Name) })
}

// mayBeLeft reports whether a Warning excuses a leftover: an abandoned machine's, what a broken Octavia holds on to,
// or what stock made for a machine whose deletion had only another project's credentials.
func (w *World) mayBeLeft(r tenant.Resource) bool {
	elsewhere := slices.ContainsFunc(w.Recorder.History().Events, func(v invariants.Version[*corev1.Event]) bool {
		return v.Object.Reason == api.LeftBehindEvent && strings.Contains(v.Object.Message, "if stock CAPO made them in another project") &&
			strings.HasPrefix(r.Name, v.Object.InvolvedObject.Name)
	})
	return !w.isTended(r) || r.Kind == tenant.MemberKind || elsewhere
}

func (w *World) report(violations []invariants.Violation) {
	for _, violation := range violations {
		w.Problemf("%s", violation)
	}
}

func (w *World) evidence() invariants.Evidence {
	e := invariants.Evidence{
		History: w.Recorder.History(), Resources: w.Resources(),
		Secrets: []string{w.Project.Password, w.stranger.Password, WrongPassword, userData},
	}
	w.Locked(func() { e.Log = string(w.log) })
	for _, request := range w.Injector.Requests().Where(faults.Compute, http.MethodPost, "/servers$") {
		e.Creates = append(e.Creates, invariants.Create{Name: request.Name, Sent: request.Time})
	}
	return e
}

// Resources lists what machines have made or must delete, in either project.
func (w *World) Resources() (list []tenant.Resource) {
	add := func(kind tenant.Kind, r simulator.Resource) {
		list = append(list, tenant.Resource{Kind: kind, ID: r.ID, Name: r.Name})
	}
	for _, cloud := range []simulator.Snapshot{w.Knobs.Snapshot(), w.Simulator.Project(w.stranger.ProjectID).Snapshot()} {
		for _, r := range Where(cloud.Servers, func(s simulator.Server) bool { return !w.isStocksOrphan(s) }) {
			add(tenant.ServerKind, r.Resource)
		}
		for _, r := range cloud.Ports {
			if !strings.HasPrefix(r.DeviceOwner, "network:") && r.DeviceOwner != "Octavia" {
				add(tenant.PortKind, r.Resource)
			}
		}
		for _, r := range cloud.Trunks {
			add(tenant.TrunkKind, r.Resource)
		}
		for _, r := range cloud.Volumes {
			add(tenant.VolumeKind, r.Resource)
		}
		for _, r := range cloud.Members {
			add(tenant.MemberKind, r.Resource)
		}
	}
	return list
}
