// Package parity checks that Candor is never worse than stock CAPO. It runs both managers on the same generated cases
// against the simulator, and asserts four rules:
//
//  1. What stock builds, Candor builds, with the same requests in effect.
//  2. What stock leaves alive, Candor leaves alive. What only Candor leaves, a LeftBehind Warning names.
//  3. Where stock's deletion ends, Candor's ends.
//  4. A machine that serves under stock is still Ready after the swap.
//
// A case is a cluster, a machine's spec, and changes that someone makes behind the provider's back. It is run three
// times, each with a namespace and a simulator of its own: by stock, by Candor, and by stock until Candor takes over.
// Only an entry in differences_test.go excuses a deviation.
//
// Package lives does the same for clusters and pools.
package parity
