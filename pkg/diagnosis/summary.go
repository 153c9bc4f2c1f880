package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Reasons of a summary without a problem. A summary with one bears the reason of its worst cause.
const (
	MachinesReadyReason   = "MachinesReady"
	MachinesPendingReason = "MachinesPending"
	NoMachinesReason      = "NoMachines"

	InfrastructurePendingReason = "InfrastructurePending"
)

// Summary sums up a cluster's machines in one line of at most api.MaxMessageBytes.
type Summary struct {
	Reason, Message string
	// Warning is set if any machine has, or was replaced for, something other than an ordinary wait.
	Warning bool
}

// String is the summary as Magnum shows it.
func (s Summary) String() string { return s.Reason + ": " + s.Message }

// clause is one cause in a summary.
type clause struct {
	lead    string
	names   []string
	reason  string
	message string
}

// Summarize is led by what holds up the infrastructure. It then names the machines by cause, the worst first.
// Casualties follow the present problems.
func Summarize(cluster Cluster, machines []Machine, casualties []Casualty) Summary {
	infrastructure := cluster.Infrastructure
	lead := infrastructureLead(infrastructure, machines)
	if lead == "" && len(machines)+len(casualties)+len(cluster.Notices) == 0 {
		return Summary{Reason: NoMachinesReason, Message: Headline(nil)}
	}
	var problems, waits []clause
	for _, c := range causesOf(cluster, machines) {
		next := clause{names: c.Names(), reason: c.Reason, message: c.Message}
		if c.Level == Pending {
			waits = append(waits, next)
		} else {
			problems = append(problems, next)
		}
	}
	problems = appendCasualties(problems, casualties)

	headline := lead
	switch {
	case lead == "":
		headline = Cluster{Notices: cluster.Notices}.Headline(machines)
	case len(machines) > 0:
		headline += " " + Headline(machines)
	}
	s := Summary{Reason: MachinesReadyReason, Message: fit(headline, slices.Concat(problems, waits))}
	switch {
	case lead != "" && infrastructure.Level < Pending && (infrastructure.Level != Unobserved || len(problems) == 0):
		s.Reason, s.Warning = infrastructure.Reason, true
	case len(problems) > 0:
		s.Reason, s.Warning = problems[0].reason, true
	case lead != "":
		s.Reason = InfrastructurePendingReason
	case len(waits) > 0:
		s.Reason = MachinesPendingReason
	}
	return s
}

// causesOf puts the cluster's notices among the machines' causes.
func causesOf(cluster Cluster, machines []Machine) []Cause {
	var causes []Cause
	for _, notice := range cluster.Notices {
		causes = append(causes, Cause{Finding: *notice})
	}
	causes = append(causes, ByCause(machines)...)
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(a.Level, b.Level) })
	return causes
}

// appendCasualties adds a clause for each cause that no present machine has, naming its latest casualty.
func appendCasualties(clauses []clause, casualties []Casualty) []clause {
	for _, c := range casualties {
		if !slices.ContainsFunc(clauses, func(told clause) bool { return told.message == c.Message }) {
			clauses = append(clauses, clause{lead: "Before its removal, ", names: []string{c.Name}, reason: c.Reason, message: c.Message})
		}
	}
	return clauses
}

// Headline counts the machines in a sentence.
func Headline(machines []Machine) string {
	var unready, drifted, unobserved, expiring int
	for _, m := range machines {
		switch {
		case !m.Ready():
			unready++
		case len(m.Notices) > 0 && m.Notices[0].Level == Drifted:
			drifted++
		case m.Finding != nil:
			unobserved++
		case len(m.Notices) > 0:
			expiring++
		}
	}
	total := len(machines)
	switch {
	case total == 0:
		return "The cluster has no machines."
	case unready > 0:
		return fmt.Sprintf("%d of %s %s not ready.", unready, Count(total, "machine"), pick(unready, "is", "are"))
	case drifted > 0:
		return fmt.Sprintf("%d of %s %s.", drifted, Count(total, "machine"), pick(drifted, "differs from its spec", "differ from their spec"))
	case unobserved > 0:
		return fmt.Sprintf("%d of %s cannot be observed, and %s ready when last seen.", unobserved, Count(total, "machine"), pick(unobserved, "was", "were"))
	case expiring > 0:
		return fmt.Sprintf("The credentials of %d of %s expire soon.", expiring, Count(total, "machine"))
	default:
		return pick(total, "The only machine is ready.", fmt.Sprintf("All %d machines are ready.", total))
	}
}

// Count returns "1 noun" or "n nouns".
func Count(n int, noun string) string { return fmt.Sprintf("%d %s", n, pick(n, noun, noun+"s")) }

func pick(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// fit gives up names first, then the ends of messages, then the mildest causes.
func fit(headline string, clauses []clause) string {
	const mostClauses, shortestMessage, step = 8, 224, 100
	text := headline
	for shown := min(len(clauses), mostClauses); shown > 0; shown-- {
		for limit := api.MaxMessageBytes; limit >= shortestMessage; limit -= step {
			for _, names := range []int{10, 3, 1} {
				if text = render(headline, clauses, shown, names, limit); len(text) <= api.MaxMessageBytes {
					return text
				}
			}
		}
	}
	return cause.Truncate(text, api.MaxMessageBytes)
}

func render(headline string, clauses []clause, shown, names, messageLimit int) string {
	var text strings.Builder
	text.WriteString(headline)
	for _, c := range clauses[:shown] {
		if len(c.names) > 0 {
			fmt.Fprintf(&text, " %s%s:", c.lead, cause.ListNames(c.names, names))
		}
		text.WriteString(" " + cause.Truncate(c.message, messageLimit))
	}
	if hidden := len(clauses) - shown; hidden > 0 {
		fmt.Fprintf(&text, " And %s.", Count(hidden, "more cause"))
	}
	return text.String()
}
