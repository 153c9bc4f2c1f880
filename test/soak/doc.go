// Package soak has the long tests in virtual time. Package world runs them.
//
// The sweeps fail each request of the life of a machine, cluster or pool in turn, in each way. TestHistories plays
// random histories, of which `make soak` plays 10,000. Others hold each kind of fault for two days.
package soak
