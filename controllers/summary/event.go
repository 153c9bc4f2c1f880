package summary

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

const (
	// newsInterval spaces the writes that report a problem or a recovery.
	newsInterval = 3 * time.Second
	// progressInterval spaces the writes that only count ordinary steps.
	progressInterval = 15 * time.Second
)

// record is what is known about one Cluster's Event. The work queue gives it to one worker at a time.
type record struct {
	cluster corev1.ObjectReference
	history diagnosis.History
	// summary is what the Event says. It has said so since first, and was last written at written, which is zero without an Event.
	summary        diagnosis.Summary
	first, written time.Time
	count          int32
	// machines is the cluster's size, which the event handlers read too.
	machines atomic.Int64
}

// due returns when the Event must be written so as to say summary, or zero for never.
func (rec *record) due(summary diagnosis.Summary, now time.Time) time.Time {
	switch {
	// An Event that says nothing should expire, because it hides the Cluster's other Events from Magnum.
	case summary.Reason == diagnosis.NoMachinesReason && (rec.written.IsZero() || summary == rec.summary):
		return time.Time{}
	case rec.written.IsZero(), rec.written.After(now):
		return now
	case summary == rec.summary:
		return rec.written.Add(report.EventRefresh)
	case summary.Reason == diagnosis.MachinesPendingReason && !rec.summary.Warning:
		return rec.written.Add(progressInterval)
	default:
		return rec.written.Add(newsInterval)
	}
}

// recordOf returns the Cluster's record, reading its Event the first time.
func (r *Reconciler) recordOf(ctx context.Context, cluster *clusterv1.Cluster) (*record, error) {
	key := client.ObjectKeyFromObject(cluster)
	if rec := r.remembered(key); rec != nil && rec.cluster.UID == cluster.UID {
		return rec, nil
	}

	// Magnum selects on this API version, whichever one the Cluster is stored in.
	rec := &record{cluster: corev1.ObjectReference{
		APIVersion: clusterv1beta1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Namespace: key.Namespace, Name: key.Name, UID: cluster.UID,
	}}
	var event corev1.Event
	switch err := r.events.Get(ctx, types.NamespacedName{Namespace: key.Namespace, Name: diagnosis.EventName(key.Name)}, &event); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return nil, fmt.Errorf("reading the summary Event: %w", err)
	case event.InvolvedObject.UID != cluster.UID:
		// An earlier Cluster of this name left it. It is overwritten whatever it says.
		rec.written = event.LastTimestamp.Time
	default:
		rec.summary = diagnosis.Summary{Reason: event.Reason, Message: event.Message, Warning: event.Type == corev1.EventTypeWarning}
		rec.first, rec.written, rec.count = event.FirstTimestamp.Time, event.LastTimestamp.Time, event.Count
		rec.history.Casualties = diagnosis.CasualtiesOf(&event)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.records == nil {
		r.records = map[types.NamespacedName]*record{}
	}
	r.records[key] = rec
	return rec, nil
}

func (r *Reconciler) remembered(key types.NamespacedName) *record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.records[key]
}

// retire forgets a Cluster that is gone. The manager's role cannot delete Events, so one that still counts machines is overwritten.
func (r *Reconciler) retire(ctx context.Context, key types.NamespacedName) error {
	if rec := r.remembered(key); rec != nil && rec.summary.Reason != "" && rec.summary.Reason != diagnosis.NoMachinesReason {
		rec.history.Casualties = nil
		if err := r.write(ctx, rec, diagnosis.Summarize(diagnosis.Cluster{}, nil, nil), r.clock.Now()); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.records, key)
	return nil
}

func (r *Reconciler) write(ctx context.Context, rec *record, summary diagnosis.Summary, now time.Time) error {
	event := report.StandingEvent(rec.cluster, diagnosis.EventName(rec.cluster.Name), diagnosis.EventSource, now)
	event.Reason, event.Message = summary.Reason, summary.Message
	if summary == rec.summary {
		event.FirstTimestamp, event.Count = metav1.NewTime(rec.first), rec.count+1
	}
	if summary.Warning {
		event.Type = corev1.EventTypeWarning
	}
	if casualties := rec.history.Casualties; len(casualties) > 0 {
		encoded, err := json.Marshal(casualties)
		if err != nil {
			return err
		}
		event.Annotations = map[string]string{diagnosis.CasualtiesAnnotation: string(encoded)}
	}

	if err := report.PutEvent(ctx, r.Client, event); err != nil {
		return fmt.Errorf("writing the summary Event: %w", err)
	}
	rec.summary, rec.first, rec.written, rec.count = summary, event.FirstTimestamp.Time, now, event.Count
	return nil
}
