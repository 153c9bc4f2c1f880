package harness

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	orcv1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const reportLines = 20

// boilerplate matches the fields that controller-runtime adds to every line, and that the others make redundant.
var boilerplate = regexp.MustCompile(` (controller|controllerGroup|controllerKind|namespace|name|reconcileID)="[^"]*"`)

// Report describes the scenario for whoever must find out why it failed.
func (s *Scenario) Report() string {
	var report strings.Builder
	section := func(title string, lines []string) {
		fmt.Fprintf(&report, "\n--- %s\n", title)
		for _, line := range lines {
			fmt.Fprintf(&report, "%.700s\n", strings.TrimRight(line, "\n"))
		}
	}
	section("objects in "+s.Namespace, s.describeObjects())

	var events, requests []string
	for _, e := range s.Events("") {
		events = append(events, fmt.Sprintf("%s %s/%s %s (x%d): %s", e.Type, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Count, e.Message))
	}
	section("latest Events", latest(events))
	for _, request := range s.Proxy.Requests() {
		requests = append(requests, request.Time.Format(time.TimeOnly)+" "+request.String())
	}
	section(fmt.Sprintf("latest of %d cloud requests", len(requests)), latest(requests))

	provider := s.Env.Bed.Provider
	log, _ := os.ReadFile(provider.LogPath()) // A provider that never ran has no log.
	var logged []string
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, s.Namespace) && !onlyTraced(line) {
			logged = append(logged, boilerplate.ReplaceAllString(line, ""))
		}
	}
	section("latest lines of the manager's log", latest(logged))
	if err := provider.Crashed(); err != nil {
		section("the manager has crashed", strings.Split(err.Error(), "\n"))
	}
	return report.String()
}

func (s *Scenario) describeObjects() (lines []string) {
	for _, list := range []client.ObjectList{
		&infrav1.OpenStackClusterList{}, &clusterv1.MachineList{}, &infrav1.OpenStackMachineList{},
		&infrav1alpha1.OpenStackServerList{}, &infrav1alpha1.OpenStackFloatingIPPoolList{}, &orcv1.ImageList{},
	} {
		objects, err := s.list(list)
		if err != nil {
			lines = append(lines, err.Error())
		}
		for _, object := range objects {
			title := fmt.Sprintf("%T %s", object, object.GetName())
			if object.GetDeletionTimestamp() != nil {
				title += fmt.Sprintf(", deleting, held by %v", object.GetFinalizers())
			}
			lines = append(lines, title[strings.Index(title, ".")+1:])
			for _, c := range conditionsOf(object) {
				lines = append(lines, "    "+c.String())
			}
		}
	}
	return lines
}

func conditionsOf(object client.Object) (all []shown) {
	switch object := object.(type) {
	case conditions.Getter:
		for _, c := range object.GetConditions() {
			all = append(all, show(c))
		}
	case interface{ GetConditions() []metav1.Condition }:
		// A Machine has a dozen more, which are about its Node.
		telling := []string{clusterv1.InfrastructureReadyCondition, clusterv1.DeletingCondition, orcv1.ConditionProgressing}
		for _, c := range object.GetConditions() {
			if slices.Contains(telling, c.Type) {
				all = append(all, shown{c.Type, string(c.Status), c.Reason, c.Message})
			}
		}
	}
	return all
}

func latest(lines []string) []string { return lines[max(0, len(lines)-reportLines):] }
