package workload

import (
	"slices"
	"strings"
)

// NodeOf returns the Node that has a server's name or host name, with or without a domain, or "".
// isAnothers is needed because two servers' names can give one host name.
func NodeOf(server string, nodes []string, isAnothers func(node string) bool) string {
	if slices.Contains(nodes, server) {
		return server
	}
	for _, name := range []string{server, hostName(server)} {
		for _, node := range nodes {
			if domain, found := strings.CutPrefix(node, name); found && (domain == "" || domain[0] == '.') && !isAnothers(node) {
				return node
			}
		}
	}
	return ""
}

// hostName is what Nova makes of a server's name, for the characters that an object's name may have. Older releases keep the dots.
func hostName(server string) string {
	const longest = 63
	return strings.Trim(strings.ReplaceAll(server[:min(len(server), longest)], ".", "-"), "-")
}
