package preflight_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
	"github.com/capo-candor/candor/pkg/view"
)

const (
	clusterKind, templateKind = "OpenStackCluster", "OpenStackMachineTemplate"
	nothing                   = "{filter: {name: nope}}"
)

var (
	specOf  = map[string]string{clusterKind: "spec", templateKind: "spec.template.spec"}
	tooLong = strings.Repeat("x", 256)
)

// mistakes has a wrong value for each field that is checked, by its name in v1beta1. The three lists of rules share theirs.
var mistakes = map[string]map[string]string{
	clusterKind: {
		"identityRef.type": "Vault", "identityRef.name": "nope", "identityRef.cloudName": "nope", "identityRef.region": "nope",
		"tags": "[a, a]", "network": nothing, "subnets": "[" + nothing + "]", "primarySubnet": "{id: nope}", "router": nothing,
		"managedSubnets[].cidr": "2001:db8::/64", "managedSubnets[].dnsNameservers": "[dns.example]",
		"managedSubnets[].allocationPools[].start": "10.6.0.1", "managedSubnets[].allocationPools[].end": "10.6.1.9",
		"networkMTU": "9", "disablePortSecurity": "true", "externalNetwork": nothing, "disableExternalNetwork": "true",
		"externalRouterIPs[].fixedIP": "here", "externalRouterIPs[].subnet": nothing,
		"apiServerPort": "0", "apiServerFixedIP": "10.7.0.5", "apiServerFloatingIP": "203.0.113.250", "controlPlaneEndpoint": "{host: api.example}",
		"apiServerLoadBalancer.additionalPorts": "[70000]", "apiServerLoadBalancer.allowedCIDRs": `["2001:db8::/32"]`,
		"apiServerLoadBalancer.provider": "nope", "apiServerLoadBalancer.flavor": "nope", "apiServerLoadBalancer.availabilityZone": "nope",
		"apiServerLoadBalancer.network": nothing, "apiServerLoadBalancer.subnets": "[{id: nope}]",
		"apiServerLoadBalancer.monitor.delay": "-1", "apiServerLoadBalancer.monitor.timeout": "-1",
		"apiServerLoadBalancer.monitor.maxRetries": "11", "apiServerLoadBalancer.monitor.maxRetriesDown": "11",
		"RULE.name": `""`, "RULE.description": tooLong, "RULE.direction": "in", "RULE.etherType": "ipv4", "RULE.protocol": "http",
		"RULE.portRangeMin": "70000", "RULE.portRangeMax": "70000", "RULE.remoteGroupID": noSuchID, "RULE.remoteIPPrefix": "office", "RULE.remoteManagedGroups": "[all]",
		"controlPlaneAvailabilityZones": "[nope]", "bastion.spec": "null", "bastion.availabilityZone": "nope", "bastion.floatingIP": "203.0.113.250",
	},
	templateKind: {
		"providerID": "openstack:///1", "flavor": "nope", "flavorID": "nope", "image": nothing, "sshKeyName": "nope", "tags": "[a/b]",
		"securityGroups": "[" + nothing + "]", "serverGroup": nothing, "serverMetadata[].key": "a/b", "serverMetadata[].value": tooLong,
		"identityRef": "{name: nope, cloudName: openstack}", "floatingIPPoolRef": "{apiGroup: infrastructure.cluster.x-k8s.io, kind: OpenStackFloatingIPPool, name: nope}",
		"rootVolume.sizeGiB": "0", "rootVolume.type": "nope", "rootVolume.availabilityZone.from": "Host", "rootVolume.availabilityZone.name": "nope",
		"additionalBlockDevices[].name": "root", "additionalBlockDevices[].sizeGiB": "0", "additionalBlockDevices[].storage.type": "Disk",
		"additionalBlockDevices[].storage.volume.type":                  "nope",
		"additionalBlockDevices[].storage.volume.availabilityZone.from": "Machine", "additionalBlockDevices[].storage.volume.availabilityZone.name": "nope",
		"schedulerHintAdditionalProperties[].value.type": "Text", "schedulerHintAdditionalProperties[].value.number": "null",
		"schedulerHintAdditionalProperties[].value.bool": "true", "schedulerHintAdditionalProperties[].value.string": "a",
		"ports[].network": nothing, "ports[].description": tooLong, "ports[].nameSuffix": tooLong, "ports[].tags": "[" + tooLong + "]",
		"ports[].fixedIPs[].subnet": nothing, "ports[].fixedIPs[].ipAddress": "here", "ports[].securityGroups": "[" + nothing + "]",
		"ports[].adminStateUp": "false", "ports[].macAddress": "fa:16", "ports[].vnicType": "sriov",
		"ports[].allowedAddressPairs[].ipAddress": "pods", "ports[].allowedAddressPairs[].macAddress": "fa:16",
	},
}

// switches have no value that is wrong in every cloud. They are true or false, and decide what else is checked.
var switches = []string{
	"disableAPIServerFloatingIP", "apiServerLoadBalancer.enabled", "managedSecurityGroups.allowAllInClusterTraffic", "controlPlaneOmitAvailabilityZone",
	"bastion.enabled", "configDrive", "trunk", "ports[].trunk", "ports[].disablePortSecurity", "ports[].propagateUplinkStatus",
}

func mistakesOf(kind string) map[string]string {
	all := map[string]string{}
	for field, value := range mistakes[kind] {
		for _, list := range []string{"allNodes", "controlPlaneNodes", "workerNodes"} {
			all[strings.Replace(field, "RULE", "managedSecurityGroups."+list+"SecurityGroupRules[]", 1)] = value
		}
	}
	return all
}

// inVersion gives the whole path of a field of v1beta1's spec.
func inVersion(version, kind, field string) string {
	return view.Path("infrastructure.cluster.x-k8s.io/"+version, kind, specOf[kind]+"."+field)
}

// unaccounted lists the fields below a path that are not among the known ones.
func unaccounted(schema *manifest.Schema, path string, known []string) (fields []string) {
	switch {
	case slices.Contains(known, path):
	case schema.Items != nil:
		return unaccounted(schema.Items, path+"[]", known)
	case schema.Fields == nil:
		return []string{path}
	default:
		for name, inner := range schema.Fields {
			fields = append(fields, unaccounted(inner, path+"."+name, known)...)
		}
	}
	return fields
}

func TestEveryFieldIsCheckedOrListedAsNotChecked(t *testing.T) {
	for _, version := range []string{"v1beta1", "v1beta2"} {
		for kind, spec := range specOf {
			var known []string
			for _, field := range slices.Concat(slices.Collect(maps.Keys(mistakesOf(kind))), slices.Collect(maps.Keys(preflight.UncheckedFields)), switches) {
				known = append(known, inVersion(version, kind, field))
			}
			if fields := unaccounted(preflight.SchemaOf(kind, version == "v1beta2").At(spec), spec, known); len(fields) > 0 {
				t.Errorf("nothing is said of these fields of a %s in %s: %v", kind, version, fields)
			}
		}
	}
	manual, err := os.ReadFile("../../docs/plugin.md")
	must(t, err)
	for field := range preflight.UncheckedFields {
		if !strings.Contains(string(manual), "`"+field+"`") {
			t.Errorf("the manual does not list %s", field)
		}
	}
}

func everyField(t *testing.T, version string) (objects []*unstructured.Unstructured) {
	text, err := os.ReadFile("testdata/every-field-" + version + ".yaml")
	must(t, err)
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		object := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(document), object))
		objects = append(objects, object)
	}
	return objects
}

// set takes "[]" for a list's first item.
func set(holder map[string]any, path string, value any) {
	step, rest, goesOn := strings.Cut(path, ".")
	name, isList := strings.CutSuffix(step, "[]")
	switch {
	case !goesOn:
		holder[name] = value
	case isList && holder[name] == nil:
		holder[name] = []any{map[string]any{}}
		set(holder, path, value)
	case isList:
		set(holder[name].([]any)[0].(map[string]any), rest, value)
	default:
		if holder[name] == nil {
			holder[name] = map[string]any{}
		}
		set(holder[name].(map[string]any), rest, value)
	}
}

func (p *project) checkObjects(t *testing.T, objects []*unstructured.Unstructured) preflight.Report {
	encoded, err := json.Marshal(objects)
	must(t, err)
	p.manifests = filepath.Join(t.TempDir(), "objects.json")
	must(t, os.WriteFile(p.manifests, append(encoded, '\n'), 0o600))
	report, err := p.try(t)
	must(t, err)
	return report
}

func TestAWrongValueInAnyFieldIsAProblem(t *testing.T) {
	p := newProject(t)
	for _, version := range []string{"v1beta1", "v1beta2"} {
		good := p.checkObjects(t, everyField(t, version))
		if good.Count(preflight.Problem)+good.Count(preflight.Unchecked) > 0 {
			t.Fatalf("the good cluster has findings in %s: %+v", version, good.Findings)
		}
		for _, field := range []string{"ports[].hostID", "ports[].profile", "ports[].valueSpecs", "schedulerHintAdditionalProperties[].name"} {
			if !strings.Contains(fmt.Sprint(good.NotChecked), field+": ") {
				t.Errorf("the report does not list %s as not checked", field)
			}
		}

		for index, kind := range []string{clusterKind, templateKind} {
			for field, text := range mistakesOf(kind) {
				if field == "primarySubnet" && version == "v1beta1" {
					continue
				}
				var value any
				must(t, yaml.Unmarshal([]byte(text), &value))
				objects, path := everyField(t, version), inVersion(version, kind, field)
				if flag, isFlag := value.(bool); isFlag && strings.Contains(field, "disable") && version == "v1beta2" {
					value = !flag
				}
				if field == "flavorID" {
					unstructured.RemoveNestedField(objects[index].Object, "spec", "template", "spec", "flavor")
				}
				set(objects[index].Object, path, value)
				report := p.checkObjects(t, objects)
				if report.Count(preflight.Problem) == 0 || strings.Contains(fmt.Sprint(report.Findings), "has no field") {
					t.Errorf("%s: %s of %s gives %+v", version, text, path, report.Findings)
				}
			}
		}
	}
}

func TestBothVersionsReadAlike(t *testing.T) {
	older, newer := everyField(t, "v1beta1"), everyField(t, "v1beta2")
	for i := range newer {
		view.Convert(newer[i])
		if diff := cmp.Diff(older[i].Object["spec"], newer[i].Object["spec"]); diff != "" {
			t.Errorf("%s (-v1beta1 +v1beta2):\n%s", older[i].GetKind(), diff)
		}
	}
}

func TestV1beta2IsCheckedInItsOwnNames(t *testing.T) {
	p := newProject(t)
	p.manifests = "testdata/every-field-v1beta2.yaml"
	const note = "Note NotChecked: CAPO v0.15 and later serve v1beta2. Candor and CAPO v0.14 serve only v1beta1. @2 @"
	p.expect(t, nil, note)
	p.expect(t, []string{"198.51.100.7", "office"}, `spec.apiServer.managedLoadBalancer.allowedCIDRs[1] is "office", which is neither an IP address nor a CIDR. @22`, note)
	p.expect(t, []string{"port: 6443", "prot: 6443"}, "has no field spec.apiServer.prot. @16", note)

	report := p.expect(t, []string{"enableExternalNetwork: true", "disableExternalNetwork: false", "flavor: {filter: {name: m1.small}}", "flavor: m1.small"},
		"has no field spec.disableExternalNetwork", "spec.bastion.spec.flavor must be a mapping, not text", note)
	if got := report.Findings[0].Advice + " " + report.Findings[1].Advice; got != "Write it as enableExternalNetwork: true. Write the name as flavor.filter.name." {
		t.Errorf("the advice is %q", got)
	}
}
