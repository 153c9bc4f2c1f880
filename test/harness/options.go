package harness

import (
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

// Option changes how a scenario is set up. Without any, its cluster uses the project's network as it is, and has no
// router, floating IP, load balancer or security group.
type Option func(*setup)

type setup struct {
	simulatorOnly, namespace                  string
	routed, tls, noCluster, externallyManaged bool
	labels                                    map[string]string
	host                                      *Scenario
	edits                                     []func(*infrav1.OpenStackClusterSpec)
}

// SimulatorOnly skips the scenario on a real cloud, and says why.
func SimulatorOnly(why string) Option { return func(s *setup) { s.simulatorOnly = why } }

// Namespace names the namespace, which otherwise gets the test's name and a random suffix.
func Namespace(name string) Option { return func(s *setup) { s.namespace = name } }

// Routed joins the project's network to the external one, as floating IPs need.
func Routed() Option { return func(s *setup) { s.routed = true } }

// TLS makes the proxy serve HTTPS, and puts its certificate into the credentials Secret.
func TLS() Option { return func(s *setup) { s.tls = true } }

// NoCluster leaves it to the test to call CreateCluster, or not to.
func NoCluster() Option { return func(s *setup) { s.noCluster = true } }

// ExternallyManaged makes an OpenStackCluster that no controller reconciles. It is ready and has no status.network.
func ExternallyManaged() Option { return func(s *setup) { s.externallyManaged = true } }

// Labels puts labels on the cluster's and the machines' objects.
func Labels(labels map[string]string) Option { return func(s *setup) { s.labels = labels } }

// InProjectOf uses another scenario's project and network, from a new namespace and through a new proxy.
// The other scenario's end checks that the project is empty.
func InProjectOf(host *Scenario) Option { return func(s *setup) { s.host = host } }

// ClusterSpec edits the OpenStackCluster before it is created.
func ClusterSpec(edit func(*infrav1.OpenStackClusterSpec)) Option {
	return func(s *setup) { s.edits = append(s.edits, edit) }
}

// APIFloatingIP makes a floating IP the control plane endpoint.
func APIFloatingIP() Option {
	return external(func(spec *infrav1.OpenStackClusterSpec) {
		spec.ControlPlaneEndpoint, spec.DisableAPIServerFloatingIP = nil, nil
	})
}

// LoadBalancer makes a load balancer the control plane endpoint.
func LoadBalancer(additionalPorts ...int) Option {
	return ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) {
		spec.ControlPlaneEndpoint = nil
		spec.APIServerLoadBalancer = &infrav1.APIServerLoadBalancer{Enabled: ptr.To(true), AdditionalPorts: additionalPorts}
	})
}

// Bastion gives the cluster a bastion, whose OpenStackServer is named BastionName.
func Bastion(options ...MachineOption) Option {
	return external(func(spec *infrav1.OpenStackClusterSpec) {
		spec.Bastion = &infrav1.Bastion{Enabled: ptr.To(true), Spec: &newBlueprint(options).Infra}
	})
}

// ManagedNetwork has the provider make a network and a router.
func ManagedNetwork() Option {
	return ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) {
		spec.Network, spec.ManagedSubnets = nil, []infrav1.SubnetSpec{{CIDR: "10.6.0.0/24"}}
		spec.DisableExternalNetwork, spec.ExternalNetwork = nil, ExternalNetwork()
	})
}

// ManagedSecurityGroups has the provider make groups for control planes and workers.
func ManagedSecurityGroups() Option {
	return ClusterSpec(func(spec *infrav1.OpenStackClusterSpec) {
		spec.ManagedSecurityGroups = &infrav1.ManagedSecurityGroups{}
	})
}

func external(edit func(*infrav1.OpenStackClusterSpec)) Option {
	return func(s *setup) {
		s.routed = true
		s.edits = append(s.edits, edit, func(spec *infrav1.OpenStackClusterSpec) {
			spec.DisableExternalNetwork, spec.ExternalNetwork = nil, ExternalNetwork()
		})
	}
}
