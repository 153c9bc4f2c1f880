package cause

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Truncate cuts text to at most limit bytes on a character boundary, marking the cut.
func Truncate(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit {
		return text
	}
	if limit < len(mark) {
		return ""
	}
	cut := limit - len(mark)
	for cut > 0 && !utf8.RuneStart(text[cut]) {
		cut--
	}
	return text[:cut] + mark
}

// oneLine makes text valid UTF-8 without line breaks or terminal controls.
func oneLine(text string) string {
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, strings.ToValidUTF8(text, "?"))
	return strings.Join(strings.Fields(printable), " ")
}

// scrubs apply in order. They take out secrets first, then what is not prose,
// then what would make two machines' messages differ.
var scrubs = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(?s)(user_data\W{0,3}Value:).*`), "$1 [redacted]"},
	{regexp.MustCompile(`(?i)\b(password|secret|user_data|adminPass|x-auth-token)(\\?["']?\s*[:=]\s*)\S+`), "$1$2[redacted]"},
	{regexp.MustCompile(`(?is)<(script|style|head)\b.*?</(script|style|head)>`), " "},
	{regexp.MustCompile(`(?s)Traceback \(most recent call last\):.*\n(\S[^\n]*)\s*$`), "$1"},
	{regexp.MustCompile(`(?s)Traceback \(most recent call last\):.*`), ""},
	{regexp.MustCompile(`<class '([\w.]+)'>`), "$1"},
	{regexp.MustCompile(`<[A-Za-z/!?][^<>]*>`), " "},
	{regexp.MustCompile(`Expected HTTP response code \[[\d ]*\] when accessing \[[^\]]*\], but got (\d+) instead`), "HTTP $1"},
	{regexp.MustCompile(`\b[a-z][a-z0-9+]*://[^\s"']*[^\s"'.,:;)]`), "[URL]"},
	{regexp.MustCompile(`[A-Za-z0-9+/_=-]{100,}`), "[long value]"},
	{regexp.MustCompile(`Neutron server returns request_ids: \[[^\]]*\]|\(HTTP \d+\)|\(Request-ID: [^)]*\)|\breq-[0-9a-f-]{36}`), ""},
	{regexp.MustCompile(`\b([Ii]nstance|[Ss]erver) [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "$1"},
	{regexp.MustCompile(`\b(at )?0x[0-9a-f]{6,}`), ""},
	{regexp.MustCompile(`\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?`), "[time]"},
	{regexp.MustCompile(`[{}"]`), ""},
}

// Clean makes foreign text, from the cloud or another controller, fit for a
// message: one line of prose without JSON, HTML, URLs, request IDs or secrets.
func Clean(text string) string {
	// A message quotes far less than this, and patterns should not run over a megabyte.
	const considered = 16 << 10
	text = Truncate(text, considered)
	if start := strings.IndexByte(text, '{'); start >= 0 {
		if _, words, ok := parseEnvelope([]byte(text[start:])); ok {
			text = text[:start] + words
		}
	}
	text = html.UnescapeString(text)
	for _, scrub := range scrubs {
		text = scrub.pattern.ReplaceAllString(text, scrub.with)
	}
	return oneLine(text)
}

// errorFields is the union of the services' error objects.
type errorFields struct {
	Message     string `json:"message"`
	Type        string `json:"type"`
	Title       string `json:"title"`
	FaultCode   string `json:"faultcode"`
	FaultString string `json:"faultstring"`
	Description string `json:"description"`
}

// parseEnvelope reads an OpenStack error body. The key is the error's name in
// the service's own vocabulary, and is empty if the body gives none.
func parseEnvelope(body []byte) (key, words string, ok bool) {
	var flat errorFields
	if json.Unmarshal(body, &flat) == nil && flat.FaultString+flat.Message+flat.Description != "" {
		return flat.FaultCode + flat.Title, cmp.Or(flat.FaultString, flat.Message, flat.Description), true
	}
	var wrapped map[string]json.RawMessage
	if json.Unmarshal(body, &wrapped) != nil || len(wrapped) != 1 {
		return "", "", false
	}
	for name, raw := range wrapped {
		var inner errorFields
		if json.Unmarshal(raw, &inner) != nil {
			return "", words, json.Unmarshal(raw, &words) == nil && words != ""
		}
		key, words = name, inner.Message
		if named := inner.Type + inner.Title; named != "" {
			key = named
		}
	}
	return key, words, words != ""
}

// ListNames joins the first few names and counts the rest.
func ListNames(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
