package scenarios

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// leftovers waits until the plugin lists exactly these, as "kind name cluster machine", and returns its commands.
func leftovers(s *harness.Scenario, want ...string) []string {
	s.T.Helper()
	return leftoversNaming(s, "", want...)
}

func leftoversNaming(s *harness.Scenario, named string, want ...string) (commands []string) {
	s.T.Helper()
	s.Eventually("the leftovers are listed", func() error {
		var report struct {
			Projects []struct {
				Leftovers []struct {
					Kind, Name, Cluster, Machine, Evidence, Created, State string
					Commands                                               []string
				}
			}
		}
		s.Must(json.Unmarshal([]byte(pluginPrints(s, min(len(want), 1), []string{"leftovers", "-o", "json", "--commands-for=" + named})), &report))
		var got []string
		commands = nil
		for _, l := range harness.Only(s, "projects", report.Projects).Leftovers {
			if l.Evidence == "" || l.Created == "" && l.Kind != "server group" || l.State == "" {
				return fmt.Errorf("%+v lacks evidence, an age or a state", l)
			}
			got, commands = append(got, strings.TrimSpace(fmt.Sprintln(l.Kind, l.Name, l.Cluster, l.Machine))), append(commands, l.Commands...)
		}
		return harness.Differs(got, want)
	})
	return commands
}

// runCommands uses the real client on a real cloud, if it is installed, and otherwise makes its requests.
func runCommands(s *harness.Scenario, commands []string) {
	s.T.Helper()
	if _, err := exec.LookPath("openstack"); err != nil || !s.Env.Cloud.Real() {
		for _, command := range commands {
			imitate(s, command)
		}
		return
	}
	clouds := filepath.Join(s.T.(*testing.T).TempDir(), "clouds.yaml")
	s.Must(os.WriteFile(clouds, s.CloudsYAML(), 0o600))
	shell := exec.CommandContext(s.Ctx, "sh", "-exc", strings.Join(commands, "\n"))
	shell.Env = append(os.Environ(), "OS_CLIENT_CONFIG_FILE="+clouds, "OS_CLOUD="+fixture.CloudName)
	out, err := shell.CombinedOutput()
	s.T.Logf("%s", out)
	s.Must(err)
}

func imitate(s *harness.Scenario, command string) {
	p, words := s.Project, strings.Fields(command)
	id := words[len(words)-1]
	if strings.HasPrefix(command, "openstack router remove port ") {
		s.Must(routers.RemoveInterface(s.Ctx, p.Network, words[4], routers.RemoveInterfaceOpts{PortID: id}).Err)
		return
	}
	url := map[string]string{
		"server delete --wait": p.Compute.ServiceURL("servers", id), "volume delete": p.Volume.ServiceURL("volumes", id),
		"server group delete":                  p.Compute.ServiceURL("os-server-groups", id),
		"loadbalancer delete --cascade --wait": p.LoadBalancer.ServiceURL("lbaas/loadbalancers", id) + "?cascade=true",
		"floating ip delete":                   p.Network.ServiceURL("floatingips", id), "port delete": p.Network.ServiceURL("ports", id),
		"network trunk delete": p.Network.ServiceURL("trunks", id), "router delete": p.Network.ServiceURL("routers", id),
		"network delete": p.Network.ServiceURL("networks", id), "security group delete": p.Network.ServiceURL("security-groups", id),
	}[strings.Join(words[1:len(words)-1], " ")]
	send := func(method string) error {
		response, err := p.Network.ProviderClient.Request(s.Ctx, method, url, &gophercloud.RequestOpts{OkCodes: []int{200, 202, 204}})
		if err == nil {
			err = response.Body.Close()
		}
		return err
	}
	s.Must(send(http.MethodDelete))
	if slices.Contains(words, "--wait") {
		s.Eventually(command, func() error {
			return harness.Differs(gophercloud.ResponseCodeIs(send(http.MethodGet), http.StatusNotFound), true)
		})
	}
}

func TestLeftoversOfAnAbandonedMachineAndOfARestore(t *testing.T) {
	s := harness.New(t, harness.ManagedSecurityGroups(), harness.Routed(), harness.APIFloatingIP())
	live, abandoned := s.Machine("live", harness.RootVolume(1)), s.Machine("abandoned", harness.RootVolume(1))
	forgotten := s.Machine("forgotten", harness.Spec(func(m *infrav1.OpenStackMachineSpec) { m.Trunk = true }))
	live.Ready()
	forgotten.Ready()
	s.Must(s.Project.LockServer(s.Ctx, abandoned.Ready().InstanceID()))

	// A stranger's: a server, a port, an address, and a volume with a machine's metadata, as a restored backup has.
	port, err := s.Project.CreatePort(s.Ctx, "stranger-0")
	s.Must(err)
	_, err = s.Project.CreateFloatingIP(s.Ctx)
	s.Must(err)
	model := forgotten.VM()
	flavor, err := s.Project.FlavorID(s.Ctx, tenant.Flavor)
	s.Must(err)
	stranger, err := servers.Create(s.Ctx, s.Project.Compute, servers.CreateOpts{
		Name: "stranger", FlavorRef: flavor, ImageRef: fmt.Sprint(model.Image["id"]), Networks: []servers.Network{{Port: port}},
	}, nil).Extract()
	s.Must(err)
	copied, err := volumes.Create(s.Ctx, s.Project.Volume, volumes.CreateOpts{Name: "restored", Size: 1, Metadata: model.Metadata}, nil).Extract()
	s.Must(err)
	s.Project.Keep(stranger.ID, copied.ID)
	leftovers(s)

	id := abandoned.InstanceID()
	abandoned.Delete().Says(api.InstanceLockedReason)
	annotate(s, abandoned.OpenStackMachine(), api.AbandonAnnotation, "true")
	abandoned.Gone()
	s.Must(s.Project.UnlockServer(s.Ctx, id))
	// The backup is older than one machine, and has no status.
	whilePaused(s, forgotten, func() {
		live.Has(api.PausedCondition, "True", "").ServerHas(api.PausedCondition, "True", "").DropStatus()
		force(s, forgotten.OpenStackServer(), forgotten.OpenStackMachine(), forgotten.Machine())
		s.Proxy.ResetRequests()
		of := " " + s.Namespace + "/cluster "
		listed := []string{
			"server abandoned" + of + "abandoned", "server forgotten" + of + "forgotten", "trunk forgotten-0" + of + "forgotten",
			"port abandoned-0" + of + "abandoned", "port forgotten-0" + of + "forgotten", "volume abandoned-root" + of + "abandoned",
		}
		// Both servers run, and the argument only says which project to look at.
		harness.Equal(s, "commands", len(leftovers(s, listed...)), 0)
		text := pluginPrints(s, 1, []string{"leftovers", harness.ClusterName}, "6 leftovers in project", "State:      ACTIVE", "Another one may own")
		harness.Equal(s, "a command is printed", strings.Contains(text, "openstack "), false)
		pluginPrints(s, 1, []string{"leftovers", "--commands-for", id}, "openstack server delete --wait "+id)
		commands := leftoversNaming(s, s.Namespace+"/cluster", listed...)
		for _, write := range s.Proxy.Requests().Writes() {
			s.Must(lacksAny(write.Path, "/auth/tokens"))
		}
		runCommands(s, commands)
	})
	leftovers(s)
	live.Ready()
	projectHolds(s, held{tenant.ServerKind: 1, tenant.PortKind: 1, tenant.VolumeKind: 1, tenant.FloatingIPKind: 1})
}

func TestLeftoversOfAnAbandonedCluster(t *testing.T) {
	host := harness.New(t)
	s := host.Env.New(t, harness.InProjectOf(host), harness.ManagedNetwork(), harness.ManagedSecurityGroups(), harness.APIFloatingIP(), harness.LoadBalancer())
	leftovers(host)
	infra := s.OpenStackCluster()
	annotate(s, infra, api.AbandonAnnotation, "true")
	address, cluster := infra.Spec.ControlPlaneEndpoint.Host, s.Cluster()
	s.Delete(cluster)
	s.Gone(cluster, infra)

	name, of := s.Namespace+"-cluster", " "+s.Namespace+"/cluster"
	listed := []string{
		"floating IP " + address + of, "load balancer k8s-clusterapi-cluster-" + name + "-kubeapi" + of,
		"router k8s-clusterapi-cluster-" + name + of, "network k8s-clusterapi-cluster-" + name + of,
		"security group k8s-cluster-" + name + "-secgroup-controlplane" + of, "security group k8s-cluster-" + name + "-secgroup-worker" + of,
	}
	harness.Equal(host, "commands", len(leftovers(host, listed...)), 0)
	runCommands(host, leftoversNaming(host, s.Namespace+"/cluster", listed...))
	leftovers(host)
}

func TestLeftoversOfARescuedVolumeAndOfAServerThatIsGone(t *testing.T) {
	s := harness.New(t)
	const gone = "0b5e55ed-0000-4000-8000-000000000000"
	cluster := s.Namespace + "/cluster"
	stamp := cloud.Stamp{Owner: "lost", For: cluster + "/m"}
	metadata := map[string]string{}
	stamp.AddTo(metadata)
	volume, err := volumes.Create(s.Ctx, s.Project.Volume, volumes.CreateOpts{Name: "m-data-keep", Size: 1, Metadata: metadata}, nil).Extract()
	s.Must(err)
	port, err := ports.Create(s.Ctx, s.Project.Network, ports.CreateOpts{
		Name: "m-0", NetworkID: s.Project.Net.ID, Description: stamp.AppendTo(""), DeviceID: gone, DeviceOwner: "compute:az1",
	}).Extract()
	s.Must(err)
	pluginPrints(s, 1, []string{"leftovers"}, "State:      available", gone+", which is gone")

	listed := []string{"port m-0 " + cluster + " m", "volume m-data-keep " + cluster + " m"}
	s.Must(harness.Differs(leftoversNaming(s, cluster, listed...), []string{"openstack port delete " + port.ID}))
	runCommands(s, leftoversNaming(s, volume.ID, listed...))
	leftovers(s)
}
