package report

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// EventRefresh is well within the hour after which an API server drops an Event.
const EventRefresh = 20 * time.Minute

// StandingEvent returns a Normal Event with a fixed name, which is rewritten in place.
func StandingEvent(about corev1.ObjectReference, name, source string, now time.Time) *corev1.Event {
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: about.Namespace, Name: name}, InvolvedObject: about, Type: corev1.EventTypeNormal,
		Source: corev1.EventSource{Component: source}, FirstTimestamp: metav1.NewTime(now), LastTimestamp: metav1.NewTime(now), Count: 1,
	}
}

// PutEvent stores a standing Event, unless its namespace is gone.
func PutEvent(ctx context.Context, writer client.Writer, event *corev1.Event) error {
	// An update of an Event needs no resourceVersion, and creates one that is missing or has expired.
	err := writer.Update(ctx, event)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
