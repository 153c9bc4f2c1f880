package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

const mostNames = 10

var marks = map[string]screen.Line{
	diagnosis.Failed.String():     {Style: screen.Red, Label: "✗"},
	diagnosis.Blocked.String():    {Style: screen.Red, Label: "✗"},
	diagnosis.Unhealthy.String():  {Style: screen.Red, Label: "✗"},
	diagnosis.Drifted.String():    {Style: screen.Red, Label: "≠"},
	diagnosis.Expiring.String():   {Style: screen.Yellow, Label: "!"},
	diagnosis.Unobserved.String(): {Style: screen.Yellow, Label: "?"},
	diagnosis.Pending.String():    {Style: screen.Cyan, Label: "…"},
	removedState:                  {Style: screen.Yellow, Label: "✗"},
}

var retryTexts = map[string]string{
	"Backoff":  "yes, by itself",
	"OnChange": "yes, as soon as something changes",
	"Never":    "no",
}

// Text draws one tree for each cluster.
func (r Report) Text(s screen.Screen, now time.Time) string {
	trees := make([]string, len(r.Clusters))
	for i, c := range r.Clusters {
		heading := fmt.Sprintf("Cluster %s/%s:", c.Namespace, c.Name)
		if c.Name == "" {
			heading = fmt.Sprintf("No cluster, in namespace %s:", c.Namespace)
		}
		root := screen.Node{Heading: screen.Line{Style: screen.Bold, Label: heading, Text: c.Headline}, Children: branches(c.Causes, c.Warnings, now)}
		if c.AskedCloud {
			root.Lines = []screen.Line{{Text: "Its provider is not Candor, so the plugin asked the cloud."}}
		}
		for _, g := range c.Groups {
			node := screen.Node{
				Heading:  screen.Line{Style: screen.Bold, Label: g.Name + ":", Text: g.progress()},
				Children: branches(g.Causes, g.Warnings, now),
			}
			if len(g.Causes) == 0 && g.Rollout == nil {
				node.Heading.Style = screen.Green
			}
			root.Children = append(root.Children, node)
		}
		trees[i] = s.Tree(root)
	}
	return strings.Join(trees, "\n")
}

func (g Group) progress() string {
	if g.Rollout == nil {
		return fmt.Sprintf("%d/%d ready", len(g.Ready), g.Desired)
	}
	return fmt.Sprintf("rolling out, %d/%d up to date and ready; %s still to be replaced, %d of them ready",
		g.Rollout.UpToDateReady, g.Desired, diagnosis.Count(g.Rollout.Outdated, "machine"), len(g.Ready)-g.Rollout.UpToDateReady)
}

func branches(causes []Cause, warnings []string, now time.Time) []screen.Node {
	var nodes []screen.Node
	for _, c := range causes {
		nodes = append(nodes, c.node(now))
	}
	for _, warning := range warnings {
		nodes = append(nodes, screen.Node{Heading: screen.Line{Style: screen.Yellow, Label: "!", Text: warning}})
	}
	return nodes
}

func (c Cause) node(now time.Time) screen.Node {
	heading := marks[c.State]
	heading.Label += " " + c.Reason
	switch age := duration.HumanDuration(max(now.Sub(c.Since), 0)); {
	case c.Reason == api.WaitingForNodeReason || c.Reason == api.ConsoleUnavailableReason:
		heading.Text = fmt.Sprintf("running for %s, no Node yet", duration.ShortHumanDuration(max(now.Sub(c.Since), 0)))
	case !c.Since.IsZero():
		heading.Text = fmt.Sprintf("for %s, since %s", age, c.Since.In(now.Location()).Format("Jan 2 15:04:05 MST"))
	}
	names := make([]string, len(c.Machines))
	for i, m := range c.Machines {
		names[i] = m.Name
		if m.Deleting && c.State != diagnosis.Pending.String() {
			names[i] += " (deleting)"
		}
	}
	lines := []screen.Line{{Text: c.Message}, screen.Field("Machines", cause.ListNames(names, mostNames))}
	if c.State != diagnosis.Pending.String() {
		retry := retryTexts[c.Retry]
		switch {
		case c.Stock:
			retry = "not known: stock CAPO reported this, and gives up on some errors"
		case c.Asked && c.Retry == "Never":
			retry = "no: stock CAPO will not retry"
		case c.Asked && c.Retry != "":
			retry = "yes, but stock CAPO may take 17 minutes, or until its next resync"
		}
		lines = append(lines,
			screen.Field("Retries", retry),
			screen.Field("Action", c.sample(Machine.action)),
			screen.Field("Server ID", c.sample(func(m Machine) string { return m.InstanceID })),
			screen.Field("Request ID", cmp.Or(c.RequestID, c.sample(func(m Machine) string { return m.RequestID }))))
	}
	if !strings.HasPrefix(c.Advice, "Nothing") {
		lines = append(lines, screen.Field("What to do", c.Advice))
	}
	return screen.Node{Heading: heading, Lines: lines}
}

func (m Machine) action() string {
	if m.Action.Action == "" {
		return ""
	}
	return m.Action.String()
}

// sample gives one machine's ID, which is enough for the cloud's operator. JSON has them all.
func (c Cause) sample(id func(Machine) string) string {
	switch i := slices.IndexFunc(c.Machines, func(m Machine) bool { return id(m) != "" }); {
	case i < 0:
		return ""
	case len(c.Machines) == 1:
		return id(c.Machines[i])
	default:
		return fmt.Sprintf("%s (%s)", id(c.Machines[i]), c.Machines[i].Name)
	}
}

// StatusReasons gives one line for each cluster, named if asked to.
func (r Report) StatusReasons(named bool) string {
	var out strings.Builder
	for _, c := range r.Clusters {
		if named || len(r.Clusters) > 1 {
			fmt.Fprintf(&out, "%s/%s\t", c.Namespace, cmp.Or(c.Name, "-"))
		}
		out.WriteString(screen.Printable(c.StatusReason) + "\n")
	}
	return out.String()
}

// Gaps says what could not be read, in one sentence for each error.
func (r Report) Gaps() []string {
	var errs []string
	resources := map[string][]string{}
	for _, u := range r.Unreadable {
		if resources[u.Error] == nil {
			errs = append(errs, u.Error)
		}
		resources[u.Error] = append(resources[u.Error], u.Resource)
	}
	for i, err := range errs {
		errs[i] = fmt.Sprintf("could not read %s: %s", strings.Join(resources[err], ", "), err)
	}
	return errs
}
