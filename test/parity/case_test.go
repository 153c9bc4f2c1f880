package parity

import (
	"slices"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/test/parity/dice"
)

// endpoint is how a cluster's API is reached.
type endpoint string

const (
	ownEndpoint        endpoint = "an endpoint of the user's"
	floatingIP         endpoint = "floating IP"
	suppliedFloatingIP endpoint = "floating IP of the user's"
	loadBalancer       endpoint = "load balancer"
)

// testCase is all that a seed decides. In place of an ID it holds a label, such as "{network edge}".
type testCase struct {
	Seed    int         `json:"seed"`
	Cluster clusterCase `json:"cluster"`
	// Admin gives the user the role that some fields of a port need.
	Admin        bool                         `json:"admin,omitempty"`
	Name         string                       `json:"name"`
	ControlPlane bool                         `json:"controlPlane,omitempty"`
	Zone         string                       `json:"zone,omitempty"`
	Spec         infrav1.OpenStackMachineSpec `json:"spec"`
	// Changes are made once the machine is Ready, and the first BeforeSwap of them while stock still runs.
	Changes    []change `json:"changes,omitempty"`
	BeforeSwap int      `json:"beforeSwap,omitempty"`
	// Locked locks the server before the machine is deleted.
	Locked bool `json:"locked,omitempty"`

	// networks has the name of each port's network.
	networks []string
}

type clusterCase struct {
	Endpoint        endpoint              `json:"endpoint"`
	AdditionalPorts []int                 `json:"additionalPorts,omitempty"`
	BalancerOnEdge  bool                  `json:"balancerOnEdge,omitempty"`
	Tags            []string              `json:"tags,omitempty"`
	Subnets         []infrav1.SubnetParam `json:"subnets,omitempty"`
	ManagedGroups   bool                  `json:"managedGroups,omitempty"`
}

func (c *testCase) String() string {
	text, err := yaml.Marshal(c)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func (c *testCase) hasAPIFloatingIP() bool {
	return c.ControlPlane && (c.Cluster.Endpoint == floatingIP || c.Cluster.Endpoint == suppliedFloatingIP)
}

func (c *testCase) hasMembers() bool { return c.ControlPlane && c.Cluster.Endpoint == loadBalancer }

// ports includes the one that a machine gets if it lists none.
func (c *testCase) ports() []infrav1.PortOpts {
	if len(c.Spec.Ports) == 0 {
		return []infrav1.PortOpts{{}}
	}
	return c.Spec.Ports
}

// generator draws one case. Stock builds all that it draws, unless a listed difference says otherwise.
type generator struct {
	*testCase
	dice.Dice
}

func generate(seed int) *testCase {
	g := &generator{testCase: &testCase{Seed: seed}, Dice: dice.New(seed)}
	g.drawCluster()
	g.drawServer()
	g.drawDisks()
	g.drawPorts()
	g.drawPool()
	if stockRefusal(g.testCase) == nil {
		g.drawChanges()
	}
	return g.testCase
}

// someOf returns at least one of the choices, in any order.
func someOf[T any](g *generator, choices ...T) []T {
	choices = slices.Clone(choices)
	g.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	return choices[:1+g.IntN(len(choices))]
}
