// Package promises tests the working tree against each release: what that offered still works, and what it stored is
// still understood. It builds the releases from git's history. Run it with `make test-promises`.
package promises
