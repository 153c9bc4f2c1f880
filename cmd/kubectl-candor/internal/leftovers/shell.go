package leftovers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
)

const commentMark = "# "

var (
	shellSafe  = regexp.MustCompile(`^\w[\w-]*$`)
	typography = strings.NewReplacer("'", "’", `"`, "”", "(", "⟨", ")", "⟩")
)

// command is empty if an ID would need quoting.
func command(verb string, ids ...string) string {
	if slices.ContainsFunc(ids, func(id string) bool { return !shellSafe.MatchString(id) }) {
		return ""
	}
	return "openstack " + verb + " " + strings.Join(ids, " ")
}

// inert leaves no character that a shell acts on. A comment is not enough: an interactive zsh has none by default,
// and a selection may start in the middle of a line.
func inert(text string) string {
	var out strings.Builder
	for _, r := range typography.Replace(screen.Printable(text)) {
		if r >= utf8.RuneSelf || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -_.,:/@+=", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "%%%02X", r)
		}
	}
	return out.String()
}

// Comment is one line of text that does nothing if it is pasted into a shell.
func Comment(text string) string { return commentMark + inert(text) + "\n" }

// commentTree draws a tree of which every line is such a comment.
func commentTree(s screen.Screen, root screen.Node) string {
	if s.Width > 0 {
		s.Width = max(s.Width-len(commentMark), 1)
	}
	var out strings.Builder
	for line := range strings.Lines(s.Tree(inertNode(root))) {
		out.WriteString(commentMark + line)
	}
	return out.String()
}

func inertNode(node screen.Node) screen.Node {
	inertLine := func(l screen.Line) screen.Line {
		return screen.Line{Style: l.Style, Label: inert(l.Label), Text: inert(l.Text)}
	}
	safe := screen.Node{Heading: inertLine(node.Heading)}
	for _, line := range node.Lines {
		safe.Lines = append(safe.Lines, inertLine(line))
	}
	for _, child := range node.Children {
		safe.Children = append(safe.Children, inertNode(child))
	}
	return safe
}
