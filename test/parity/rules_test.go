package parity

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
)

// outcome is what stock made of a case.
type outcome struct {
	built facts
	// alive has the labels of what existed at each checkpoint.
	alive map[checkpoint]sets.Set[string]
}

type checkpoint string

const (
	whileLocked   checkpoint = "while the server is locked"
	afterDeletion checkpoint = "after the deletion"
)

func afterChanges(count int) checkpoint {
	return checkpoint(fmt.Sprintf("after %d of the changes", count))
}

type deviationKind string

const (
	builtOtherwise deviationKind = "rule 1: built otherwise"
	destroyed      deviationKind = "rule 2: destroyed what stock leaves alive"
	leaked         deviationKind = "rule 2: left what stock deletes, and no Warning names it"
)

// deviation is one way in which a run of Candor differs from stock's.
type deviation struct {
	kind deviationKind
	fact
	detail string
}

func (d deviation) String() string { return fmt.Sprintf("%s: %s %s", d.kind, d.resource, d.detail) }

func compareBuilds(stock, candor facts) (found []deviation) {
	for key := range sets.KeySet(stock).Union(sets.KeySet(candor)) {
		if stock[key] != candor[key] {
			detail := fmt.Sprintf("%s is %s, and with stock %s", key.field, cmp.Or(candor[key], "absent"), cmp.Or(stock[key], "absent"))
			found = append(found, deviation{builtOtherwise, key, detail})
		}
	}
	slices.SortFunc(found, func(a, b deviation) int { return cmp.Compare(a.String(), b.String()) })
	return found
}

// missing returns a deviation for each resource that only the first set has.
func missing(kind deviationKind, at checkpoint, from, in sets.Set[string]) (found []deviation) {
	for _, resource := range sets.List(from.Difference(in)) {
		found = append(found, deviation{kind, fact{resource: resource}, string(at)})
	}
	return found
}

func (r *run) judge(deviations []deviation) (allExcused bool) {
	deviations = slices.DeleteFunc(deviations, r.excused)
	for _, d := range deviations {
		r.t.Errorf("%s", d)
	}
	return len(deviations) == 0
}

func (r *run) excused(d deviation) bool {
	listed := excuseFor(r.testCase, d)
	if listed != nil {
		r.seen.Store(listed.subject, true)
	}
	return listed != nil
}

var nameOrID = regexp.MustCompile(`\w+([-.]\w+)*`)

// judgeLeftovers waits for the Warnings, since Events arrive late.
func (r *run) judgeLeftovers(leftovers []deviation) {
	leftovers = slices.DeleteFunc(leftovers, func(d deviation) bool {
		// Stock deletes volumes by name if it happens to reconcile once more after the server is gone.
		byChance := isKind(d.resource, "volume") && (d.resource == label("volume", "copy") ||
			slices.ContainsFunc(r.Changes, func(c change) bool { return c.Target == d.resource }))
		return byChance || r.excused(d)
	})
	if len(leftovers) == 0 {
		return
	}
	names := r.names()
	r.within(func() bool {
		var events corev1.EventList
		r.must(r.bed.Client.List(r.ctx(), &events, client.InNamespace(r.namespace), client.MatchingFields{"reason": api.LeftBehindEvent}))
		for _, event := range events.Items {
			words := sets.New(nameOrID.FindAllString(event.Message, -1)...)
			leftovers = slices.DeleteFunc(leftovers, func(d deviation) bool { return words.HasAny(r.id(d.resource), names[r.id(d.resource)]) })
		}
		return len(leftovers) == 0
	})
	r.judge(leftovers)
}

// names has the name of each resource in the project by its ID.
func (r *run) names() map[string]string {
	inventory, err := r.project.Inventory(r.ctx())
	r.must(err)
	names := map[string]string{}
	for _, resource := range inventory.Leftovers() {
		names[resource.ID] = resource.Name
	}
	return names
}
