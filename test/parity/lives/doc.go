// Package lives checks that Candor is never worse than stock CAPO over the whole life of a cluster and its pool.
//
// A seed draws a story: a kind of cloud, an OpenStackCluster, a pool, and the steps that people take until both are
// deleted. The story is played twice in virtual time, each time on a simulator of its own: under upstream's
// reconcilers, and under Candor or under the two in turn. After each step the two are compared by four rules:
//
//  1. What stock builds, Candor builds, and an edit that stock applies, Candor applies.
//  2. What stock leaves alive and in its place, Candor leaves so, unless a provider made it, nobody has changed it and
//     its owner is being deleted. What only Candor leaves, a LeftBehind Warning names.
//  3. Where stock's deletion ends, Candor's ends, at most --cleanup-grace later.
//  4. What is Ready under stock is Ready under Candor.
//
// Only an entry in differences_test.go excuses a deviation.
package lives
