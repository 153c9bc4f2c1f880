package console

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	// Nova removes ESC and leaves the rest of a sequence. Without ESC only the
	// common ones are taken, since "[mem" and "[Kernel" are text, as is the group's "[5m0s]".
	escape = regexp.MustCompile(`(\[\d+m[\d.]+s\])|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P][^\x07\x1b\n]*|\x1b[ -/]*[0-~]` +
		`|\[[0-9][0-9;:]*m|\[[0-9;]{1,9}[HJKnr]|\[[0-9]{1,3}[A-DG]\b|\[[?=][0-9;]+[hl]|\[!p|\]104\b|\(B\[m|\[[HJKm]\b`)
	lineEnd = regexp.MustCompile(`\r*\n\r*|\r+`)

	// prefix is what the kernel, the journal and log filters put before a program's line.
	prefix = regexp.MustCompile(`^(?: *(?:` +
		`<\d+>|\[ *\d+\.\d+\]|\[ *[TC]\d+\]` +
		`|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[\d.,:+Z]*\]?` +
		`|[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d [\w.-]+` +
		`|(?:[\w.-]+ )?[\w.@-]+\[\d+\]:|cloud-init:) ?)+`)

	// trace starts a command that a shell prints under "set -x".
	trace = regexp.MustCompile(`(?:^|[\]:] )\++ `)

	// entryStart begins a program's next statement. With --v=5 kubeadm names the
	// phase last and without a colon, so that form stays with its cause.
	entryStart = pattern(`\.py\[|\.go:\d+\]|\[talos\]|\[ERROR|\[WARNING|\[FAILED\]|GET http|Linux version|Cloud-init v\.` +
		`|error execution phase [a-z/-]+:|To see the stack trace` +
		`|\[(?:init|preflight|certs|kubeconfig|kubelet-start|check-etcd|wait-control-plane)\]`)
)

// plain returns the log as valid UTF-8, without escapes or anything invisible but newline and tab.
func plain(log string) string {
	log = escape.ReplaceAllString(strings.ToValidUTF8(log, "\uFFFD"), "$1")
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, lineEnd.ReplaceAllString(log, "\n"))
}

// body returns a line without its prefix.
func body(line string) string { return line[len(prefix.FindString(line)):] }

// entries splits a log into statements, each of one or more lines. They have no
// prefixes and no white space, so it does not matter where a line was wrapped.
func entries(log string) []string {
	var joined strings.Builder
	for line := range strings.Lines(plain(log)) {
		line = body(line)
		// A traced command may quote any mark, and reports nothing.
		if at := trace.FindStringIndex(line); at != nil {
			line = line[:at[0]]
		}
		joined.WriteString(squeeze(line))
	}

	text, start := joined.String(), 0
	var found []string
	for _, at := range entryStart.FindAllStringIndex(text, -1) {
		found = append(found, text[start:at[0]])
		start = at[0]
	}
	return append(found, text[start:])
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// pattern compiles an expression for entries. Its spaces are only for the reader.
func pattern(expression string) *regexp.Regexp { return regexp.MustCompile(squeeze(expression)) }
