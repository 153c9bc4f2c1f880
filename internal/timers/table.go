package timers

import (
	"errors"
	"fmt"
	"time"
)

// Row is one timer. It has a default of its own, or follows a leader while it is 0.
type Row struct {
	Flag  string
	Value *time.Duration
	usage string

	byDefault time.Duration
	mayBeZero bool

	// leader is in an earlier row.
	leader  *time.Duration
	ratio   ratio
	atLeast time.Duration
}

type ratio struct {
	words      string
	times, per time.Duration
}

var (
	same        = ratio{"", 1, 1}
	twice       = ratio{"twice ", 2, 1}
	threeTimes  = ratio{"three times ", 3, 1}
	twentyTimes = ratio{"20 times ", 20, 1}
	aThird      = ratio{"a third of ", 1, 3}
	aTenth      = ratio{"a tenth of ", 1, 10}
	aSixtieth   = ratio{"a sixtieth of ", 1, 60}
)

// Table gives the timers their flags and defaults. A new timer is a constant, unless an operator must be able to choose it.
func (t *Timers) Table() []Row {
	return []Row{
		{Flag: "cloud-request-timeout", Value: &t.RequestTimeout, byDefault: 150 * time.Second,
			usage: "Time limit for one read from OpenStack, or one login."},
		{Flag: "cloud-write-timeout", Value: &t.WriteTimeout, ratio: twice, leader: &t.RequestTimeout,
			usage: "Time limit for one write to OpenStack. CAPO's own controllers get five times as long."},
		{Flag: "cloud-list-timeout", Value: &t.ListTimeout, ratio: same, leader: &t.RequestTimeout,
			usage: "Time limit for one page of a list of a project's servers or volumes."},
		{Flag: "cloud-slow-after", Value: &t.SlowAfter, byDefault: 30 * time.Second,
			usage: "How long a machine waits for an answer before it says that the cloud is slow."},
		{Flag: "lookup-cache-ttl", Value: &t.LookupTTL, byDefault: 10 * time.Second, mayBeZero: true,
			usage: "How long machines share a look-up of an image, flavor, network or group."},
		{Flag: "credentials-retry-max-delay", Value: &t.RejectionMaxDelay, byDefault: 5 * time.Minute,
			usage: "Longest pause between logins with credentials that Keystone rejects."},
		{Flag: "login-retry-delay", Value: &t.LoginRetryDelay, ratio: aSixtieth, leader: &t.RejectionMaxDelay, atLeast: 100 * time.Millisecond,
			usage: "Pause after a login that failed for an outage."},
		{Flag: "relogin-delay", Value: &t.ReloginDelay, ratio: aTenth, leader: &t.RejectionMaxDelay,
			usage: "Pause between logins while a service refuses new tokens or is missing from the catalog."},
		{Flag: "cloud-poll-interval", Value: &t.PollInterval, byDefault: 30 * time.Second,
			usage: "How often a project's servers are listed at rest. The lists that show drift keep in proportion."},
		{Flag: "cloud-busy-poll-interval", Value: &t.BusyPollInterval, byDefault: 2 * time.Second,
			usage: "How often they are listed while one is built or deleted."},

		{Flag: "retry-max-delay", Value: &t.RetryMaxDelay, byDefault: 30 * time.Second,
			usage: "Longest pause before a machine, cluster or pool that is held up tries again."},
		{Flag: "shared-retry-interval", Value: &t.SharedRetryInterval, ratio: aThird, leader: &t.RetryMaxDelay,
			usage: "How often one of many machines that wait for the same thing tries."},
		{Flag: "volume-replace-after", Value: &t.VolumeReplaceAfter, ratio: same, leader: &t.RetryMaxDelay,
			usage: "How old a volume in error is before it is replaced."},
		{Flag: "member-replace-after", Value: &t.MemberReplaceAfter, ratio: same, leader: &t.RetryMaxDelay,
			usage: "How old a load balancer member in ERROR is before it is replaced."},
		{Flag: "build-retry-delay", Value: &t.BuildRetryDelay, ratio: same, leader: &t.RetryMaxDelay,
			usage: "Pause before a failed build is repeated. It doubles with each failure."},
		{Flag: "build-retry-max-delay", Value: &t.BuildRetryMaxDelay, ratio: twentyTimes, leader: &t.BuildRetryDelay,
			usage: "Longest pause before a failed build is repeated."},
		{Flag: "delete-repeat-after", Value: &t.DeleteRepeatAfter, ratio: threeTimes, leader: &t.PollInterval,
			usage: "When Nova is asked again to delete a server that is still there."},

		{Flag: "late-create-window", Value: &t.LateCreateWindow, byDefault: 2 * time.Minute, mayBeZero: true,
			usage: "How long to look for duplicates after a create whose answer was lost."},
		{Flag: "create-repeat-after", Value: &t.CreateRepeatAfter, ratio: same, leader: &t.RetryMaxDelay,
			usage: "How long a server whose create got no answer is looked for before it is asked for again."},
		{Flag: "duplicate-check-interval", Value: &t.DuplicateCheckInterval, ratio: same, leader: &t.RetryMaxDelay,
			usage: "How often the result of such a create is looked for."},

		{Flag: "build-overdue-after", Value: &t.BuildOverdueAfter, byDefault: 15 * time.Minute,
			usage: "How long a server may be in BUILD before it is called overdue."},
		{Flag: "volume-overdue-after", Value: &t.VolumeOverdueAfter, byDefault: 5 * time.Minute,
			usage: "How long a volume may take to become available before it is called overdue."},
		{Flag: "address-overdue-after", Value: &t.AddressOverdueAfter, ratio: same, leader: &t.VolumeOverdueAfter,
			usage: "How long a pool may take to give an address before that is an error."},
		{Flag: "delete-overdue-after", Value: &t.DeleteOverdueAfter, ratio: same, leader: &t.VolumeOverdueAfter,
			usage: "How long a server or volume may take to go before that is an error."},
		{Flag: "member-overdue-after", Value: &t.MemberOverdueAfter, byDefault: 5 * time.Minute,
			usage: "How long a load balancer member may be pending before that is an error."},
		{Flag: "load-balancer-overdue-after", Value: &t.LoadBalancerOverdueAfter, byDefault: 10 * time.Minute,
			usage: "How long a cluster's load balancer may be pending before it is called overdue."},
		{Flag: "cleanup-grace", Value: &t.CleanupGrace, byDefault: 2 * time.Minute, mayBeZero: true,
			usage: "How long a load balancer member, volume or sub-port that will not go may delay a deletion."},
		{Flag: "node-join-grace", Value: &t.NodeJoinGrace, byDefault: 15 * time.Minute, mayBeZero: true,
			usage: "How long a machine may take to join before the cluster summary lists it."},

		{Flag: "ingress-check-interval", Value: &t.IngressCheckInterval, mayBeZero: true,
			usage: "How often a control plane's members or floating IP are checked between its reconciles. The default is to check only at each reconcile."},
		{Flag: "floating-ip-check-interval", Value: &t.FloatingIPCheckInterval, ratio: same, leader: &t.RetryMaxDelay,
			usage: "How often the API floating IP is checked while a control plane is not ready."},
		{Flag: "guest-late-after", Value: &t.GuestLateAfter, byDefault: 2 * time.Minute,
			usage: "How long a server may be ACTIVE without a Node before its machine gets GuestBootstrapped."},
		{Flag: "guest-check-interval", Value: &t.GuestCheckInterval, byDefault: 55 * time.Second,
			usage: "Pause between the first 14 looks at such a machine's console log."},
	}
}

// Usage is a row's text for --help.
func (t *Timers) Usage(row Row) string {
	for _, other := range t.Table() {
		if other.Value == row.leader {
			return fmt.Sprintf("%s The default is %s--%s.", row.usage, row.ratio.words, other.Flag)
		}
	}
	return row.usage
}

// Validate refuses values that would stall the controllers or make them spin.
func (t *Timers) Validate() error {
	var problems []error
	for _, row := range t.Table() {
		switch value := *row.Value; {
		case value <= 0 && row.leader == nil && !row.mayBeZero:
			problems = append(problems, fmt.Errorf("--%s must be greater than 0, not %s", row.Flag, value))
		case value < 0 && row.byDefault == 0:
			problems = append(problems, fmt.Errorf("--%s must not be negative, as %s is", row.Flag, value))
		}
	}
	return errors.Join(problems...)
}
