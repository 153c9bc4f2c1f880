package manifest

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// excerpt is a piece of a file, and where it starts. Kubernetes' parser keeps no lines, so fields are found by
// their indentation. That can miss in flow style, and then a position is that of what encloses the field.
type excerpt struct {
	text []byte
	Position
}

var preamble = regexp.MustCompile(`^(?:[ \t]*(?:#.*|---.*)?\r?\n)*`)

func (e excerpt) cut(from, to int) excerpt {
	return excerpt{e.text[from:to], Position{e.File, e.Line + bytes.Count(e.text[:from], newline)}}
}

// trimmed drops leading comments, separators and blank lines.
func (e excerpt) trimmed() excerpt { return e.cut(len(preamble.Find(e.text)), len(e.text)) }

func indentation(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " \t")) }

// keyColumn returns where the name stands in the line as a key, or -1.
func keyColumn(line []byte, name string) int {
	for from := 0; ; {
		i := bytes.Index(line[from:], []byte(name))
		if i < 0 {
			return -1
		}
		before, after := bytes.TrimRight(line[:from+i], `"'`), bytes.TrimLeft(line[from+i+len(name):], `"' `)
		if lead := bytes.TrimRight(before, " \t"); bytes.HasPrefix(after, []byte(":")) &&
			(len(lead) == 0 || bytes.ContainsAny(lead[len(lead)-1:], "{[,") || len(lead) < len(before) && lead[len(lead)-1] == '-') {
			return len(before)
		}
		from += i + 1
	}
}

// field returns the lines of the outermost field with this name.
func (e excerpt) field(name string) (field excerpt, found bool) {
	start, column, offset := -1, math.MaxInt, 0
	for line := range bytes.Lines(e.text) {
		if at := keyColumn(line, name); at >= 0 && at < column && line[indentation(line)] != '#' {
			start, column = offset, at
		}
		offset += len(line)
	}
	if start < 0 {
		return e, false
	}
	end := start
	for line := range bytes.Lines(e.text[start:]) {
		// A list may stand at the indentation of its key.
		content, depth := bytes.TrimSpace(line), indentation(line)
		if end > start && len(content) > 0 && content[0] != '#' && (depth < column || depth == column && content[0] != '-') {
			break
		}
		end += len(line)
	}
	return e.cut(start, end), true
}

// items splits a list whose items begin on lines of their own, with a dash or as JSON objects.
func (e excerpt) items() (items []excerpt) {
	column, start, offset, at := -1, 0, 0, e.Position
	for line := range bytes.Lines(e.text) {
		content, depth := bytes.TrimSpace(line), indentation(line)
		if len(content) > 0 && (content[0] == '-' || content[0] == '{') && (column < 0 || depth == column) {
			column, start, items = depth, offset, append(items, excerpt{Position: at})
		}
		if offset, at.Line = offset+len(line), at.Line+1; column >= 0 {
			items[len(items)-1].text = e.text[start:offset]
		}
	}
	return items
}

// follow goes along a path such as spec.ports[0].network, as far as it leads.
func (e excerpt) follow(path string) excerpt {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		if i, err := strconv.Atoi(step); err != nil {
			e, _ = e.field(step)
		} else if items := e.items(); i >= 0 && i < len(items) {
			e = items[i]
		}
	}
	return e
}
