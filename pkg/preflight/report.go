package preflight

import (
	"cmp"
	"slices"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
)

// Severity tells what a finding means for the manifests.
type Severity string

// The severities, the worst first.
const (
	// Problem would keep a machine from becoming ready.
	Problem Severity = "Problem"
	// Unchecked is something that should have been checked and could not be.
	Unchecked Severity = "Unchecked"
	// Note is something that the manifests will replace or delete, or that can only be known once they are applied.
	Note Severity = "Note"
)

var severities = []Severity{Problem, Unchecked, Note}

// Reasons of findings that no condition bears.
const (
	InvalidManifestReason = "InvalidManifest"
	ObjectNotFoundReason  = "ObjectNotFound"
	NotCheckedReason      = "NotChecked"
	ImmutableFieldReason  = "ImmutableField"
	WillReplaceReason     = "WillReplace"
	WillDeleteReason      = "WillDelete"
)

// Report is the result of a check, and the schema of its JSON.
type Report struct {
	Machines int       `json:"machines"`
	Findings []Finding `json:"findings"`
	Quotas   []Quota   `json:"quotas,omitempty"`
	// Surge is the number of extra machines while the running ones are replaced. The quotas include them.
	Surge int `json:"surge,omitempty"`
	// NotChecked names what a check without findings leaves open.
	NotChecked []string `json:"notChecked"`
}

var neverChecked = []string{
	"Whether a host has room, and whether policy allows each write. A tenant can read neither.",
	"Whether the image boots and joins.",
	"What Cluster API's CRDs and webhooks, or the management cluster's own policies, refuse. `kubectl apply --dry-run=server` tells.",
}

// Finding is one message, with every place that it applies to.
type Finding struct {
	Severity Severity `json:"severity"`
	Reason   string   `json:"reason"`
	Message  string   `json:"message"`
	Advice   string   `json:"advice,omitempty"`
	Places   []Place  `json:"places,omitempty"`

	cause *cause.Cause
}

// Place is an object. It has no position if it was read from the management cluster.
type Place struct {
	manifest.Position
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Field is a path such as spec.router. Variable names those of a ClusterClass from which the faulty field is filled in.
	Field    string `json:"field,omitempty"`
	Variable string `json:"variable,omitempty"`
}

// Quota is what the manifests need of one limit of a project. A Limit of -1 is none.
type Quota struct {
	Project  string        `json:"project"`
	Region   string        `json:"region"`
	Service  cause.Service `json:"service"`
	Resource string        `json:"resource"`
	Needed   int           `json:"needed"`
	Used     int           `json:"used"`
	Limit    int           `json:"limit"`
}

// Count returns the number of findings with this severity.
func (r *Report) Count(severity Severity) (count int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			count++
		}
	}
	return count
}

// findings builds a Report.
type findings struct {
	Report
	byMessage map[string]int
	placed    map[placedFinding]bool
	// malformed has the fields whose very form is wrong.
	malformed map[Place]bool
}

func newFindings() findings {
	return findings{
		Report:    Report{Findings: []Finding{}, NotChecked: slices.Clone(neverChecked)},
		byMessage: map[string]int{}, placed: map[placedFinding]bool{}, malformed: map[Place]bool{},
	}
}

type placedFinding struct {
	Place
	finding int
}

func (r *findings) skip(what string) {
	if !slices.Contains(r.NotChecked, what) {
		r.NotChecked = append(r.NotChecked, what)
	}
}

// add reports a cause, if there is one, as the controllers would word it but for their promise to retry.
func (r *findings) add(why *cause.Cause, places ...Place) {
	if why == nil {
		return
	}
	severity := Problem
	if why.Entry().Kind == cause.Outage && why.Reason != api.EndpointNotFoundReason || why.Reason == NotCheckedReason {
		severity = Unchecked
	}
	r.addAs(severity, why, places...)
}

// addWithMend is add with advice of its own, unless that is empty.
func (r *findings) addWithMend(why *cause.Cause, mend string, places ...Place) {
	if r.add(why, places...); why != nil && mend != "" {
		r.Findings[r.byMessage[why.Text()]].Advice = mend
	}
}

// addLookup passes over the look-up of a field whose form has been reported.
func (r *findings) addLookup(why *cause.Cause, place Place) {
	if !r.malformed[place] {
		r.add(why, place)
	}
}

// firstCause returns that of the first finding among the worst, or nil.
func (r *findings) firstCause() *cause.Cause {
	if len(r.Findings) == 0 {
		return nil
	}
	r.sort()
	return r.Findings[0].cause
}

func (r *findings) sort() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity))
	})
}

func (r *findings) addAs(severity Severity, why *cause.Cause, places ...Place) {
	entry, message := why.Entry(), why.Text()
	i, known := r.byMessage[message]
	if !known {
		i = len(r.Findings)
		r.byMessage[message] = i
		r.Findings = append(r.Findings, Finding{Severity: severity, Reason: why.Reason, Message: message, cause: why})
		// The advice for a wait or an outage is about a running manager and its Events.
		if severity == Problem && entry.Kind != cause.Progress && entry.Retry != cause.Never && why.Reason != api.AuthenticationFailedReason {
			r.Findings[i].Advice = entry.Advice
		}
	}
	for _, place := range places {
		if key := (placedFinding{place, i}); !r.placed[key] {
			r.placed[key] = true
			r.Findings[i].Places = append(r.Findings[i].Places, place)
		}
	}
}
