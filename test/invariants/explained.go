package invariants

import (
	"regexp"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
)

var (
	// validReason is what a Machine's conditions accept. Any other reason breaks Cluster API's status patch.
	validReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$`)
	// debris is a pointer, a bad format verb, JSON, HTML, a traceback or a request ID.
	debris = regexp.MustCompile(`0x[0-9a-f]{8}|%!\w?\(|<nil>|\{"\w+":|(?i:</?(html|body|br|h1)\b)|Traceback \(most|req-[0-9a-f]{8}-`)
)

// silentMachines finds the machines that say nothing now.
func silentMachines(h History) []Violation {
	found := findings{invariant: Explained}
	for _, machine := range h.Machines.Live() {
		ready := conditions.Get(machine, api.ReadyCondition)
		switch {
		case ready == nil:
			found.addf("OpenStackMachine %s has no Ready condition", machine.Name)
		case ready.Status == corev1.ConditionTrue && !machine.Status.Ready:
			found.addf("OpenStackMachine %s is not ready, but its Ready condition is True", machine.Name)
		}
	}
	return found.list
}

// badExplanations finds the writes that gave no explanation, or one unfit to show.
func badExplanations(h History) []Violation {
	found := findings{invariant: Explained}
	judge := func(kind string, object conditions.Getter) {
		if len(object.GetConditions()) > 0 && !conditions.Has(object, api.ReadyCondition) {
			found.addf("%s %s had conditions, but not Ready", kind, object.GetName())
		}
		for _, c := range object.GetConditions() {
			if flaw := flawOf(c); flaw != "" {
				found.addf("%s %s had %s=%s with %s: %s %.200q", kind, object.GetName(), c.Type, c.Status, flaw, c.Reason, c.Message)
			}
		}
	}
	for _, v := range h.Machines {
		judge("OpenStackMachine", v.Object)
	}
	for _, v := range h.Servers {
		judge("OpenStackServer", v.Object)
	}
	for _, v := range h.Clusters {
		// Without Candor's condition, the status is stock's.
		if conditions.Has(v.Object, api.ResourcesReadyCondition) {
			judge("OpenStackCluster", v.Object)
		}
	}
	return found.list
}

func flawOf(c clusterv1beta1.Condition) string {
	owed := c.Type == api.ReadyCondition && c.Status != corev1.ConditionTrue
	switch {
	case owed && c.Reason == "":
		return "no reason"
	case owed && c.Message == "":
		return "no message"
	case c.Reason != "" && !validReason.MatchString(c.Reason):
		return "a reason that Cluster API refuses"
	case len(c.Message) > api.MaxMessageBytes:
		return "too long a message"
	case !utf8.ValidString(c.Message):
		return "a message that is not UTF-8"
	case debris.MatchString(c.Message):
		return "debris in the message"
	}
	return ""
}
