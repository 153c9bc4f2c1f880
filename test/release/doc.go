// Package release tests what `make release` writes, with the real clusterctl. Those tests have the build tag
// "release": run them with `make test-release`.
package release
