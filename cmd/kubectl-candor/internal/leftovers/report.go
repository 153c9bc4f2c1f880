// Package leftovers finds what Candor or CAPO made in a project, and no object accounts for. It only reads.
package leftovers

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

// Caution holds for every leftover.
const Caution = "Only this management cluster was asked. Another one may own these resources: make sure before you remove them."

// Report is the schema of -o json.
type Report struct {
	Projects []Project `json:"projects"`
	Caution  string    `json:"caution,omitempty"`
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
	Kind     string    `json:"kind"`
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Created  time.Time `json:"created,omitzero"`
	Evidence string    `json:"evidence"`
	// Cluster is namespace/name by Candor's stamp. CAPO joins the two with a dash.
	Cluster string `json:"cluster,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Commands remove it. Where there are none, Note says why.
	Commands []string `json:"commands,omitempty"`
	Note     string   `json:"note,omitempty"`
}

// Count returns the number of leftovers.
func (r Report) Count() (count int) {
	for _, p := range r.Projects {
		count += len(p.Leftovers)
	}
	return count
}

// Text draws each project, followed by its commands as they can be pasted.
func (r Report) Text(s screen.Screen, now time.Time) (text string) {
	for _, p := range r.Projects {
		where := fmt.Sprintf("in project %s, %s.", p.ID, p.Region)
		root, commands := screen.Node{Heading: screen.Line{Style: screen.Green, Label: "No leftovers", Text: where}}, ""
		for _, l := range p.Leftovers {
			root.Heading.Style, root.Heading.Label = screen.Red, diagnosis.Count(len(p.Leftovers), "leftover")
			heading := screen.Line{Style: screen.Bold, Label: l.Kind, Text: l.Name}
			if !l.Created.IsZero() {
				heading.Text += ", " + duration.HumanDuration(max(now.Sub(l.Created), 0)) + " old"
			}
			root.Children = append(root.Children, screen.Node{Heading: heading, Lines: []screen.Line{
				screen.Field("ID", l.ID), screen.Field("Cluster", l.Cluster), screen.Field("Machine", l.Machine),
				screen.Field("Evidence", l.Evidence), screen.Field("Note", l.Note),
			}})
			for _, command := range l.Commands {
				commands += "  " + command + "\n"
			}
		}
		if text += s.Tree(root); commands != "" {
			text += "\nWith the project's credentials, these remove them, in this order:\n" + commands + "\n"
		}
	}
	if r.Caution != "" {
		text += s.Tree(screen.Node{Heading: screen.Line{Style: screen.Yellow, Label: "!", Text: r.Caution}})
	}
	return text
}
