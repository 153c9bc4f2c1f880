package main

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	noticesFile = "NOTICES.txt"

	managerNotice = `The manifests and templates of this release are that project's, with printer columns added and the image changed.
The image's CA certificates come from Mozilla's NSS root store, under the Mozilla Public License 2.0
(https://mozilla.org/MPL/2.0/), by way of the Go module ` + rootsModule + `.
The manager`
	pluginNotice = "The plugin"
)

// notices gathers the licence and notice files of a program's modules. The subject ends in what the program is.
func notices(p *product, modules []*module, subject string) []byte {
	var text bytes.Buffer
	fmt.Fprintf(&text, `Candor %s

Candor is built on Cluster API Provider OpenStack %s, and is not an official release of it.
%s holds code of the Go modules below. Their source is published under the paths and versions given.
`, p.version, p.upstream.Version, subject)

	rule := strings.Repeat("=", 100)
	for _, m := range modules {
		for _, path := range slices.Sorted(maps.Keys(m.licences)) {
			fmt.Fprintf(&text, "\n%s\n%s %s: %s\n%s\n\n%s\n", rule, m.Path, p.versionOf(m), path, rule, bytes.TrimRight(m.licences[path], "\r\n"))
		}
	}
	return text.Bytes()
}

func (p *product) versionOf(m *module) string {
	if m.Main {
		return p.version
	}
	return m.Version
}
