package world

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
)

// A trace shows so many lines at most: the first half, and those that lead up to the end.
const maxTraceLines = 300

var UuidPattern = regexp.MustCompile(`([0-9a-f]{8})-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{4}-?[0-9a-f]{12}`)

var brief = strings.NewReplacer(`"`, "", "2000-01-01T", "")

// note is a line of a trace.
type note struct {
	at   time.Time
	text string
}

// Notef adds a line to the timeline.
func (w *World) Notef(format string, args ...any) {
	w.Locked(func() { w.notes = append(w.notes, note{time.Now(), fmt.Sprintf(format, args...)}) })
}

func (o Outcome) String() string { return strings.Join(o.Problems, "\n") + "\n\n" + o.trace }

func (w *World) Reasons() map[string]bool {
	reasons := map[string]bool{}
	for _, v := range w.Recorder.History().Machines {
		if reason := conditions.GetReason(v.Object, api.ReadyCondition); reason != "" {
			reasons[reason] = true
		}
	}
	return reasons
}

// trace merges what the test did, the requests to the cloud and the writes to Kubernetes.
func (w *World) trace() string {
	var notes []note
	w.Locked(func() {
		for _, n := range w.notes {
			notes = append(notes, note{n.at, "** " + n.text})
		}
	})
	if w.Injector != nil {
		for _, r := range w.Injector.Requests() {
			text := fmt.Sprintf("%s %s %s %.60s -> %d", r.Service, r.Method, r.Path, r.Query+r.Name, r.Status)
			if r.Faulted {
				text += " ** fault"
			}
			notes = append(notes, note{r.Time, text})
		}
	}
	notes = append(notes, w.writeNotes()...)
	slices.SortStableFunc(notes, func(a, b note) int { return a.at.Compare(b.at) })

	var lines []string
	for i, n := range notes {
		if i == 0 || n.text != notes[i-1].text {
			lines = append(lines, fmt.Sprintf("%8.3f %s", n.at.Sub(w.began).Seconds(), UuidPattern.ReplaceAllString(n.text, "$1")))
		}
	}
	if len(lines) > maxTraceLines {
		lines = slices.Replace(lines, maxTraceLines/2, len(lines)-maxTraceLines/2, "[...]")
	}
	return strings.Join(lines, "\n")
}

func (w *World) writeNotes() (notes []note) {
	write := func(at time.Time, kind string, object conditions.Getter, gone bool, facts string) {
		state := "gone"
		if !gone {
			state = fmt.Sprintf("finalizers=%d deleting=%t %s", len(object.GetFinalizers()), object.GetDeletionTimestamp() != nil, facts)
			if ready := conditions.Get(object, api.ReadyCondition); ready != nil {
				state += fmt.Sprintf(" Ready=%s %s %.110s", ready.Status, ready.Reason, ready.Message)
			}
			if conditions.IsFalse(object, api.CloudReachableCondition) {
				state += " (unreachable)"
			}
		}
		notes = append(notes, note{at, fmt.Sprintf("    %s %s: %s", kind, object.GetName(), state)})
	}
	history := w.Recorder.History()
	for _, v := range history.Servers {
		write(v.Seen, "server", v.Object, v.Gone, fmt.Sprintf("id=%s %s", ptr.Deref(v.Object.Status.InstanceID, ""), brief.Replace(v.Object.Annotations[api.CreatesAnnotation])))
	}
	for _, v := range history.Machines {
		write(v.Seen, "machine", v.Object, v.Gone, fmt.Sprintf("failed=%t", v.Object.Status.FailureReason != nil))
	}
	for _, v := range history.Events {
		notes = append(notes, note{v.Seen, fmt.Sprintf("    event %s: %s %.140s", v.Object.InvolvedObject.Name, v.Object.Reason, v.Object.Message)})
	}
	return notes
}
