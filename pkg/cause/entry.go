package cause

import (
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
)

// Retry tells what makes Candor try again.
type Retry int

// The retry classes.
const (
	// Backoff tries again on a timer, with jitter and a cap.
	Backoff Retry = iota
	// OnChange tries again as soon as a watched object or the server changes.
	OnChange
	// Never means that only replacing the machine, or the cloud's operator, helps.
	Never
)

// Kind sorts causes by what they say about the machine.
type Kind int

// The kinds of cause.
const (
	// Problem is something wrong with the machine or with what it asks for.
	Problem Kind = iota
	// Progress is an ordinary step of a machine's life.
	Progress
	// Credentials means that the cloud cannot be asked for want of working credentials.
	Credentials
	// Outage means that the cloud gives no usable answer.
	Outage
)

// Entry is what is known about a reason.
type Entry struct {
	Reason string
	Kind   Kind
	Retry  Retry
	// Shared is set where one machine's try answers for all others with the same cause.
	Shared bool
	// Next ends every message with this reason.
	Next string
	// Meaning and Advice are for people: the manual and the plugin print them.
	Meaning string
	Advice  string
}

// Inconclusive reports whether the cause hides the machine's state and says nothing about it.
func (e Entry) Inconclusive() bool { return e.Kind == Credentials || e.Kind == Outage }

// Severity is the severity of a condition with this reason.
func (e Entry) Severity() clusterv1beta1.ConditionSeverity {
	switch {
	case e.Kind == Progress:
		return clusterv1beta1.ConditionSeverityInfo
	case e.Retry == Never:
		return clusterv1beta1.ConditionSeverityError
	default:
		return clusterv1beta1.ConditionSeverityWarning
	}
}

// IsRepeated reports whether a condition tells of a failed build that is tried again. Only its severity shows that.
func IsRepeated(condition clusterv1beta1.Condition) bool {
	return entryByReason[condition.Reason].Retry == Never && condition.Severity == clusterv1beta1.ConditionSeverityWarning
}

var entryByReason = func() map[string]Entry {
	index := make(map[string]Entry, len(catalogue))
	for _, entry := range catalogue {
		index[entry.Reason] = entry
	}
	return index
}()

// Describe returns the entry for a reason. An unknown reason is a problem that is retried.
func Describe(reason string) (entry Entry, known bool) {
	entry, known = entryByReason[reason]
	entry.Reason = reason
	return entry, known
}
