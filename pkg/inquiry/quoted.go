package inquiry

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/verdict"
	"github.com/capo-candor/candor/pkg/view"
)

// This file reads the cloud's refusals that stock quotes in its conditions and Events, and explains them as if they were new.

// refusalText is how gophercloud words an answer that it did not expect.
var refusalText = regexp.MustCompile(`(?s)when accessing \[([A-Z]+) (\S+)\], but got (\d{3}) instead:\s*(.*)`)

// quote is a request that the cloud has refused.
type quote struct {
	method, path string
	status       int
	body         json.RawMessage
	at           time.Time
}

func quoteIn(text string, at time.Time) *quote {
	match := refusalText.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	address, err := url.Parse(match[2])
	if err != nil {
		return nil
	}
	q := &quote{method: match[1], path: address.Path, at: at}
	q.status, _ = strconv.Atoi(match[3]) // It is three digits.
	// More of stock's words may follow the answer.
	if json.NewDecoder(strings.NewReader(match[4])).Decode(&q.body) != nil {
		q.body = json.RawMessage(match[4])
	}
	return q
}

// quotes has those of an object's conditions that are False, and then that of its latest Warning, if that has one.
func quotes(object conditions.Getter, warnings []corev1.Event) (found []*quote) {
	for _, c := range slices.Backward(object.GetConditions()) {
		if c.Status == corev1.ConditionFalse {
			found = append(found, quoteIn(c.Message, c.LastTransitionTime.Time))
		}
	}
	if len(warnings) > 0 {
		found = append(found, quoteIn(warnings[0].Message, warnings[0].FirstTimestamp.Time))
	}
	return slices.DeleteFunc(found, func(q *quote) bool { return q == nil })
}

// hasComplaint reports whether stock says, in words, that something has failed.
func hasComplaint(object conditions.Getter) bool {
	return slices.ContainsFunc(object.GetConditions(), func(c clusterv1beta1.Condition) bool {
		return c.Status == corev1.ConditionFalse && c.Message != "" && stock.WritesClusterCondition(c.Type) && c.Type != api.PausedCondition
	})
}

func (q *quote) explain(call cause.Call, inputs cause.Inputs) (*cause.Cause, time.Time) {
	call.Read = q.method == http.MethodGet
	return cause.Explain(cause.Answered(call, q.status, nil, q.body), inputs), q.at
}

// machineParts has, by its collection, each kind of resource of a machine, and the reasons for refusals that no rule explains.
var machineParts = []struct {
	collection, noun       string
	service                cause.Service
	createFailed, notFreed string
}{
	{"servers", "server", cause.Nova, api.InstanceCreateFailedReason, api.InstanceDeleteFailedReason},
	{"volumes", "volume", cause.Cinder, api.VolumeCreateFailedReason, api.VolumeDeleteFailedReason},
	{"ports", "port", cause.Neutron, api.PortCreateFailedReason, api.PortDeleteFailedReason},
	{"trunks", "trunk", cause.Neutron, api.PortCreateFailedReason, api.PortDeleteFailedReason},
	{"floatingips", "floating IP", cause.Neutron, api.FloatingIPErrorReason, api.FloatingIPErrorReason},
	{"members", "load balancer member", cause.Octavia, api.LoadBalancerMemberErrorReason, api.LoadBalancerMemberErrorReason},
}

// machineRefusal explains the first quote about a part of a machine that is, or is not, a deletion.
func machineRefusal(m *machine, found []*quote, deletion bool) (*cause.Cause, time.Time) {
	for _, q := range found {
		for _, part := range machineParts {
			if !slices.Contains(strings.Split(q.path, "/"), part.collection) || (q.method == http.MethodDelete) != deletion {
				continue
			}
			call, inputs := cause.Call{Service: part.service, What: "the " + part.noun, Otherwise: part.createFailed}, resolve.Inputs(&m.server.Spec)
			if deletion {
				call.What, call.Otherwise = "to delete the "+part.noun, part.notFreed
			}
			if volumes := resolve.Volumes("", &m.server.Spec); part.service == cause.Cinder && len(volumes) > 0 {
				// The quote does not tell which of several was refused.
				if inputs = (cause.Inputs{}); len(volumes) == 1 {
					inputs = volumes[0].Inputs(&m.server.Spec)
				}
			}
			return q.explain(call, inputs)
		}
	}
	return nil, time.Time{}
}

func (p *project) createRefusal(m *machine) (*cause.Cause, time.Time) {
	warnings := p.Warnings[m.server.UID]
	if len(stock.PortIDs(m.server)) == len(m.server.Spec.Ports) {
		// A Warning about a port has been overtaken, and all later failures are in the conditions.
		warnings = nil
	}
	return machineRefusal(m, quotes(m.server, warnings), false)
}

func (p *project) deletionRefusal(m *machine) (*cause.Cause, time.Time) {
	found := quotes(m.server, p.Warnings[m.server.UID])
	if m.infra != nil {
		found = append(found, quotes(m.infra, nil)...)
	}
	return machineRefusal(m, found, true)
}

// ingressRefusal is about a running server's floating IP, or its member in the API load balancer.
func ingressRefusal(m *machine) (*cause.Cause, time.Time) {
	var found []*quote
	if c := conditions.Get(m.server, api.FloatingAddressFromPoolReadyCondition); c != nil {
		found = append(found, quoteIn(c.Message, c.LastTransitionTime.Time))
	}
	if m.infra != nil {
		if c := conditions.Get(m.infra, api.APIServerIngressReadyCondition); c != nil {
			found = append(found, quoteIn(c.Message, c.LastTransitionTime.Time))
		}
	}
	return machineRefusal(m, slices.DeleteFunc(found, func(q *quote) bool { return q == nil }), false)
}

// addressRefusal is for stock's attempt to make the API floating IP that the spec names.
func addressRefusal(infra *infrav1.OpenStackCluster) (*cause.Cause, time.Time) {
	c := conditions.Get(infra, infrav1.APIEndpointReadyCondition)
	if c == nil || infra.Spec.APIServerFloatingIP == nil {
		return nil, time.Time{}
	}
	q := quoteIn(c.Message, c.LastTransitionTime.Time)
	if q == nil || q.status != http.StatusForbidden || cloud.OperationOf(q.method, q.path) != (cloud.Operation{Method: http.MethodPost, Kind: cloud.FloatingIPKind}) {
		return nil, time.Time{}
	}
	return verdict.AddressNotFound(*infra.Spec.APIServerFloatingIP, view.Path(infra.APIVersion, infra.Kind, "spec.apiServerFloatingIP")), q.at
}

// infrastructureRefusal is for an OpenStackCluster or a pool. A look-up that has found nothing is left to a new one.
func infrastructureRefusal(object conditions.Getter, warnings []corev1.Event) (*cause.Cause, time.Time) {
	for _, q := range quotes(object, warnings) {
		operation := cloud.OperationOf(q.method, q.path)
		if operation.Kind == "" || q.method == http.MethodGet && q.status == http.StatusNotFound {
			continue
		}
		call := operation.Call(operation.Kind.Service())
		if !object.GetDeletionTimestamp().IsZero() && q.status == http.StatusConflict && call.Service == cause.Neutron {
			call.Otherwise = api.DeletionBlockedReason
		}
		return q.explain(call, cause.Inputs{})
	}
	return nil, time.Time{}
}
