// Package soak runs the controllers, with their real watches and default intervals, in virtual
// time: against the OpenStack simulator and package memkube, in one process and without a socket.
//
// TestSweep fails each request of the life of a machine, cluster or pool in turn, in each way. TestHistories plays random histories, of
// which `make soak` plays 10,000. Package invariants judges both, and so does a comparison of what each machine says
// with what is true in the simulator.
package soak
