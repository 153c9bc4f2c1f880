// Package compat runs the core scenarios against newer releases of Cluster API than the one that Candor is built
// with. Each directory here is a module that pins one release. Run the test with `make test-compat`.
package compat
