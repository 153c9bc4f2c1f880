package cluster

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

const eventSource = "openstackcluster-controller"

// updateStandingEvent keeps the OpenStackCluster's standing Event true. Magnum shows only the last Event, and a recorder
// would leave a repeated cause behind later successes, or drop it as spam. A cluster that was ready before needs none.
func (s *subject) updateStandingEvent(ctx context.Context, found *cause.Cause, isNews bool) error {
	name := s.Key.Name + ".zz-infrastructure"
	if s.memory.event == nil {
		stored := &corev1.Event{}
		if err := s.Live.Get(ctx, client.ObjectKey{Namespace: s.Key.Namespace, Name: name}, stored); client.IgnoreNotFound(err) != nil {
			return err
		}
		s.memory.event = stored
	}
	stored, now := s.memory.event, s.Clock.Now()
	why := report.Shown(s.infra)
	switch {
	case why == nil && stored.Name == "" && !isNews:
		return nil
	case why == nil:
		why = &cause.Cause{Reason: api.InfrastructureReadyEvent, Message: "The cluster's infrastructure is ready."}
	case found != nil && found.Message == why.Message:
		why = found
	}
	ready := why.Reason == api.InfrastructureReadyEvent
	if !ready {
		s.Recheck(report.EventRefresh)
	}
	// The Event adds a request ID, for which it may cut the message short.
	beginning := why.Message[:min(len(why.Message), api.MaxMessageBytes/2)]
	same := stored.InvolvedObject.UID == s.infra.UID && stored.Reason == why.Reason && strings.HasPrefix(stored.Message, beginning)
	if same && (ready || now.Sub(stored.LastTimestamp.Time) < report.EventRefresh) {
		return nil
	}
	about := corev1.ObjectReference{
		APIVersion: infrav1.SchemeGroupVersion.String(),
		Kind:       "OpenStackCluster",
		Namespace:  s.Key.Namespace,
		Name:       s.Key.Name,
		UID:        s.infra.UID,
	}
	event := report.StandingEvent(about, name, eventSource, now)
	event.Reason, event.Message = why.Reason, why.EventText()
	if !ready && !why.IsWait() {
		event.Type = corev1.EventTypeWarning
	}
	if same {
		event.FirstTimestamp, event.Count = stored.FirstTimestamp, stored.Count+1
	}
	err := report.PutEvent(ctx, s.Client, event)
	if err == nil {
		s.memory.event = event
	}
	return err
}
