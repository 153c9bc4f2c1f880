package invariants

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A fragment is long enough not to occur by chance, and short enough to survive a cut message.
const (
	fragmentBytes = 18
	maxFragments  = 8
)

func leakedSecrets(e Evidence) []Violation {
	places := []struct{ name, text string }{
		{"an OpenStackMachine", serialize(e.Machines)},
		{"an OpenStackServer", serialize(e.Servers)},
		{"an Event", serialize(e.Events)},
		{"the log", e.Log},
	}
	found := findings{invariant: NoSecrets}
	for i, secret := range e.Secrets {
		pieces := fragments(secret)
		for _, place := range places {
			for _, piece := range pieces {
				if strings.Contains(place.text, piece) {
					found.addf("%s holds part of secret %d, which has %d bytes", place.name, i, len(secret))
				}
			}
		}
	}
	return found.list
}

// fragments samples a secret from end to end, as it is and as base64 shows it.
func fragments(secret string) []string {
	if secret == "" {
		return nil
	}
	var pieces []string
	for _, text := range []string{secret, base64.RawStdEncoding.EncodeToString([]byte(secret))} {
		size := min(fragmentBytes, len(text))
		last := len(text) - size
		for start := 0; start < last; start += max(size, last/maxFragments) {
			pieces = append(pieces, text[start:start+size])
		}
		pieces = append(pieces, text[last:])
	}
	return pieces
}

func serialize[T client.Object](versions Versions[T]) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, v := range versions {
		_ = encoder.Encode(v.Object) // An API object always encodes.
	}
	return text.String()
}

func panics(log string) []Violation {
	found := findings{invariant: NoPanics}
	for line := range strings.Lines(log) {
		if strings.Contains(line, "Observed a panic") {
			found.addf("%.400s", strings.TrimSpace(line))
		}
	}
	return found.list
}
