package cloud

import (
	"cmp"
	"net/http"
	"time"
)

// Options tunes a Pool.
type Options struct {
	// RequestTimeout bounds a read or a login, from sending it to the end of its answer.
	RequestTimeout time.Duration
	// WriteTimeout bounds a write. If zero, it is twice RequestTimeout.
	WriteTimeout time.Duration
	// ListTimeout bounds a page of a list of all servers or volumes. If zero, it is RequestTimeout.
	ListTimeout time.Duration
	// SlowAfter is when a wait for an answer is reported: see WhenSlow. If zero, it is 30 s.
	SlowAfter time.Duration
	// QPS and Concurrency bound the requests to one region of a cloud. A request that
	// has waited a second for its answer counts only against its own project's Concurrency.
	QPS         float64
	Concurrency int
	// LookupTTL is how long machines share the answer to a look-up.
	LookupTTL time.Duration
	// RejectionMaxDelay is the longest pause between logins with rejected credentials.
	RejectionMaxDelay time.Duration
	// LoginRetryDelay is the pause after a login that failed for an outage. If zero, it is a sixtieth of RejectionMaxDelay.
	LoginRetryDelay time.Duration
	// ReloginDelay is the pause between logins for a service that refuses fresh tokens or is
	// missing from the catalog. If zero, it is a tenth of RejectionMaxDelay.
	ReloginDelay time.Duration
	// Transport, if set, replaces the network.
	Transport http.RoundTripper
	// Fence, if set, is asked just before each write is sent.
	Fence Fence
}

// Fence keeps a manager that has lost its lease from changing anything.
type Fence interface {
	// Check returns an error unless the process may write.
	Check() error
}

const defaultSlowAfter = 30 * time.Second

// DefaultOptions are the manager's defaults.
func DefaultOptions() Options {
	return Options{
		RequestTimeout: 150 * time.Second, SlowAfter: defaultSlowAfter, QPS: 50, Concurrency: 20,
		LookupTTL: 10 * time.Second, RejectionMaxDelay: 5 * time.Minute,
	}
}

func (o Options) complete() Options {
	o.WriteTimeout = cmp.Or(o.WriteTimeout, 2*o.RequestTimeout)
	o.ListTimeout = cmp.Or(o.ListTimeout, o.RequestTimeout)
	o.SlowAfter = cmp.Or(o.SlowAfter, defaultSlowAfter)
	o.LoginRetryDelay = cmp.Or(o.LoginRetryDelay, max(o.RejectionMaxDelay/60, 100*time.Millisecond))
	o.ReloginDelay = cmp.Or(o.ReloginDelay, o.RejectionMaxDelay/10)
	return o
}

// class is a kind of request with a time limit and a circuit of its own: a full
// message queue hangs only the writes, and a cell that is down only the lists.
type class int

const (
	classRead class = iota
	// classSearch is a list with a filter, and classList one of everything.
	classSearch
	classList
	classLogin
	// classConsole is a POST that only reads. It waits for the server's host, which may be dead.
	classConsole
	classWrite
	// Stock's writes have no limit, and a load balancer's create can take many minutes to answer.
	classUpstreamWrite
)

func (c class) writes() bool { return c >= classWrite }

// timeLimit also returns the setting that a user would raise.
func (o Options) timeLimit(c class) (limit time.Duration, setting string) {
	switch c {
	case classList:
		return o.ListTimeout, "--cloud-list-timeout"
	case classWrite:
		return o.WriteTimeout, "--cloud-write-timeout"
	case classUpstreamWrite:
		return 5 * o.WriteTimeout, "5 times --cloud-write-timeout"
	default:
		return o.RequestTimeout, "--cloud-request-timeout"
	}
}
