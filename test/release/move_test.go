//go:build release

package release

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
)

func TestMoveFromStockToCandorAndBack(t *testing.T) {
	cloud := newCloud(t)
	withStock, withCandor := newPlane(t, stock, cloud), newPlane(t, candor, cloud)
	s := withStock.env.New(t, harness.Bastion(), harness.LoadBalancer())
	// No object owns these Secrets, so clusterctl takes them along only with this label.
	for _, name := range []string{harness.CredentialsName, harness.BootstrapName} {
		secret := &corev1.Secret{ObjectMeta: s.Meta(name)}
		s.Patch(secret, func() { metav1.SetMetaDataLabel(&secret.ObjectMeta, "clusterctl.cluster.x-k8s.io/move", "") })
	}
	machines := []*harness.Machine{
		s.Machine("control-plane", harness.ControlPlane()),
		s.Machine("on-volume", harness.RootVolume(10)),
	}
	for _, machine := range machines {
		machine.Join()
	}

	move(s, withStock, withCandor, machines)
	awaitCandor(s)

	// The Nodes stay on the first API server, which the Cluster's kubeconfig Secret names.
	added := s.Machine("by-candor", harness.RootVolume(10)).Ready()
	s.Must(withStock.JoinNode(s.Ctx, added.Name, added.Machine().Spec.ProviderID))

	move(s, withCandor, withStock, append(machines, added))
}

func move(s *harness.Scenario, from, to *plane, machines []*harness.Machine) {
	s.T.Helper()
	s.Eventually("clusterctl would accept the cluster", func() error { return movable(s, machines) })
	before, ids, started := resources(s), instanceIDs(s, machines), time.Now()

	from.clusterctl(stock, nil, "move", "--namespace", s.Namespace, "--to-kubeconfig", to.Kubeconfig)
	s.Gone(&clusterv1.Cluster{ObjectMeta: s.Meta(harness.ClusterName)})
	for _, machine := range machines {
		machine.Gone()
	}

	s.MoveTo(to.env)
	s.ClusterReady()
	for _, machine := range machines {
		machine.Ready().NeverFailed()
	}
	harness.Equal(s, "instance IDs after the move", instanceIDs(s, machines), ids)
	s.Consistently("nothing is created or deleted", func() error {
		requests := s.Proxy.Requests().Since(started).Writes()
		return harness.Differs(append(requests.Where("", http.MethodPost, ""), requests.Where("", http.MethodDelete, "")...), faults.Requests{})
	})
	harness.Equal(s, "resources after the move", resources(s), before)
}

func movable(s *harness.Scenario, machines []*harness.Machine) error {
	if !meta.IsStatusConditionTrue(s.Cluster().Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition) {
		return errors.New("its control plane is not initialized")
	}
	for _, machine := range machines {
		if !machine.Machine().Status.NodeRef.IsDefined() {
			return fmt.Errorf("%s has no Node", machine.Name)
		}
	}
	return nil
}

func instanceIDs(s *harness.Scenario, machines []*harness.Machine) map[string]string {
	ids := map[string]string{harness.BastionName: s.Existing(harness.BastionName).InstanceID()}
	for _, machine := range machines {
		ids[machine.Name] = machine.InstanceID()
	}
	return ids
}
