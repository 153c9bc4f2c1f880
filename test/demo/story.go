package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

const failedJoin = `cloud-init[1040]: [preflight] Running pre-flight checks
cloud-init[1040]: error execution phase preflight: couldn't validate the identity of the API Server: ` +
	`Get "https://10.6.0.5:6443/api/v1/namespaces/kube-public/configmaps/cluster-info?timeout=10s": dial tcp 10.6.0.5:6443: connect: connection refused
`

func tell(s *harness.Scenario, plugin string) {
	n := narrate(s)
	defer n.stop()

	n.heading("A cluster with a network of its own, in a project that has no room for a router")
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Routers, 0))
	s.CreateCluster()
	s.Has(s.OpenStackCluster(), api.ResourcesReadyCondition, corev1.ConditionFalse, api.QuotaExceededReason)

	n.heading("The cloud's operator raises the quota; nobody touches the cluster")
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Routers, 1))
	s.ClusterReady()

	n.heading("Three machines: one healthy, one with a wrong image name, one that fits no host")
	healthy := s.Machine("healthy")
	wrongImage := s.Machine("wrong-image", harness.Image("flatcar-nope"))
	tooBig := s.Machine("too-big", harness.Flavor(tenant.ImpossibleFlavor))
	healthy.Join()
	wrongImage.Says(api.ImageNotFoundReason)
	tooBig.Says(api.NoValidHostReason)

	n.heading("The project's quota is two servers, and a fourth machine needs a third")
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 2))
	overQuota := s.Machine("over-quota").Says(api.QuotaExceededReason)

	n.heading("The cloud's operator raises the quota; nobody touches the machine")
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 10))
	overQuota.Ready()

	n.heading("That machine's server runs, but kubeadm fails in it, and no Node joins")
	s.SetConsole(overQuota.Name, failedJoin)
	overQuota.Has(api.GuestBootstrappedCondition, corev1.ConditionFalse, api.APIServerUnreachableReason)

	n.heading("Someone takes the gateway off the cluster's router")
	_, err := tenant.Send(s.Ctx, s.Project.Network, http.MethodPut, "routers/"+s.OpenStackCluster().Status.Router.ID, `{"router": {"external_gateway_info": {}}}`)
	s.Must(err)
	s.Has(s.OpenStackCluster(), api.InSyncCondition, corev1.ConditionFalse, api.RouterDriftedReason)

	n.heading("Someone deletes the healthy machine's server in Nova")
	s.Must(s.Project.DeleteServer(s.Ctx, healthy.InstanceID()))
	healthy.Says(api.InstanceDeletedReason).Failed()

	n.heading("kubectl candor why -n " + namespace)
	why := exec.CommandContext(s.Ctx, s.Env.Bed.Kubectl, "candor", "why", "-n", namespace)
	why.Env = append(os.Environ(), "COLUMNS=120", "KUBECONFIG="+s.Env.Bed.Kubeconfig, "PATH="+filepath.Dir(plugin))
	why.Stdout, why.Stderr = os.Stdout, os.Stderr
	const somethingIsWrong = 1
	var exit *exec.ExitError
	if err := why.Run(); !errors.As(err, &exit) || exit.ExitCode() != somethingIsWrong {
		s.Must(errors.Join(errors.New("the plugin did not report the broken machines"), err))
	}
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

// narrator prints each change of what the cluster and its machines say.
type narrator struct {
	s     *harness.Scenario
	start time.Time
	done  chan struct{}

	mu sync.Mutex
	// clustersRead and machinesRead count the versions that have been told.
	clustersRead, machinesRead int
	last                       map[string]string
}

func narrate(s *harness.Scenario) *narrator {
	n := &narrator{s: s, start: time.Now(), done: make(chan struct{}), last: map[string]string{}}
	go func() {
		for {
			select {
			case <-n.done:
				return
			case <-time.After(100 * time.Millisecond):
				n.catchUp()
			}
		}
	}()
	return n
}

func (n *narrator) stop() { close(n.done) }

func (n *narrator) heading(text string) {
	n.catchUp()
	heading(text)
}

func (n *narrator) catchUp() {
	n.mu.Lock()
	defer n.mu.Unlock()
	history := n.s.History()
	for _, version := range history.Clusters[n.clustersRead:] {
		n.say(version.Object, version.Seen, api.ResourcesReadyCondition, api.InSyncCondition)
	}
	for _, version := range history.Machines[n.machinesRead:] {
		n.say(version.Object, version.Seen, api.ReadyCondition, api.GuestBootstrappedCondition)
	}
	n.clustersRead, n.machinesRead = len(history.Clusters), len(history.Machines)
}

// say tells the main condition, or the other if only that one is False.
func (n *narrator) say(object conditions.Getter, at time.Time, main, other clusterv1beta1.ConditionType) {
	condition, line := conditions.Get(object, main), "Ready"
	if conditions.IsTrue(object, main) && conditions.IsFalse(object, other) {
		condition = conditions.Get(object, other)
	}
	if condition == nil {
		return
	}
	if condition.Status != corev1.ConditionTrue {
		line = condition.Reason + ": " + condition.Message
	}
	if name := object.GetName(); n.last[name] != line {
		n.last[name] = line
		fmt.Printf("  %5.1fs  %-11s  %s\n", at.Sub(n.start).Seconds(), name, line)
	}
}
