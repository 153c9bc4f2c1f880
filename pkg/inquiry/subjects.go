package inquiry

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/view"
)

// This file picks the objects to ask about.

// machine is one that another provider than Candor reconciles.
type machine struct {
	diagnosis.Machine
	// Each of these is nil if it is missing or cannot be read.
	owner   *clusterv1.Machine
	infra   *infrav1.OpenStackMachine
	cluster *infrav1.OpenStackCluster
	// server is the OpenStackServer, or what one would hold. It is nil while the machine waits for other objects.
	server *infrav1alpha1.OpenStackServer

	project *project
	// actual is nil until Nova has shown the server.
	actual *cloud.Server
	answer diagnosis.Answer
	// starved means that its pool gives it no address, and registered that it has a Node which Cluster API has not matched.
	starved, registered bool
	// closerLooks would tell more, each with a request or two about this machine alone. One may lead to another.
	closerLooks []func(context.Context)
}

func (m *machine) lookCloser(look func(context.Context)) { m.closerLooks = append(m.closerLooks, look) }

// cluster is an OpenStackCluster that another provider than Candor reconciles.
type cluster struct {
	infra  *infrav1.OpenStackCluster
	answer diagnosis.Answer
}

func byName[T any, P interface {
	*T
	client.Object
}](items []T) map[types.NamespacedName]P {
	index := make(map[types.NamespacedName]P, len(items))
	for i := range items {
		index[client.ObjectKeyFromObject(P(&items[i]))] = &items[i]
	}
	return index
}

func (in *inquiry) machines() (found []*machine) {
	owners, infras, servers := byName(in.Objects.Machines), byName(in.Objects.OpenStackMachines), byName(in.Objects.OpenStackServers)
	for _, diagnosed := range in.Machines {
		named := func(name string) types.NamespacedName {
			return types.NamespacedName{Namespace: diagnosed.Namespace, Name: name}
		}
		m := &machine{Machine: diagnosed, cluster: in.ClusterOf[named(diagnosed.Cluster)]}
		m.infra, m.server = infras[named(m.InfraName)], servers[named(m.InfraName)]
		if m.Kind == diagnosis.MachineKind {
			m.owner = owners[named(m.Name)]
		}
		if m.infra == nil && m.server == nil || m.isCandors() && !in.Always {
			continue
		}
		if m.infra != nil {
			m.InstanceID = cmp.Or(stock.ProvidedID(m.infra), m.InstanceID)
		}
		if m.server == nil {
			m.planServer()
		}
		found = append(found, m)
	}
	return found
}

func (in *inquiry) clusters() (found []*cluster) {
	for _, infra := range in.Clusters {
		if !annotations.IsExternallyManaged(infra) && (in.Always || !isCandors(infra, api.ResourcesReadyCondition)) {
			found = append(found, &cluster{infra: infra})
		}
	}
	return found
}

// isCandors goes by the innermost object with a report, and for a new machine by its cluster.
func (m *machine) isCandors() bool {
	switch {
	case m.server != nil && len(m.server.Status.Conditions) > 0:
		return isCandors(m.server, api.PausedCondition)
	case m.infra != nil && len(m.infra.Status.Conditions) > 0:
		return isCandors(m.infra, api.PausedCondition)
	default:
		return m.cluster != nil && isCandors(m.cluster, api.ResourcesReadyCondition) && m.server == nil
	}
}

// isCandors looks for a condition that stock does not set. Stock leaves that in place after a rollback,
// and shows only once it reports trouble: unlike Candor's messages, its own end with no full stop.
func isCandors(object conditions.Getter, mark clusterv1beta1.ConditionType) bool {
	byStock := func(c clusterv1beta1.Condition) bool {
		return c.Type == api.ReadyCondition && c.Status != corev1.ConditionTrue && strings.TrimRight(c.Message, ".!?…") == c.Message
	}
	return object.GetObjectKind().GroupVersionKind().GroupVersion() != view.V1beta2 &&
		conditions.Has(object, mark) && !slices.ContainsFunc(object.GetConditions(), byStock)
}

// planServer works out the server's spec as the provider would, or says what the machine waits for.
func (m *machine) planServer() {
	if m.cluster == nil || m.owner == nil {
		if len(m.infra.OwnerReferences) == 0 {
			m.report(cause.AwaitingMachine(), m.Created)
		}
		return
	}
	placement := resolve.Placement{
		FailureDomain: m.owner.Spec.FailureDomain, BootstrapSecret: ptr.Deref(m.owner.Spec.Bootstrap.DataSecretName, ""),
		ControlPlane: m.Group == diagnosis.ControlPlaneGroup,
	}
	spec, why := resolve.ServerSpec(&m.infra.Spec, m.cluster, placement)
	switch isNew := m.InstanceID == ""; {
	case isNew && !m.cluster.Status.Ready:
		m.report(cause.AwaitingInfrastructure(m.cluster.Name), m.Created)
	case isNew && placement.BootstrapSecret == "":
		m.report(cause.AwaitingBootstrapData(), m.Created)
	case why == nil:
		m.server = &infrav1alpha1.OpenStackServer{ObjectMeta: m.infra.ObjectMeta, Spec: *spec}
	case isNew:
		m.report(why, m.Created)
	}
}

// report notes what holds the machine up.
func (m *machine) report(why *cause.Cause, since time.Time) {
	// Stock marks a server as ERROR for any failed create too, and then leaves it alone.
	givenUp := m.server != nil && m.Deleted.IsZero() && ptr.Deref(m.server.Status.InstanceState, "") == infrav1.InstanceStateError
	m.answer.Trouble = diagnosis.Asked(why, since, givenUp && !why.IsWait())
}

// reportBlind is for a request of the plugin's that has failed. That does not count against a machine that has served.
func (m *machine) reportBlind(why *cause.Cause) {
	m.report(why, time.Time{})
	if why.Inconclusive() && m.hasServed() && m.Deleted.IsZero() {
		m.answer.Trouble = diagnosis.Asked(why, time.Time{}, false).At(diagnosis.Unobserved)
		m.answer.Overrules = m.answer.Overrules || m.stockCannotRead()
	}
}

// stockCannotRead reports whether stock's last request for the server has failed.
func (m *machine) stockCannotRead() bool {
	return m.server != nil && conditions.GetReason(m.server, api.InstanceReadyCondition) == infrav1.OpenStackErrorReason
}

func (m *machine) hasServed() bool {
	return m.infra != nil && m.infra.Spec.ProviderID != nil || m.server != nil && m.server.Status.Ready
}

// report notes what holds the cluster up.
func (c *cluster) report(why *cause.Cause, since time.Time) {
	c.answer.Trouble = diagnosis.Asked(why, since, false)
	if why.Inconclusive() && c.infra.Status.Ready && c.infra.DeletionTimestamp.IsZero() {
		c.answer.Trouble.Level = diagnosis.Unobserved
	}
}
