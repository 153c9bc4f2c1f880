package main

import (
	"fmt"
	"strings"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/preflight"
)

// mostPlaces bounds the text of one finding. JSON has them all.
const mostPlaces = 10

var findingMarks = map[preflight.Severity]screen.Line{
	preflight.Problem:   {Style: screen.Red, Label: "✗"},
	preflight.Unchecked: {Style: screen.Yellow, Label: "?"},
	preflight.Note:      {Style: screen.Cyan, Label: "!"},
}

func checkTree(report preflight.Report, withNamespaces bool) screen.Node {
	root := screen.Node{Heading: screen.Line{Style: screen.Green, Label: "No problems", Text: "in manifests for " + diagnosis.Count(report.Machines, "machine") + "."}}
	if unchecked := report.Count(preflight.Unchecked); unchecked > 0 {
		root.Heading.Style, root.Heading.Label = screen.Yellow, "No problems so far"
		root.Heading.Text += fmt.Sprintf(" %s could not be checked.", diagnosis.Count(unchecked, "thing"))
	}
	if problems := report.Count(preflight.Problem); problems > 0 {
		root.Heading.Style, root.Heading.Label = screen.Red, diagnosis.Count(problems, "problem")
	}
	if report.Surge > 0 {
		root.Lines = []screen.Line{{Text: fmt.Sprintf("Running machines will be replaced, so the figures include %d more for the rollout.", report.Surge)}}
	}
	for _, finding := range report.Findings {
		root.Children = append(root.Children, findingNode(finding, withNamespaces))
	}
	root.Children = append(root.Children, quotaNodes(report.Quotas)...)
	if report.Count(preflight.Problem) == 0 {
		open := screen.Node{Heading: screen.Line{Style: screen.Bold, Label: "Not checked"}}
		for _, what := range report.NotChecked {
			open.Lines = append(open.Lines, screen.Line{Label: "-", Text: what})
		}
		root.Children = append(root.Children, open)
	}
	return root
}

func findingNode(finding preflight.Finding, withNamespaces bool) screen.Node {
	node := screen.Node{Heading: findingMarks[finding.Severity], Lines: []screen.Line{{Text: finding.Message}}}
	node.Heading.Label += " " + finding.Reason
	for _, place := range finding.Places[:min(len(finding.Places), mostPlaces)] {
		node.Lines = append(node.Lines, screen.Field("Object", describePlace(place, withNamespaces)))
	}
	if more := len(finding.Places) - mostPlaces; more > 0 {
		node.Lines = append(node.Lines, screen.Field("Object", fmt.Sprintf("and %d more", more)))
	}
	node.Lines = append(node.Lines, screen.Field("What to do", finding.Advice))
	return node
}

func describePlace(place preflight.Place, withNamespace bool) string {
	text := place.Kind + "/" + place.Name
	switch {
	case place.File != "":
		text += " at " + place.String()
	case withNamespace:
		text += " in namespace " + place.Namespace
	default:
		text += " in the management cluster"
	}
	switch {
	case place.Variable != "":
		return text + ", variable " + place.Variable
	case place.Field != "":
		return text + ", " + place.Field
	default:
		return text
	}
}

// quotaNodes shows the quotas that have a limit, with one line for each service.
func quotaNodes(quotas []preflight.Quota) (nodes []screen.Node) {
	for _, quota := range quotas {
		if quota.Limit < 0 {
			continue
		}
		heading := screen.Line{Style: screen.Bold, Label: "Quota", Text: fmt.Sprintf("of project %s in %s, needed/free", quota.Project, quota.Region)}
		if len(nodes) == 0 || nodes[len(nodes)-1].Heading != heading {
			nodes = append(nodes, screen.Node{Heading: heading})
		}
		node, line := &nodes[len(nodes)-1], screen.Field(string(quota.Service), "")
		if len(node.Lines) == 0 || node.Lines[len(node.Lines)-1].Label != line.Label {
			node.Lines = append(node.Lines, line)
		}
		text := &node.Lines[len(node.Lines)-1].Text
		*text = strings.TrimPrefix(fmt.Sprintf("%s, %s %d/%d", *text, quota.Resource, quota.Needed, max(quota.Limit-quota.Used, 0)), ", ")
	}
	return nodes
}
