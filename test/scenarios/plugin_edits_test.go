package scenarios

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// checkEdit returns the command line that checks objects as a change to the scenario's cluster.
func checkEdit(t *testing.T, s *harness.Scenario, objects ...client.Object) []string {
	for _, object := range objects {
		kind, err := s.Client.GroupVersionKindFor(object)
		s.Must(err)
		object.GetObjectKind().SetGroupVersionKind(kind)
	}
	file := filepath.Join(t.TempDir(), "change.json")
	manifests, err := json.Marshal(objects)
	s.Must(errors.Join(err, os.WriteFile(file, manifests, 0o600)))
	return []string{"check", harness.ClusterName, "-f", file}
}

func TestARolloutThatWaitsForQuota(t *testing.T) {
	s := harness.New(t)
	s.Machine("control-plane", harness.ControlPlane()).Join()
	deployment := s.Deployment("workers", 2)
	for _, m := range s.MachinesOf("workers", 2) {
		m.Join()
	}
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 3))
	pluginPrints(s, 0, []string{"check", harness.ClusterName}, "No problems")

	template := &infrav1.OpenStackMachineTemplate{ObjectMeta: s.Meta("workers")}
	s.Must(s.Get(template))
	s.Create(&infrav1.OpenStackMachineTemplate{ObjectMeta: s.Meta("workers-2"), Spec: template.Spec})
	s.Patch(deployment, func() { deployment.Spec.Template.Spec.InfrastructureRef.Name = "workers-2" })

	pluginPrints(s, 1, whyAlone, "workers: rolling out, 0/2 up to date and ready; 2 machines still to be replaced, 2 of them ready", api.QuotaExceededReason)
	pluginPrints(s, 1, []string{"check", harness.ClusterName}, "instances in Nova: the manifests need 1, and the project already uses 3 of 3")
}

func TestCheckAgreesWithTheWebhooks(t *testing.T) {
	s := harness.New(t, harness.ManagedNetwork(), harness.ManagedSecurityGroups())
	s.Deployment("workers", 0)
	type spec = infrav1.OpenStackClusterSpec
	for field, edit := range map[string]func(*spec){
		"":                               sshFrom(22, 22),
		"spec.tags":                      func(c *spec) { c.Tags = []string{"blue"} },
		"spec.networkMTU":                func(c *spec) { c.NetworkMTU = ptr.To(1400) },
		"spec.managedSubnets":            func(c *spec) { c.ManagedSubnets[0].CIDR = "10.99.0.0/24" },
		"spec.identityRef.region":        func(c *spec) { c.IdentityRef.Region = "RegionOne" },
		"spec.apiServerLoadBalancer":     func(c *spec) { c.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true)} },
		"spec.controlPlaneEndpoint.port": func(c *spec) { c.ControlPlaneEndpoint.Port++ },
	} {
		cluster := s.OpenStackCluster()
		edit(&cluster.Spec)
		dryRun := s.Client.Patch(s.Ctx, cluster.DeepCopy(), client.MergeFrom(s.OpenStackCluster()), client.DryRunAll)
		if field == "" {
			s.Must(dryRun)
			pluginPrints(s, 0, checkEdit(t, s, cluster), "No problems")
			continue
		}
		harness.Equal(s, "whether the API server refuses "+field, dryRun != nil, true)
		pluginPrints(s, 1, checkEdit(t, s, cluster), preflight.ImmutableFieldReason, field)
	}

	template := &infrav1.OpenStackMachineTemplate{ObjectMeta: s.Meta("workers")}
	s.Must(s.Get(template))
	template.Spec.Template.Spec.ConfigDrive = ptr.To(true)
	pluginPrints(s, 1, checkEdit(t, s, template), "spec.template.spec.configDrive of OpenStackMachineTemplate", "Give the template a new name")
}

func TestCheckTellsWhatAnEditReplacesOrDeletes(t *testing.T) {
	s := harness.New(t, harness.Routed(), harness.ManagedSecurityGroups(), harness.Bastion(), harness.ClusterSpec(sshFrom(22, 22)))
	deployment := s.Deployment("workers", 2)
	for _, m := range s.MachinesOf("workers", 2) {
		m.Ready()
	}
	s.Must(s.Get(deployment))
	deployment.Spec.Replicas, deployment.Spec.Template.Spec.Version = ptr.To[int32](1), "v1.34.9"
	cluster := s.OpenStackCluster()
	cluster.Spec.Bastion.Enabled = ptr.To(false)
	sshFrom(2222, 2222)(&cluster.Spec)

	pluginPrints(s, 0, checkEdit(t, s, deployment, cluster), "No problems", preflight.WillDeleteReason, preflight.WillReplaceReason,
		"loses 1 machine, from 2 replicas to 1", "replaces 1 machine, for a change of its version",
		"The bastion's server and floating IP are deleted", `The security group rule "ssh" is deleted`)
}

func TestCheckCountsMachinesThatHaveNoServer(t *testing.T) {
	s := harness.New(t)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 0))
	deployment := s.Deployment("workers", 3)
	s.MachinesOf("workers", 3)
	s.Must(s.Get(deployment))
	deployment.Spec.Replicas, deployment.Spec.Template.Spec.Version = ptr.To[int32](2), "v1.34.9"
	named := checkEdit(t, s, deployment)
	losses := []string{"loses 1 machine, from 3 replicas to 2", "replaces 2 machines, for a change of its version"}
	pluginPrints(s, 1, named, losses...)

	// Given only the file, it takes one server for a sign that the group runs.
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 1))
	fileAlone := []string{"check", "-f", named[len(named)-1]}
	pluginPrints(s, 1, fileAlone, losses...)
}

func TestCheckRefusesASecretForAnotherProject(t *testing.T) {
	s := harness.New(t)
	s.Deployment("workers", 1)
	s.MachinesOf("workers", 1)[0].Ready()
	secret := s.CredentialsSecret(s.OpenStackCluster().Spec.IdentityRef.Name, anotherProject(s))

	printed := pluginPrints(s, 1, checkEdit(t, s, secret), "1 problem", api.WrongProjectReason)
	harness.Equal(s, "how often the cause is named", strings.Count(printed, api.WrongProjectReason), 1)
}
