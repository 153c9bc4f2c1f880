package scenarios

import (
	"net/http"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
)

func TestMachineWaitsForItsOwnersInTurn(t *testing.T) {
	s := harness.New(t, harness.NoCluster())
	machine, infra := s.MachineObjects("worker")
	m := s.Existing(machine.Name)
	s.Create(infra)
	m.Has(api.ReadyCondition, corev1.ConditionFalse, api.WaitingForMachineReason, "Machine")

	outage := s.Proxy.Add(faults.Rule{Service: faults.Network, Method: http.MethodGet, Do: faults.GatewayError(http.StatusBadGateway)})
	s.CreateCluster()
	// Cluster API wants a source of bootstrap data. This one's provider is not installed.
	machine.Spec.Bootstrap = clusterv1.Bootstrap{ConfigRef: clusterv1.ContractVersionedObjectReference{
		APIGroup: clusterv1.GroupVersionBootstrap.Group, Kind: "KubeadmConfig", Name: machine.Name,
	}}
	s.Create(machine)
	m.Has(api.ReadyCondition, corev1.ConditionFalse, api.WaitingForClusterInfrastructureReason, harness.ClusterName)

	outage.Remove()
	m.Has(api.ReadyCondition, corev1.ConditionFalse, api.WaitingForBootstrapDataReason, "bootstrap")
	harness.Equal(s, "requests for a port", len(aPort.requests(s)), 0)

	s.Patch(machine, func() { machine.Spec.Bootstrap = clusterv1.Bootstrap{DataSecretName: ptr.To(fixture.BootstrapName)} })
	m.Ready().NeverFailed()
}

func TestEveryStepOfALifeIsNamed(t *testing.T) {
	s := harness.New(t, stuckOnDemand, harness.LoadBalancer())
	configure := s.Simulated().Configure
	configure(func(c *simulator.Settings) { c.StuckVolumes, c.StuckBuilds, c.StuckMembers = true, true, true })
	answered := make(chan struct{})
	answer := sync.OnceFunc(func() { close(answered) })
	defer answer()
	s.Proxy.Add(aPort.nthCreate(1, faults.Before(func() { <-answered })))

	m := s.Machine("control-plane", harness.ControlPlane(), harness.RootVolume(1)).Says(api.ProvisioningReason)
	answer()
	m.Says(api.WaitingForVolumeReason, "Cinder")
	configure(func(c *simulator.Settings) { c.StuckVolumes = false })
	m.Says(api.InstanceBuildingReason, "BUILD")
	configure(func(c *simulator.Settings) { c.StuckBuilds = false })
	m.Says(api.WaitingForLoadBalancerReason, "Octavia")
	configure(func(c *simulator.Settings) { c.StuckMembers, c.StuckDeletes = false, true })
	m.Ready().NeverFailed().Delete().Says(api.DeletingReason)
	configure(func(c *simulator.Settings) { c.StuckDeletes = false })
	m.Gone()
}
