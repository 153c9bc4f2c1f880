package console

import (
	"regexp"
	"strings"
)

const (
	placeholder = "[redacted]"

	secretName = `(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|key|auth|sig|signature)`
	value      = `("(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|\S+)`
)

// secrets find what to hide: their group, if it took part. An alternative before the group names what is public.
var secrets = []*regexp.Regexp{
	// A join token's second half, a certificate key, a token of RKE2 or k3s, a JWT, a password hash.
	regexp.MustCompile(`[a-z0-9]{6}\.([a-z0-9]{16,})`),
	regexp.MustCompile(`(?i)sha\d+: ?[0-9a-f]+|([0-9a-f]{64,})`),
	regexp.MustCompile(`(K10[0-9a-f]+::\S+|eyJ[\w-]{8,}\.[\w.-]+|\$(?:[156y]|2[aby])\$\S+)`),
	// A private key, or the last line of one whose start is cut off.
	regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----((?s:.*?))(?:-----END|$)`),
	regexp.MustCompile(`(\S+)\n.*-----END [A-Z ]*PRIVATE KEY`),
	// A value whose name says that it is secret.
	regexp.MustCompile(`(?i)` + secretName + `(?:[_-]\w{1,12})?\\?["']?[ \t]*[=:][ \t]*` + value),
	regexp.MustCompile(`(?i)(?:--[\w-]*` + secretName + `|\bbearer|authorization: *\w+)[ \t]+` + value),
	regexp.MustCompile(`(?:\s-u|--user|--proxy-user)[ =]([^\s:]+:\S+)`),
	// Credentials in a URL, and a file in an Ignition config.
	regexp.MustCompile(`://([^\s/@:]*:\S*|[^\s/@]+)@`),
	regexp.MustCompile(`\bdata:[\w/;=+-]*,(\S+)`),
	// User data that cloud-init quotes.
	regexp.MustCompile(`(?:\) userdata:|Failed loading yaml blob|Failed to shellify|Unable to shellify|Invalid cloud-config provided)[.:]? (.+)`),
	regexp.MustCompile(`, line \d+, column \d+:\n((?:.*\n){1,3}?.*\^|.+)`),
}

// secretLines are like secrets, for a whole line after its prefix.
var secretLines = []*regexp.Regexp{
	// "set -x" prints anything, so arguments are shown only for commands whose secrets are found above.
	regexp.MustCompile(`(?:^|[\]:] )\++ (?:(?:kubeadm|systemctl|swapoff|modprobe|sysctl|mkdir|chmod|sleep) |(?:export )?[^\s=]+[ =](.+))`),
	// A password that cloud-init has made up, after its user's name: alone on a line, or after an unknown prefix.
	regexp.MustCompile(`^(?:sha\d+:|\w+://|[a-z_][\w.-]*:(\S{6,})\s*$)`),
	regexp.MustCompile(` (?:(?:sha\d+|https?):\S+|[a-z_][\w-]*:([^\s:]{10,}))\s*$`),
	// A value that fails cloud-init's schema.
	regexp.MustCompile(`^(.+) is not (?:of type|valid under|one of)`),
}

var base64Run = regexp.MustCompile(`SHA256:\S+|([A-Za-z0-9+/]{40,}=*)`)

// Redact returns the log as valid UTF-8, without escapes, control characters other than
// newline and tab, or anything that looks like a secret.
func Redact(log string) string {
	log = plain(log)
	hidden := make([]bool, len(log))
	findSecrets(log, func(i int) { hidden[i] = true })
	if text, origin := unwrap(log); len(text) < len(log) {
		findSecrets(text, func(i int) { hidden[origin[i]] = true })
	}

	var out strings.Builder
	for i := range len(log) {
		switch {
		case !hidden[i] || log[i] == '\n':
			out.WriteByte(log[i])
		case i == 0 || !hidden[i-1] || log[i-1] == '\n':
			out.WriteString(placeholder)
		}
	}
	return out.String()
}

// findSecrets calls hide with the offset of each secret byte.
func findSecrets(text string, hide func(offset int)) {
	hideRange := func(start, end int) {
		for i := start; i < end; i++ {
			hide(i)
		}
	}
	for _, secret := range secrets {
		for _, at := range secret.FindAllStringSubmatchIndex(text, -1) {
			hideRange(at[2], at[3])
		}
	}
	for _, at := range base64Run.FindAllStringSubmatchIndex(text, -1) {
		if at[2] >= 0 && looksRandom(text[at[2]:at[3]]) {
			hideRange(at[2], at[3])
		}
	}
	end := 0
	for line := range strings.Lines(text) {
		end += len(line)
		line = body(line)
		start := end - len(line)
		for _, secret := range secretLines {
			if at := secret.FindStringSubmatchIndex(line); at != nil {
				hideRange(start+at[2], start+at[3])
			}
		}
	}
}

// looksRandom tells base64, in which two letters of five are capitals, from a path or a hash.
func looksRandom(run string) bool {
	capitals := 0
	for _, r := range run {
		if 'A' <= r && r <= 'Z' {
			capitals++
		}
	}
	return capitals*6 > len(run)
}

// minWrap is the narrowest width at which a line is taken to have been wrapped.
const minWrap = 40

// unwrap joins each line without a prefix to a line before it that is as long as
// any in the log, so that a wrapped secret is found whole. origin maps offsets back.
func unwrap(log string) (text string, origin []int) {
	width := minWrap
	for line := range strings.Lines(log) {
		width = max(width, len(line))
	}
	var out []byte
	offset, full := 0, false
	for line := range strings.Lines(log) {
		if full && body(line) == line {
			out, origin = out[:len(out)-1], origin[:len(origin)-1]
		}
		out = append(out, line...)
		for i := range len(line) {
			origin = append(origin, offset+i)
		}
		offset += len(line)
		// Escapes may have counted towards the width.
		full = len(line) >= width*3/4
	}
	return string(out), origin
}
