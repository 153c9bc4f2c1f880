package scenarios

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// expectInCreate checks, when the scenario ends, that a request for a server matched a pattern. It is for what Nova
// does not show to a project's members.
func expectInCreate(s *harness.Scenario, pattern string) {
	rule := s.Proxy.Add(faults.Rule{Service: faults.Compute, Method: http.MethodPost, Path: "/servers$", Body: pattern, Do: faults.Pass()})
	s.T.Cleanup(func() {
		if rule.Hits() == 0 {
			s.T.Errorf("no request for a server matched %s", pattern)
		}
	})
}

func TestWorker(t *testing.T) {
	s := harness.New(t)
	const userData = "#!/bin/sh\necho 7f3c9a1e5b8d2046 joins\n"
	s.Create(s.BootstrapSecret("script", userData))
	expectInCreate(s, `"user_data":"`+regexp.QuoteMeta(base64.StdEncoding.EncodeToString([]byte(userData)))+`"`)

	m := s.Machine("worker", harness.Bootstrap("script")).Ready().NeverFailed()

	vm, port := m.VM(), harness.Only(s, "ports", s.Inventory().Ports)
	harness.Equal(s, "the server's name", vm.Name, "worker")
	harness.Equal(s, "the port", []string{port.Name, port.NetworkID, port.DeviceID}, []string{"worker-0", s.Project.Net.ID, vm.ID})
	harness.Equal(s, "providerID", m.Machine().Spec.ProviderID, "openstack:///"+vm.ID)
	harness.Equal(s, "addresses", m.Machine().Status.Addresses, clusterv1.MachineAddresses{
		{Type: clusterv1.MachineInternalIP, Address: port.FixedIPs[0].IPAddress},
		{Type: clusterv1.MachineInternalDNS, Address: "worker"},
	})
	machine, server := m.OpenStackMachine(), m.OpenStackServer()
	harness.Equal(s, "status.instanceID", ptr.Deref(machine.Status.InstanceID, ""), vm.ID)
	harness.Equal(s, "status.initialization", machine.Status.Initialization, &infrav1.MachineInitialization{Provisioned: true})
	harness.Equal(s, "the server's owner", harness.Only(s, "owners", server.OwnerReferences).UID, machine.UID)
	harness.Equal(s, "the server's cluster", server.Labels[clusterv1.ClusterNameLabel], harness.ClusterName)
	harness.Equal(s, "the recorded ports", server.Status.Resources.Ports, []infrav1.PortStatus{{ID: port.ID}})
	m.Has(api.InstanceReadyCondition, corev1.ConditionTrue, "").Join()
}

func TestServerOptions(t *testing.T) {
	s := harness.New(t, harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) { spec.Tags = []string{"cluster", "both"} }))
	flavor, err := s.Project.FlavorID(s.Ctx, tenant.Flavor)
	s.Must(err)

	vm := s.Machine("worker", harness.Zone("az2"), harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.Flavor, spec.FlavorID = nil, &flavor
		spec.SSHKeyName = tenant.KeyPair
		spec.ConfigDrive = ptr.To(true)
		spec.Tags = []string{"machine", "both"}
		spec.ServerMetadata = []infrav1.ServerMetadata{{Key: "team", Value: "storage"}}
	})).Ready().VM()

	tags := []string{"both", "cluster", "machine"}
	harness.Equal(s, "the server's tags", sorted(ptr.Deref(vm.Tags, nil)...), tags)
	harness.Equal(s, "the port's tags", sorted(portNamed(s, "worker-0").Tags...), tags)
	harness.Equal(s, "zone, keypair and metadata", []string{vm.AvailabilityZone, vm.KeyName, vm.Metadata["team"]}, []string{"az2", tenant.KeyPair, "storage"})
	harness.Equal(s, "the config drive", vm.ConfigDrive, true)
}

func TestServerGroups(t *testing.T) {
	s := harness.New(t)
	group, err := s.Project.CreateServerGroup(s.Ctx, "spread", "soft-anti-affinity")
	s.Must(err)
	_, err = s.Project.CreateServerGroup(s.Ctx, "spread-too", "soft-anti-affinity")
	s.Must(err)
	in := func(group infrav1.ServerGroupParam) harness.MachineOption {
		return harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.ServerGroup = &group })
	}

	byID := s.Machine("by-id", in(infrav1.ServerGroupParam{ID: &group}))
	byName := s.Machine("by-name", in(infrav1.ServerGroupParam{Filter: &infrav1.ServerGroupFilter{Name: ptr.To("spread")}}))

	want := []string{byID.Ready().InstanceID(), byName.Ready().InstanceID()}
	members, err := s.Project.ServerGroupMembers(s.Ctx, group)
	s.Must(err)
	harness.Equal(s, "the group's members", sorted(members...), sorted(want...))
}

func TestSchedulerHints(t *testing.T) {
	s := harness.New(t)
	expectInCreate(s, `"os:scheduler_hints":\{"dedicated":true,"rack":"r7","weight":3\}`)

	s.Machine("worker", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.SchedulerHintAdditionalProperties = []infrav1.SchedulerHintAdditionalProperty{
			{Name: "dedicated", Value: infrav1.SchedulerHintAdditionalValue{Type: infrav1.SchedulerHintTypeBool, Bool: ptr.To(true)}},
			{Name: "rack", Value: infrav1.SchedulerHintAdditionalValue{Type: infrav1.SchedulerHintTypeString, String: ptr.To("r7")}},
			{Name: "weight", Value: infrav1.SchedulerHintAdditionalValue{Type: infrav1.SchedulerHintTypeNumber, Number: ptr.To(3)}},
		}
	})).Ready()
}

func TestWorkerFromVolume(t *testing.T) {
	s := harness.New(t)

	vm := s.Machine("worker", harness.RootVolume(2)).Ready().VM()

	root := harness.Only(s, "volumes", s.Inventory().Volumes)
	harness.Equal(s, "the root volume", []string{root.Name, root.Bootable, root.Status}, []string{"worker-root", "true", "in-use"})
	harness.Equal(s, "its size", root.Size, 2)
	harness.Equal(s, "the attached volume", harness.Only(s, "attachments", vm.AttachedVolumes).ID, root.ID)
	harness.Equal(s, "fields of the server's image", len(vm.Image), 0)
}

func TestAdditionalBlockDevices(t *testing.T) {
	s := harness.New(t)
	expectInCreate(s, `"destination_type":"volume"[^}]*"tag":"etcd"`)
	volume := func(name string, size int, zone infrav1.VolumeAvailabilityZone) infrav1.AdditionalBlockDevice {
		return infrav1.AdditionalBlockDevice{Name: name, SizeGiB: size, Storage: infrav1.BlockDeviceStorage{
			Type: infrav1.VolumeBlockDevice, Volume: &infrav1.BlockDeviceVolume{AvailabilityZone: &zone},
		}}
	}

	vm := s.Machine("worker", harness.Zone("az2"), harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.AdditionalBlockDevices = []infrav1.AdditionalBlockDevice{
			volume("etcd", 1, infrav1.VolumeAvailabilityZone{From: infrav1.VolumeAZFromMachine}),
			volume("logs", 3, infrav1.VolumeAvailabilityZone{From: infrav1.VolumeAZFromName, Name: ptr.To[infrav1.VolumeAZName]("az1")}),
		}
	})).Ready().VM()

	type shape struct {
		Size         int
		Zone, Server string
	}
	shapeOf := func(v volumes.Volume) shape {
		return shape{v.Size, v.AvailabilityZone, harness.Only(s, "attachments of "+v.Name, v.Attachments).ServerID}
	}
	got := map[string]shape{}
	for _, v := range s.Inventory().Volumes {
		got[v.Name] = shapeOf(v)
	}
	harness.Equal(s, "volumes", got, map[string]shape{"worker-etcd": {1, "az2", vm.ID}, "worker-logs": {3, "az1", vm.ID}})
}

func TestMachineDeploymentScales(t *testing.T) {
	s := harness.New(t)
	deployment := s.Deployment("workers", 3)
	for _, m := range s.MachinesOf("workers", 3) {
		m.Ready()
	}

	s.Patch(deployment, func() { deployment.Spec.Replicas = ptr.To[int32](1) })

	survivor := s.MachinesOf("workers", 1)[0]
	s.Eventually("one server and its port are left", func() error { return harness.Differs(len(s.Inventory().Leftovers()), 2) })
	harness.Equal(s, "the server that is left", s.Inventory().Servers[0].ID, survivor.Ready().InstanceID())
}

func TestStandaloneServer(t *testing.T) {
	s := harness.New(t, harness.NoCluster())
	group, err := s.Project.CreateSecurityGroup(s.Ctx, "jump")
	s.Must(err)

	server := s.Server("jump", func(spec *infrav1alpha1.OpenStackServerSpec) {
		spec.SecurityGroups = []infrav1.SecurityGroupParam{{ID: &group}}
	})

	s.Has(server, api.ReadyCondition, corev1.ConditionTrue, "")
	inventory := s.Inventory()
	harness.Equal(s, "status.instanceID", ptr.Deref(server.Status.InstanceID, ""), harness.Only(s, "servers", inventory.Servers).ID)
	harness.Equal(s, "security groups", harness.Only(s, "ports", inventory.Ports).SecurityGroups, []string{group})
}
