// Package version tells which Candor, and which CAPO beneath it, this binary is.
package version

import (
	"fmt"
	"runtime/debug"
)

const upstreamModule = "sigs.k8s.io/cluster-api-provider-openstack"

// Candor is the release. The Makefile reads it from here, and links in another if VERSION is given.
var Candor = "v0.14.7+candor.1"

// Upstream returns the version of the CAPO module that is compiled in.
func Upstream() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == upstreamModule {
				return dep.Version
			}
		}
	}
	return "unknown"
}

// String names both versions.
func String() string {
	return fmt.Sprintf("Candor %s, built on Cluster API Provider OpenStack %s", Candor, Upstream())
}
