package diagnosis

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// replacementWait is how long a casualty is kept for a replacement that has yet to appear.
	replacementWait = 5 * time.Second
	// remediationWait is the same after a health check, when a replacement is to be expected.
	remediationWait = 10 * time.Minute
	mostCasualties  = 8

	// EventSource is the source component of every summary Event.
	EventSource = "candor-summary"
	// TemplateEventSource is that of the Events which tell what a template resolves to.
	TemplateEventSource = "openstackmachinetemplate-controller"
	// CasualtiesAnnotation holds a summary Event's casualties as JSON, so that they survive a restart.
	CasualtiesAnnotation = "capo-candor.github.io/casualties"
)

// EventName is the name of a Cluster's summary Event. Magnum reads the Event with
// the greatest name, and the names of all others go on with hex digits after the dot.
func EventName(cluster string) string { return cluster + ".zz-machines" }

// Casualty is a machine that was deleted while it had a problem.
type Casualty struct {
	Name    string    `json:"name"`
	Group   string    `json:"group"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Deleted time.Time `json:"deleted"`
	// Remediated is set if a health check had failed the machine.
	Remediated bool `json:"remediated,omitempty"`
	// NeedsNode is set if only a replacement that joins shows that the problem is gone.
	NeedsNode bool `json:"needsNode,omitempty"`

	// gone is when the machine was first missed.
	gone time.Time
}

// CasualtiesOf reads the casualties from a summary Event. A damaged record counts as none.
func CasualtiesOf(event *corev1.Event) []Casualty {
	var casualties []Casualty
	if json.Unmarshal([]byte(event.Annotations[CasualtiesAnnotation]), &casualties) != nil {
		return nil
	}
	return casualties
}

// History keeps a cause from the deletion of its machine until a replacement is ready.
type History struct {
	// Casualties has the latest first.
	Casualties []Casualty
	// suspects are the machines that had a problem at the last look.
	suspects map[string]Machine
	looked   time.Time
}

// Observe takes in the present machines of one cluster. It returns when to call it again, or zero.
func (h *History) Observe(machines []Machine, now time.Time) (recheck time.Time) {
	present := make(map[string]Machine, len(machines))
	for _, m := range machines {
		present[m.Name] = m
	}
	h.recordDeaths(present, now)

	kept := h.Casualties[:0]
	for _, c := range h.Casualties {
		if m, ok := present[c.Name]; ok && !m.Deleted.IsZero() {
			kept = append(kept, c)
			continue
		}
		if c.gone.IsZero() {
			c.gone = now
		}
		end := c.gone.Add(replacementWait)
		if c.Remediated {
			end = c.gone.Add(remediationWait)
		}
		switch appeared, recovered := c.replacements(machines); {
		case appeared && !recovered:
			kept = append(kept, c)
		case !appeared && now.Before(end):
			kept, recheck = append(kept, c), Earliest(recheck, end)
		}
	}
	h.Casualties = kept
	return recheck
}

func (h *History) recordDeaths(present map[string]Machine, now time.Time) {
	suspects := map[string]Machine{}
	for name, m := range present {
		if m.Deleted.IsZero() {
			if m.Finding != nil && m.Finding.Level <= Unhealthy {
				suspects[name] = m
			}
			continue
		}
		if finding := cmp.Or(h.suspects[name].Finding, m.FailedHealthCheck); finding != nil {
			h.record(m, finding, m.Deleted)
		}
	}
	for name, m := range h.suspects {
		if _, ok := present[name]; !ok {
			h.record(m, m.Finding, h.looked)
		}
	}
	h.suspects, h.looked = suspects, now
	slices.SortFunc(h.Casualties, func(a, b Casualty) int { return cmp.Or(b.Deleted.Compare(a.Deleted), cmp.Compare(a.Name, b.Name)) })
	h.Casualties = h.Casualties[:min(len(h.Casualties), mostCasualties)]
}

func (h *History) record(m Machine, finding *Finding, deleted time.Time) {
	if slices.ContainsFunc(h.Casualties, func(c Casualty) bool { return c.Name == m.Name }) {
		return
	}
	h.Casualties = append(h.Casualties, Casualty{
		Name: m.Name, Group: m.Group, Reason: finding.Reason, Message: finding.Message,
		// Creation times, with which this is compared, are whole seconds.
		Deleted:    deleted.Truncate(time.Second),
		Remediated: m.FailedHealthCheck != nil,
		NeedsNode:  finding.Level == Unhealthy && finding.Reason != NotReportedReason,
	})
}

// replacements looks at the machines that the casualty's group has gained since.
func (c Casualty) replacements(machines []Machine) (appeared, recovered bool) {
	recovered = true
	for _, m := range machines {
		if m.Group == c.Group && !m.Created.Before(c.Deleted) && m.Deleted.IsZero() {
			appeared = true
			runs := m.Ready() || m.Finding.Level == Pending && m.Finding.Reason == MachineNotReadyReason
			recovered = recovered && runs && (m.Joined || !c.NeedsNode)
		}
	}
	return appeared, recovered
}

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
