// Package drift compares what a spec asks for with what the cloud has.
//
// A Machine, a Cluster and an Ingress hold what is wanted. Each gives a Check for every list of the project that it needs,
// and Read fetches such a list. What others have added is no drift, and what a cloud does not show is not judged.
package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Finding is one difference.
type Finding struct {
	// Reason is api.RestoringReason for a loss that a reconcile undoes. It is empty for what is worth a reconcile, and is no loss.
	Reason string
	// Text is a sentence without its full stop.
	Text string
}

// Lasts reports whether only a person can end the finding.
func (f Finding) Lasts() bool { return f.Reason != "" && f.Reason != api.RestoringReason }

// Wants is what one object asks of the cloud.
type Wants interface{ Checks() map[List]Check }

// Check judges one list.
type Check func(*Inventory) []Finding

// gravity orders the reasons, the gravest first.
var gravity = []string{
	api.RestoringReason, api.LoadBalancerDriftedReason, api.RouterDriftedReason, api.NetworkDriftedReason,
	api.PortDriftedReason, api.VolumeDriftedReason, api.ServerDriftedReason, api.SettingDroppedReason,
}

// Cause words the findings, the gravest first and under its reason. It is nil if none is a loss.
func Cause(found []Finding) *cause.Cause { return describe(found, candorsNextStep) }

// CauseUnderStock is Cause for an object that stock CAPO reconciles.
func CauseUnderStock(found []Finding) *cause.Cause { return describe(found, stocksNextStep) }

func describe(found []Finding, nextStep func(Finding) string) *cause.Cause {
	losses := slices.DeleteFunc(slices.Clone(found), func(f Finding) bool { return f.Reason == "" })
	if len(losses) == 0 {
		return nil
	}
	slices.SortFunc(losses, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(gravity, a.Reason), slices.Index(gravity, b.Reason)), cmp.Compare(a.Text, b.Text))
	})
	// What happens next differs between reasons, so it follows the last finding of each.
	var sentences []string
	for i, f := range losses {
		sentences = append(sentences, f.Text+".")
		if i == len(losses)-1 || nextStep(losses[i+1]) != nextStep(f) {
			sentences = append(sentences, nextStep(f))
		}
	}
	return &cause.Cause{Reason: losses[0].Reason, Message: cause.New("", "%s", strings.Join(sentences, " ")).Message}
}

func stocksNextStep(f Finding) string {
	switch f.Reason {
	case api.RestoringReason:
		return "Stock CAPO may put it back at its next resync."
	case api.SettingDroppedReason:
		return candorsNextStep(f)
	default:
		return "Stock CAPO does not change it back."
	}
}

func candorsNextStep(f Finding) string {
	entry, _ := cause.Describe(f.Reason)
	return entry.Next
}

// flaws gathers what is wrong with one resource, to say it in one sentence.
type flaws []string

// note adds a flaw if it holds. The format has no subject, and the values may come from the cloud.
func (f *flaws) note(holds bool, format string, values ...any) {
	if holds {
		*f = append(*f, fmt.Sprintf(format, values...))
	}
}

// noteTags takes nil for a cloud that has no tags.
func (f *flaws) noteTags(has, wanted []string) {
	for _, tag := range wanted {
		f.note(has != nil && !slices.Contains(has, tag), "lacks the tag %q", tag)
	}
}

// of returns one finding, or none without a flaw.
func (f flaws) of(reason, subject string) []Finding {
	if len(f) == 0 {
		return nil
	}
	return one(reason, "%s %s", subject, strings.Join(f, ", and "))
}

func one(reason, format string, values ...any) []Finding {
	return []Finding{{reason, cause.Truncate(fmt.Sprintf(format, values...), api.MaxMessageBytes)}}
}

func gone(subject string) []Finding { return one(api.RestoringReason, "%s is gone", subject) }

// called names a resource as the subject of a sentence.
func called(noun, name string) string { return noun + " " + cause.Clean(name) }

// differs is false for an attribute that the cloud does not show, or that the spec leaves open.
func differs[T comparable](has, wanted *T) bool {
	return has != nil && wanted != nil && *has != *wanted
}

// isOff is false for an attribute that the cloud does not show.
func isOff(attribute *bool) bool { return attribute != nil && !*attribute }
