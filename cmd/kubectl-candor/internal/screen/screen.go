// Package screen writes trees of text for people: coloured and wrapped on a terminal, plain in a pipe.
package screen

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is an ANSI graphic rendition.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "1;33"
	Cyan   Style = "36"
)

// Screen describes where text goes.
type Screen struct {
	// Colour is set on a terminal that understands escape sequences, unless NO_COLOR is set.
	Colour bool
	// Width is where lines wrap. At zero they do not, so that grep finds a whole message.
	Width int
}

// For describes out. COLUMNS sets the width, in a pipe too.
func For(out io.Writer) Screen {
	var s Screen
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		s.Colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		s.Width, _, _ = term.GetSize(int(file.Fd())) // Without a size, nothing wraps.
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		s.Width = columns
	}
	return s
}

// Line is a styled label followed by plain text, which wraps.
type Line struct {
	Style Style
	Label string
	Text  string
}

// Field is a line whose text lines up with that of other fields.
func Field(name, text string) Line {
	const width = len("What to do:")
	return Line{Faint, name + ":" + strings.Repeat(" ", max(width-len(name)-1, 0)), text}
}

// Node is a heading with its lines and the nodes below it. A line without text is left out.
type Node struct {
	Heading  Line
	Lines    []Line
	Children []Node
}

// Tree draws a node and all below it.
func (s Screen) Tree(root Node) string {
	var out strings.Builder
	s.draw(&out, root, "", "")
	return out.String()
}

func (s Screen) draw(out *strings.Builder, node Node, branch, trunk string) {
	body := trunk + "  "
	if len(node.Children) > 0 {
		body = trunk + "│ "
	}
	s.write(out, node.Heading, branch, body)
	for _, line := range node.Lines {
		if line.Text == "" {
			continue
		}
		hanging := body
		if line.Label != "" {
			hanging += strings.Repeat(" ", utf8.RuneCountInString(line.Label)+1)
		}
		s.write(out, line, body, hanging)
	}
	for i, child := range node.Children {
		if i == len(node.Children)-1 {
			s.draw(out, child, trunk+"└─ ", trunk+"   ")
		} else {
			s.draw(out, child, trunk+"├─ ", trunk+"│  ")
		}
	}
}

func (s Screen) write(out *strings.Builder, line Line, first, rest string) {
	label := Printable(line.Label)
	out.WriteString(s.paint(Faint, first) + s.paint(line.Style, label))
	column, started := utf8.RuneCountInString(first+label), label != ""
	for word := range strings.FieldsSeq(Printable(line.Text)) {
		length := utf8.RuneCountInString(word)
		switch {
		case started && s.Width > 0 && column+1+length > s.Width && column > utf8.RuneCountInString(rest):
			out.WriteString("\n" + s.paint(Faint, rest))
			column = utf8.RuneCountInString(rest)
		case started:
			out.WriteByte(' ')
			column++
		}
		out.WriteString(word)
		column, started = column+length, true
	}
	out.WriteByte('\n')
}

func (s Screen) paint(style Style, text string) string {
	if !s.Colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Printable keeps text that others wrote from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
