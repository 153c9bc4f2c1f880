package scenarios

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func byHand(s *harness.Scenario, service *gophercloud.ServiceClient, method, path, body string) {
	s.T.Helper()
	_, err := tenant.Send(s.Ctx, service, method, path, body)
	s.Must(err)
}

// everyoneIsTold looks at the Warning of an object, the summary and the plugin.
func everyoneIsTold(s *harness.Scenario, object, reason string, texts ...string) {
	s.T.Helper()
	s.HasEvent(object, reason, texts...)
	magnumShows(s, append(texts, reason+": ")...)
	pluginPrints(s, 1, []string{"why"}, append(texts, reason)...)
}

func allIsWell(s *harness.Scenario) {
	s.T.Helper()
	magnumShows(s, "MachinesReady: ")
	pluginPrints(s, 0, []string{"why"})
}

func TestTheWayToTheAPIIsPutBack(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer(), harness.APIFloatingIP())
	machines := []*harness.Machine{s.Machine("a", harness.ControlPlane()), s.Machine("b", harness.ControlPlane())}
	for _, m := range machines {
		m.Join()
	}
	// isWhole waits for a way in that lacks the resource with an ID.
	isWhole := func(without string) (in tenant.Inventory) {
		s.Eventually("the way to the API is whole", func() (err error) {
			if in, err = s.Project.Inventory(s.Ctx); err != nil || len(in.LoadBalancers) != 1 || in.LoadBalancers[0].ID == without {
				return errors.Join(err, errors.New("the load balancer is not back"))
			}
			active := slices.DeleteFunc(slices.Clone(in.Members), func(m pools.Member) bool { return m.ID == without || m.ProvisioningStatus != "ACTIVE" })
			attached := slices.ContainsFunc(in.FloatingIPs, func(ip floatingips.FloatingIP) bool { return ip.PortID == in.LoadBalancers[0].VipPortID })
			return errors.Join(harness.Differs(len(active), len(machines)), harness.Differs(attached, true), harness.Differs(in.LoadBalancers[0].ProvisioningStatus, "ACTIVE"))
		})
		allIsWell(s)
		return in
	}

	in := isWhole("")
	member := in.Members[0]
	byHand(s, s.Project.LoadBalancer, http.MethodDelete, "lbaas/pools/"+in.LoadBalancers[0].Pools[0].ID+"/members/"+member.ID, "")
	isWhole(member.ID)
	s.HasEvent("", api.SyncedEvent, "Put back the control plane's member")

	byHand(s, s.Project.LoadBalancer, http.MethodDelete, "lbaas/loadbalancers/"+in.LoadBalancers[0].ID+"?cascade=true", "")
	in = isWhole(in.LoadBalancers[0].ID)
	s.HasEvent(harness.ClusterName, api.SyncedEvent, "put back load balancer")

	address := in.FloatingIPs[0]
	s.Project.Keep(address.ID)
	byHand(s, s.Project.Network, http.MethodPut, "floatingips/"+address.ID, `{"floatingip": {"port_id": null}}`)
	isWhole("")
	s.Eventually("the address is marked as kept", func() error {
		return harness.Differs(s.OpenStackCluster().Annotations[api.KeptAddressAnnotation], address.FloatingIP)
	})
	for _, m := range machines {
		m.NeverLapsed()
	}
}

func TestARouterWithoutItsGateway(t *testing.T) {
	s := harness.New(t, harness.ManagedNetwork())
	s.Machine("control-plane", harness.ControlPlane()).Join()
	status := s.OpenStackCluster().Status
	metric := `^candor_cluster_drifted\{cluster_name="cluster",cluster_namespace="` + s.Namespace + `",reason="RouterDrifted"\} 1$`

	byHand(s, s.Project.Network, http.MethodPut, "routers/"+status.Router.ID, `{"router": {"external_gateway_info": {}}}`)
	s.Has(s.OpenStackCluster(), api.InSyncCondition, corev1.ConditionFalse, api.RouterDriftedReason)
	everyoneIsTold(s, harness.ClusterName, api.RouterDriftedReason, "Router "+status.Router.Name+" lacks its gateway to network "+tenant.ExternalNetwork)
	scrapeMatches(s, true, metric)
	s.Has(s.OpenStackCluster(), api.ReadyCondition, corev1.ConditionTrue, "")

	byHand(s, s.Project.Network, http.MethodPut, "routers/"+status.Router.ID, `{"router": {"external_gateway_info": {"network_id": "`+status.ExternalNetwork.ID+`"}}}`)
	allIsWell(s)
	scrapeMatches(s, false, metric)
}

func TestAPortThatIsChangedByHand(t *testing.T) {
	s := harness.New(t, harness.ManagedSecurityGroups())
	m := s.Machine("node", harness.ControlPlane()).Join()
	port, group := harness.Only(s, "ports", s.Inventory().Ports), s.OpenStackCluster().Status.ControlPlaneSecurityGroup

	s.Must(s.Project.UpdatePort(s.Ctx, port.ID, `"security_groups": []`))
	everyoneIsTold(s, m.Name, api.PortDriftedReason, "Port node-0 lacks security group "+group.Name)
	scrapeMatches(s, true, `^candor_machines_drifted\{cluster_name="cluster",cluster_namespace="`+s.Namespace+`",reason="PortDrifted"\} 1$`)

	s.Must(s.Project.UpdatePort(s.Ctx, port.ID, `"admin_state_up": false, "security_groups": ["`+group.ID+`"]`))
	m.Has(api.InSyncCondition, corev1.ConditionFalse, api.PortDriftedReason, "Port node-0 is set down.")

	s.Must(s.Project.UpdatePort(s.Ctx, port.ID, `"admin_state_up": true`))
	allIsWell(s)
	m.NeverLapsed()
}

func TestAVolumeThatIsDetachedByHand(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("node", harness.ControlPlane(), withDataVolume).Join()
	volume := harness.Only(s, "volumes", s.Inventory().Volumes)
	s.Project.Keep(volume.ID)

	s.Must(s.Project.DetachVolume(s.Ctx, m.InstanceID(), volume.ID))
	everyoneIsTold(s, m.Name, api.VolumeDriftedReason, "Volume node-data is detached from its server (detach_volume at ", "by user "+s.Project.UserID)
	m.NeverLapsed()
}

func TestAServerThatIsResizedAndRebuiltByHand(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("node", harness.ControlPlane()).Join()
	vm := m.VM()
	smallID, err := s.Project.FlavorID(s.Ctx, tenant.Flavor)
	s.Must(err)
	small, err := flavors.Get(s.Ctx, s.Project.Compute, smallID).Extract()
	s.Must(err)
	larger, err := flavors.Create(s.Ctx, s.Project.Admin.Compute, flavors.CreateOpts{Name: s.Unique("larger"), VCPUs: 1, RAM: small.RAM + 1, Disk: &small.Disk}).Extract()
	s.Must(err)
	defer func() { s.Must(flavors.Delete(s.Ctx, s.Project.Admin.Compute, larger.ID).Err) }()

	s.Must(s.Project.ResizeServer(s.Ctx, vm.ID, larger.ID))
	everyoneIsTold(s, m.Name, api.ServerDriftedReason, "has the flavor "+larger.Name+" in place of "+tenant.Flavor+" (resize at ", "by user "+s.Project.UserID)

	s.Eventually("Nova accepts the rebuild", func() error { return s.Project.RebuildServer(s.Ctx, vm.ID, vm.Image["id"].(string)) })
	m.Has(api.InSyncCondition, corev1.ConditionFalse, api.ServerDriftedReason, "was rebuilt (rebuild at ").Ready()
}

func TestManagedRulesThatAreChangedByHand(t *testing.T) {
	s := harness.New(t, harness.ManagedSecurityGroups())
	group := s.OpenStackCluster().Status.ControlPlaneSecurityGroup
	rule, err := tenant.Find(s.Ctx, s.Project.Network, "security-group-rules?port_range_min=6443", "")
	s.Must(err)

	byHand(s, s.Project.Network, http.MethodDelete, "security-group-rules/"+rule, "")
	s.HasEvent(harness.ClusterName, api.SyncedEvent, `put back the rule "ingress IPv4 tcp 6443`, group.Name)

	byHand(s, s.Project.Network, http.MethodPost, "security-group-rules", `{"security_group_rule": {"direction": "ingress", "protocol": "tcp",
		"port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": "192.0.2.0/24", "security_group_id": "`+group.ID+`"}}`)
	s.HasEvent(harness.ClusterName, api.SyncedEvent, `removed the rule "ingress IPv4 tcp 22 for 192.0.2.0/24"`, group.Name)
}

func TestSettingsThatUpstreamDrops(t *testing.T) {
	s := harness.New(t, harness.LoadBalancer(), harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) {
		balancer := spec.APIServerLoadBalancer
		balancer.AllowedCIDRs, balancer.Provider, balancer.Flavor = []string{"198.51.100.0/33"}, ptr.To("f5"), ptr.To("large")
		spec.ControlPlaneAvailabilityZones = []string{"az9"}
	}))
	everyoneIsTold(s, harness.ClusterName, api.SettingDroppedReason, `"198.51.100.0/33", which is no IPv4`, `in place of "f5"`, `lacks the flavor "large"`, `"az9"`)
}

func TestACredentialThatExpiresInTwoDays(t *testing.T) {
	s := harness.New(t)
	s.Machine("control-plane", harness.ControlPlane()).Join()
	expires := time.Now().UTC().Add(48 * time.Hour).Truncate(time.Second)
	credential, err := s.Project.CreateApplicationCredential(s.Ctx, &expires)
	s.Must(err)
	s.Secret(credential.Secret)
	metric := `^candor_credentials_expiry_timestamp_seconds\{cluster_name="cluster",cluster_namespace="` + s.Namespace + `"\} `

	s.SetCredentials(s.CloudsYAML(func(entry *clientconfig.Cloud) {
		entry.AuthType = clientconfig.AuthV3ApplicationCredential
		entry.AuthInfo = &clientconfig.AuthInfo{AuthURL: entry.AuthInfo.AuthURL, ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
	}))
	everyoneIsTold(s, harness.ClusterName, api.CredentialsExpiringReason, expires.Format(time.RFC3339))
	scrapeMatches(s, true, metric+regexp.QuoteMeta(fmt.Sprint(float64(expires.Unix())))+"$")

	s.SetCredentials(s.CloudsYAML())
	allIsWell(s)
	scrapeMatches(s, false, metric)
}

func TestWhatAddOnsAddIsNoDrift(t *testing.T) {
	s := harness.New(t, harness.ManagedNetwork(), harness.ManagedSecurityGroups(), harness.LoadBalancer(), harness.APIFloatingIP(),
		harness.ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) {
			spec.Tags, spec.NetworkMTU, spec.APIServerLoadBalancer.AllowedCIDRs = []string{"prod"}, ptr.To(1400), []string{"192.0.2.7", "198.51.100.0/24"}
			spec.ManagedSubnets[0].DNSNameservers = []string{"192.0.2.54", "192.0.2.53"}
		}))
	m := s.Machine("node", harness.ControlPlane(), harness.RootVolume(1), withDataVolume, harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.Trunk, spec.Tags, spec.ServerMetadata = true, []string{"blue"}, []infrav1.ServerMetadata{{Key: "team", Value: "blue"}}
		spec.Ports = []infrav1.PortOpts{{ResolvedPortSpecFields: infrav1.ResolvedPortSpecFields{AllowedAddressPairs: []infrav1.AddressPair{{IPAddress: "192.0.2.10"}}}}}
	})).Join()
	added, err := s.Project.ActAsAddOns(s.Ctx, m.InstanceID(), m.OpenStackServer().Status.Resources.Ports[0].ID)
	s.Must(err)

	start := time.Now()
	for _, list := range []string{"ports", "networks", "subnets", "routers", "security-groups", "floatingips", "loadbalancers", "listeners", "pools", "healthmonitors", "volumes/detail"} {
		s.Eventually("the list of "+list+" has been read twice", func() error {
			reads := slices.DeleteFunc(s.Proxy.Requests().Since(start), func(r faults.Request) bool {
				return !strings.HasSuffix(r.Path, "/"+list) || !strings.Contains(r.Query, "limit=") || r.Status != http.StatusOK
			})
			return harness.Differs(len(reads) >= 2, true)
		})
	}
	allIsWell(s)
	for _, event := range s.Events("") {
		if event.Reason == api.SyncedEvent || event.Reason == api.RestoringReason || strings.HasSuffix(event.Reason, "Drifted") || event.Reason == api.SettingDroppedReason {
			t.Errorf("%s: %s", event.Reason, event.Message)
		}
	}
	harness.Equal(s, "whole reconciles of the cluster", len(s.Proxy.Requests().Since(start).Where(faults.Compute, http.MethodGet, "os-availability-zone")), 0)

	byHand(s, s.Project.LoadBalancer, http.MethodDelete, "lbaas/loadbalancers/"+added.BalancerID, "")
	s.Project.Keep(added.VolumeID)
	m.Delete().Gone()
	s.Must(s.Project.DeletePort(s.Ctx, added.PortID))
}
