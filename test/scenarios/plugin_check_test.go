package scenarios

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// predict checks a machine's manifests. The plugin finds the cluster and its credentials in the management cluster.
func predict(t *testing.T, s *harness.Scenario, code int, name string, options ...harness.MachineOption) []preflight.Finding {
	machine, infra := s.MachineObjects(name, options...)
	machine.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Machine"))
	infra.SetGroupVersionKind(infrav1.SchemeGroupVersion.WithKind("OpenStackMachine"))
	manifests, err := json.Marshal([]any{machine, infra})
	s.Must(err)
	file := filepath.Join(t.TempDir(), name+".json")
	s.Must(os.WriteFile(file, manifests, 0o600))

	var report preflight.Report
	s.Must(json.Unmarshal([]byte(pluginPrints(s, code, []string{"check", "-f", file, "-o", "json"})), &report))
	return report.Findings
}

func TestCheckPredictsWhatTheControllersSay(t *testing.T) {
	s := harness.New(t)
	const noSuchID = "00000000-0000-4000-8000-000000000000"
	type spec = infrav1.OpenStackMachineSpec
	s.Create(s.BootstrapSecret("large", strings.Repeat("a line of bootstrap data\n", 2200)))
	mistakes := map[string]harness.MachineOption{
		"image": harness.Image("flatcar-nope"), "image-id": harness.ImageID(noSuchID), "image-ref": harness.ImageRef("nope"),
		"flavor": harness.Flavor("nope"), "zone": harness.Zone("nope"),
		"bootstrap": harness.Bootstrap("nope"), "bootstrap-size": harness.Bootstrap("large"),
		"keypair": harness.Spec(func(m *spec) { m.SSHKeyName = "nope" }),
		"server-group": harness.Spec(func(m *spec) {
			m.ServerGroup = &infrav1.ServerGroupParam{Filter: &infrav1.ServerGroupFilter{Name: ptr.To("nope")}}
		}),
		"security-group": harness.Spec(func(m *spec) {
			m.SecurityGroups = []infrav1.SecurityGroupParam{{Filter: &infrav1.SecurityGroupFilter{Name: "nope"}}}
		}),
		"volume-type": harness.Spec(func(m *spec) {
			m.RootVolume = &infrav1.RootVolume{SizeGiB: 1, BlockDeviceVolume: infrav1.BlockDeviceVolume{Type: "nope"}}
		}),
	}

	predictions := map[string]preflight.Finding{}
	for name, mistake := range mistakes {
		predictions[name] = harness.Only(s, "findings for "+name, predict(t, s, 1, name, mistake))
	}
	harness.Equal(s, "findings for a good machine", predict(t, s, 0, "good"), nil)
	for _, write := range s.Proxy.Requests().Writes() {
		s.Must(lacksAny(write.Path, "/auth/tokens"))
	}

	for name, mistake := range mistakes {
		s.Machine(name, mistake)
	}
	for name, predicted := range predictions {
		sentence, _, _ := strings.Cut(predicted.Message, ". ")
		s.Existing(name).Says(predicted.Reason, strings.TrimSuffix(sentence, "."))
	}
	s.Machine("good").Ready()

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 1))
	harness.Equal(s, "findings for a machine that has its server", predict(t, s, 0, "good"), nil)
	full := harness.Only(s, "findings for one more", predict(t, s, 1, "one-more"))
	s.Machine("one-more").Says(full.Reason, "Quota exceeded for instances")
	s.Must(lacksAny(full.Message, "Quota exceeded for instances"))
}

func TestCheckLeavesRoomForARollout(t *testing.T) {
	s := harness.New(t)
	deployment := s.Deployment("workers", 2)
	for _, m := range s.MachinesOf("workers", 2) {
		m.Ready()
	}
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 2))
	pluginPrints(s, 0, []string{"check", harness.ClusterName}, "No problems in manifests for 2 machines", "Not checked")
	pluginPrints(s, 2, []string{"check", "nope"}, `found no Cluster "nope"`)

	template := &infrav1.OpenStackMachineTemplate{ObjectMeta: s.Meta("workers")}
	s.Must(errors.Join(s.Get(template), s.Get(deployment)))
	template.SetGroupVersionKind(infrav1.SchemeGroupVersion.WithKind("OpenStackMachineTemplate"))
	deployment.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineDeployment"))
	file := filepath.Join(t.TempDir(), "change.json")
	write := func() {
		manifests, err := json.Marshal([]any{template, deployment})
		s.Must(errors.Join(err, os.WriteFile(file, manifests, 0o600)))
	}
	write()
	pluginPrints(s, 0, []string{"check", harness.ClusterName, "-f", file}, "No problems")

	template.Name, deployment.Spec.Template.Spec.InfrastructureRef.Name = "workers-2", "workers-2"
	write()
	for _, args := range [][]string{{"check", harness.ClusterName, "-f", file}, {"check", "-f", file}} {
		pluginPrints(s, 1, args, "1 more for the rollout", "instances in Nova: the manifests need 1, and the project already uses 2 of 2")
	}
	deployment.Spec.Rollout.Strategy.RollingUpdate.MaxSurge = ptr.To(intstr.FromInt(0))
	write()
	pluginPrints(s, 0, []string{"check", harness.ClusterName, "-f", file}, "No problems")
}

func TestCheckCountsWhatAClusterTakes(t *testing.T) {
	s := harness.New(t, harness.NoCluster(), harness.ManagedNetwork(), harness.ManagedSecurityGroups(), harness.LoadBalancer(8443), harness.Bastion())
	s.SetCredentials([]byte("clouds: {}"))
	s.CreateCluster()
	clouds := filepath.Join(t.TempDir(), "clouds.yaml")
	s.Must(os.WriteFile(clouds, s.CloudsYAML(), 0o600))
	quotas := func() (needed, used map[string]int) {
		check := pluginCommand(s.Ctx, s, "check", harness.ClusterName, "--os-cloud", fixture.CloudName, "-o", "json")
		check.Env = append(check.Env, "OS_CLIENT_CONFIG_FILE="+clouds)
		out, err := check.Output()
		var report preflight.Report
		if err := errors.Join(err, json.Unmarshal(out, &report)); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		needed, used = map[string]int{}, map[string]int{}
		for _, quota := range report.Quotas {
			needed[quota.Resource], used[quota.Resource] = quota.Needed, quota.Used
		}
		return needed, used
	}
	// The first look has Neutron make the project's default group.
	quotas()
	needed, used := quotas()
	for name, quota := range map[string]tenant.Quota{
		"security_group_rule": tenant.SecurityGroupRules, "security_group": tenant.SecurityGroups, "floatingip": tenant.FloatingIPs,
		"network": tenant.Networks, "router": tenant.Routers, "load_balancer": tenant.LoadBalancers, "instances": tenant.Instances,
	} {
		s.Must(s.Project.SetQuota(s.Ctx, quota, used[name]+needed[name]))
	}

	s.SetCredentials(s.CloudsYAML())
	s.ClusterReady()
	s.Eventually("the bastion is ready", func() error {
		return harness.Differs(ptr.Deref(s.OpenStackCluster().Status.Bastion, infrav1.BastionStatus{}).FloatingIP != "", true)
	})
	after, _ := quotas()
	harness.Equal(s, "what is still needed", after, nil)
}
