// Package leftovers finds what Candor or CAPO made in a project, and no object accounts for. It only reads.
package leftovers

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

// Caution holds for every leftover.
const Caution = "Only this management cluster was asked. Another one may own these resources: make sure before you remove them."

// Report is the schema of -o json.
type Report struct {
	Caution  string    `json:"caution,omitempty"`
	Projects []Project `json:"projects"`
}

// Project is one project in one region.
type Project struct {
	ID     string `json:"id"`
	Region string `json:"region"`
	// Leftovers are in an order in which their commands work.
	Leftovers []Leftover `json:"leftovers"`
}

// Leftover is one resource. A floating IP's name is its address.
type Leftover struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
	Name string `json:"name"`
	// State is the cloud's status of a server, volume or load balancer. Of the rest, it says what they are attached to or used by.
	State    string    `json:"state"`
	Created  time.Time `json:"created,omitzero"`
	Evidence string    `json:"evidence"`
	// Cluster is namespace/name by Candor's stamp. CAPO joins the two with a dash.
	Cluster string `json:"cluster,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Commands remove it. Where there are none, Note says why.
	Commands []string `json:"commands,omitempty"`
	Note     string   `json:"note,omitempty"`

	// address is a floating IP's.
	address string
}

// Count returns the number of leftovers.
func (r Report) Count() (count int) {
	for _, p := range r.Projects {
		count += len(p.Leftovers)
	}
	return count
}

// Text is a shell script: the caution and each project are comments, and the commands follow their project.
func (r Report) Text(s screen.Screen, now time.Time) string {
	var text strings.Builder
	if r.Caution != "" {
		text.WriteString(commentTree(s, screen.Node{Heading: screen.Line{Style: screen.Yellow, Label: "Caution:", Text: r.Caution}}) + "\n")
	}
	for _, p := range r.Projects {
		where := fmt.Sprintf("in project %s, %s.", p.ID, p.Region)
		root := screen.Node{Heading: screen.Line{Style: screen.Green, Label: "No leftovers", Text: where}}
		var commands []string
		for _, l := range p.Leftovers {
			root.Heading.Style, root.Heading.Label = screen.Red, diagnosis.Count(len(p.Leftovers), "leftover")
			root.Children, commands = append(root.Children, l.node(now)), append(commands, l.Commands...)
		}
		text.WriteString(commentTree(s, root))
		if len(commands) > 0 {
			text.WriteString("\n" + commentTree(s, screen.Node{Heading: screen.Line{Text: "With the project's credentials, these remove those without a note, in this order:"}}))
			text.WriteString("  " + strings.Join(commands, "\n  ") + "\n\n")
		}
	}
	return text.String()
}

func (l Leftover) node(now time.Time) screen.Node {
	heading := screen.Line{Style: screen.Bold, Label: l.Kind, Text: l.Name}
	if !l.Created.IsZero() {
		heading.Text += ", " + duration.HumanDuration(max(now.Sub(l.Created), 0)) + " old"
	}
	return screen.Node{Heading: heading, Lines: []screen.Line{
		screen.Field("ID", l.ID), screen.Field("State", l.State), screen.Field("Cluster", l.Cluster), screen.Field("Machine", l.Machine),
		screen.Field("Evidence", l.Evidence), screen.Field("Note", l.Note),
	}}
}
