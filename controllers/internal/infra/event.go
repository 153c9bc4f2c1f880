package infra

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
)

const clusterEventSource = "openstackcluster-controller"

// announce keeps the OpenStackCluster's standing Event true. Magnum shows only the last Event, and a recorder
// would leave a repeated cause behind later successes, or drop it as spam.
func (c *clusterPass) announce(ctx context.Context, found *cause.Cause) error {
	name := c.key.Name + ".zz-infrastructure"
	if c.memory.event == nil {
		stored := &corev1.Event{}
		if err := c.Store.Live.Get(ctx, client.ObjectKey{Namespace: c.key.Namespace, Name: name}, stored); client.IgnoreNotFound(err) != nil {
			return err
		}
		c.memory.event = stored
	}
	stored, now := c.memory.event, c.Clock.Now()
	why := storedCause(c.infra)
	switch {
	case why == nil && stored.Name == "":
		return nil
	case why == nil:
		why = &cause.Cause{Reason: api.InfrastructureReadyEvent, Message: "The cluster's infrastructure is ready."}
	case found != nil && found.Message == why.Message:
		why = found
	}
	ready := why.Reason == api.InfrastructureReadyEvent
	if !ready {
		c.Recheck(report.EventRefresh)
	}
	// The Event adds a request ID, for which it may cut the message short.
	same := stored.InvolvedObject.UID == c.infra.UID && stored.Reason == why.Reason && strings.HasPrefix(stored.Message, why.Message[:min(len(why.Message), api.MaxMessageBytes/2)])
	if same && (ready || now.Sub(stored.LastTimestamp.Time) < report.EventRefresh) {
		return nil
	}
	about := corev1.ObjectReference{APIVersion: infrav1.SchemeGroupVersion.String(), Kind: "OpenStackCluster", Namespace: c.key.Namespace, Name: c.key.Name, UID: c.infra.UID}
	event := report.StandingEvent(about, name, clusterEventSource, now)
	event.Reason, event.Message = why.Reason, why.EventText()
	if !ready && why.Entry().Kind != cause.Progress {
		event.Type = corev1.EventTypeWarning
	}
	if same {
		event.FirstTimestamp, event.Count = stored.FirstTimestamp, stored.Count+1
	}
	err := report.PutEvent(ctx, c.Client, event)
	if err == nil {
		c.memory.event = event
	}
	return err
}
