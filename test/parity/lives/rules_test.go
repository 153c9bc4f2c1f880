package lives

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capo-candor/candor/controllers"
)

type deviationKind string

const (
	notBuilt       deviationKind = "rule 1: lacks what stock has"
	builtOtherwise deviationKind = "rule 1: built otherwise"
	surplus        deviationKind = "rule 1: has what stock has not, and no Warning names it"
	destroyed      deviationKind = "rule 2: destroyed what stock leaves alive"
	displaced      deviationKind = "rule 2: moved what stock leaves in its place"
	falseWarning   deviationKind = "rule 2: a LeftBehind Warning names nothing that exists"
	deletedLate    deviationKind = "rule 3: the deletion is late"
	notReady       deviationKind = "rule 4: not Ready"
	falseAlarm     deviationKind = "rule 5: InSync says what is not true"
)

// deviation is one way in which Candor's play differs from stock's.
type deviation struct {
	kind          deviationKind
	label, detail string
}

func (d deviation) String() string { return fmt.Sprintf("%s: %s %s", d.kind, d.label, d.detail) }

// comparison is one step in both plays.
type comparison struct {
	step                                     step
	stockBefore, stock, candorBefore, candor *view
	found                                    []deviation
}

func compare(s step, stockBefore, stock, candorBefore, candor *view) []deviation {
	// How much stock destroys for a mistake is a matter of chance, so it would differ from itself.
	if s.underStock && slices.Contains(s.troubles, mistyped) {
		return nil
	}
	c := &comparison{step: s, stockBefore: stockBefore, stock: stock, candorBefore: candorBefore, candor: candor}
	// After a hurried step, one provider may just be ahead of the other.
	if !s.hurried {
		c.compareBuilds()
		c.findSurplus()
	}
	c.compareSurvivors()
	c.findFalseWarnings()
	c.compareDeletions()
	c.compareReadiness()
	c.findFalseAlarms()
	slices.SortFunc(c.found, func(a, b deviation) int { return cmp.Compare(a.String(), b.String()) })
	return c.found
}

func (c *comparison) report(kind deviationKind, label, format string, args ...any) {
	c.found = append(c.found, deviation{kind, label, fmt.Sprintf(format, args...)})
}

// compareBuilds is rule 1. A deletion builds nothing.
func (c *comparison) compareBuilds() {
	if c.step.deletes {
		return
	}
	for _, pair := range [][2]map[string]*resource{{c.stock.resources, c.candor.resources}, {c.stock.objects, c.candor.objects}} {
		for label, stocks := range pair[0] {
			candors := pair[1][label]
			if candors == nil {
				c.report(notBuilt, label, "")
				continue
			}
			for field, wanted := range stocks.fields {
				if candors.fields[field] != wanted {
					c.report(builtOtherwise, label, "%s is %s, and with stock %s", field, candors.fields[field], wanted)
				}
			}
		}
	}
}

var word = regexp.MustCompile(`\w+([-.]\w+)*`)

func wordsOf(text string) sets.Set[string] { return sets.New(word.FindAllString(text, -1)...) }

func (r *resource) isAmong(words sets.Set[string]) bool {
	return words.HasAny(r.id, r.name, r.address, r.group)
}

// findSurplus finds what stock has deleted or never made.
func (c *comparison) findSurplus() {
	// Two deletions that are held up need not have come equally far.
	if c.stock.deleting && c.candor.deleting {
		return
	}
	named := wordsOf(c.candor.leftBehind)
	excess := map[string]int{}
	for label := range c.stock.resources {
		excess[group(label)]--
	}
	for label, found := range c.candor.resources {
		if !found.isAmong(named) {
			excess[group(label)]++
		}
	}
	for label, count := range excess {
		if count > 0 {
			c.report(surplus, label, "%d more", count)
		}
	}
}

// group takes the number from a label, since those that share a name or a use come in any order.
func group(label string) string {
	if stem, _, numbered := strings.Cut(label, " #"); numbered {
		return stem + "}"
	}
	return label
}

// compareSurvivors is rule 2.
func (c *comparison) compareSurvivors() {
	for label, stocksBefore := range c.stockBefore.resources {
		stocks, candorsBefore := c.stock.byID(stocksBefore.id), c.candorBefore.resources[label]
		if stocks == nil || candorsBefore == nil || c.step.deletes && !candorsBefore.precious {
			continue
		}
		switch candors := c.candor.byID(candorsBefore.id); {
		case candors == nil:
			c.report(destroyed, label, "")
		case stocks.place != "" && stocks.place == stocksBefore.place && candorsBefore.place != "" && candors.place != candorsBefore.place:
			c.report(displaced, label, "from %s to %q", c.candorBefore.withLabels(candorsBefore.place), c.candor.withLabels(candors.place))
		}
	}
}

// findFalseWarnings finds a deletion that only ended because it gave up.
func (c *comparison) findFalseWarnings() {
	for warning := range strings.Lines(strings.TrimPrefix(c.candor.leftBehind, c.candorBefore.leftBehind)) {
		named := wordsOf(warning)
		if !slices.ContainsFunc(slices.Collect(maps.Values(c.candor.resources)), func(r *resource) bool { return r.isAmong(named) }) {
			c.report(falseWarning, "", "%q", warning)
		}
	}
}

// compareDeletions is rule 3.
func (c *comparison) compareDeletions() {
	grace := controllers.DefaultOptions().CleanupGrace
	for label, candors := range c.candor.deletions {
		if stocks := c.stock.deletions[label]; stocks.ended && (!candors.ended || candors.took > stocks.took+grace) {
			c.report(deletedLate, label, "took %s (ended: %t), and with stock %s", candors.took, candors.ended, stocks.took)
		}
	}
}

// compareReadiness is rule 4.
func (c *comparison) compareReadiness() {
	for label, ready := range c.stock.ready {
		_, stockLapsed := c.stock.lapses[label]
		lapse, lapsed := c.candor.lapses[label]
		switch {
		case ready && lapsed && !stockLapsed:
			c.report(notReady, label, "said %s", lapse)
		case ready && !c.candor.ready[label]:
			c.report(notReady, label, "")
		}
	}
}
