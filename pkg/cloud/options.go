package cloud

import (
	"net/http"
	"time"

	"github.com/capo-candor/candor/internal/timers"
)

// Options tunes a Pool.
type Options struct {
	timers.Timers
	// QPS and Concurrency bound the requests to one region of a cloud. A request that
	// has waited a second for its answer counts only against its own project's Concurrency.
	QPS         float64
	Concurrency int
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

// DefaultOptions are the manager's defaults. Stock limits no rate, so this one is high: Concurrency is what spares a cloud that falls behind.
func DefaultOptions() Options {
	return Options{Timers: timers.Defaults(), QPS: 500, Concurrency: 20}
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
