package parity

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
)

func TestSeedFixesTheCase(t *testing.T) {
	for seed := range 100 {
		if first, second := generate(seed).String(), generate(seed).String(); first != second {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, first, second)
		}
	}
}

// A new field of CAPO's fails this test until the generator draws it.
func TestGeneratorDrawsEveryField(t *testing.T) {
	all, drawn := sets.New[string](), sets.New[string]()
	for _, c := range generateAll(0, 500) {
		if stockRefusal(c) == nil {
			walkFields(reflect.ValueOf(c.Spec), "spec", func(path string, set bool) {
				if all.Insert(path); set {
					drawn.Insert(path)
				}
			})
		}
	}
	// A machine's copy is what starts with a providerID.
	if never := sets.List(all.Difference(drawn)); !slices.Equal(never, []string{"spec.ProviderID"}) {
		t.Errorf("these fields are never drawn: %v", never)
	}
}

// walkFields does not enter filters, which both providers turn into queries with the same library.
func walkFields(value reflect.Value, path string, visit func(path string, set bool)) {
	switch value.Kind() {
	case reflect.Pointer:
		walkFields(value.Elem(), path, visit)
	case reflect.Slice:
		for i := range value.Len() {
			walkFields(value.Index(i), path, visit)
		}
	case reflect.Struct:
		for i := range value.NumField() {
			name := value.Type().Field(i).Name
			if visit(path+"."+name, !value.Field(i).IsZero()); name != "Filter" {
				walkFields(value.Field(i), path+"."+name, visit)
			}
		}
	}
}

// riskyShapes are those in which providers are apt to differ.
func riskyShapes() map[string]func(*testCase) bool {
	shapes := map[string]func(*testCase) bool{
		"a locked server":    func(c *testCase) bool { return c.Locked },
		"an administrator":   func(c *testCase) bool { return c.Admin },
		"a pool's address":   func(c *testCase) bool { return c.Spec.FloatingIPPoolRef != nil },
		"additional members": func(c *testCase) bool { return c.hasMembers() && len(c.Cluster.AdditionalPorts) > 0 },
		"one nameSuffix on two networks": func(c *testCase) bool {
			named := slices.DeleteFunc(slices.Clone(c.Spec.Ports), func(port infrav1.PortOpts) bool { return port.NameSuffix == nil })
			return len(named) > 1 && *named[0].NameSuffix == *named[1].NameSuffix
		},
		// Candor looks at members when it takes over, and else seldom.
		"a member in ERROR at the swap": func(c *testCase) bool {
			return slices.ContainsFunc(c.Changes[:c.BeforeSwap], func(made change) bool { return made.Action == failMember })
		},
		"the API floating IP off the cluster's network": func(c *testCase) bool {
			return c.hasAPIFloatingIP() && !slices.Contains(c.networks, nodesNetwork)
		},
	}
	for _, a := range actions {
		shapes[a.name] = func(c *testCase) bool {
			// A second change to a volume, such as a snapshot, could hide what a provider does about the first.
			return slices.ContainsFunc(c.Changes, func(made change) bool {
				return made.Action == a.name && !slices.ContainsFunc(c.Changes, func(other change) bool {
					return other != made && other.Target == made.Target && isKind(made.Target, "volume")
				})
			})
		}
	}
	return shapes
}

// If a change to the generator fails this test, choose another defaultSeed.
func TestDefaultCasesHaveEveryRiskyShape(t *testing.T) {
	compared := slices.DeleteFunc(generateAll(defaultSeed, defaultCases), func(c *testCase) bool { return stockRefusal(c) != nil })
	for name, matches := range riskyShapes() {
		if !slices.ContainsFunc(compared, matches) {
			t.Errorf("no default case that stock builds has this: %s", name)
		}
	}
}
