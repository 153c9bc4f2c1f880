// Package timers has every duration that an operator can set for the controllers and their requests.
package timers

import "time"

// Timers has a field for each row of the Table, where it is explained.
type Timers struct {
	// Requests to the cloud.
	RequestTimeout    time.Duration
	WriteTimeout      time.Duration
	ListTimeout       time.Duration
	SlowAfter         time.Duration
	LookupTTL         time.Duration
	RejectionMaxDelay time.Duration
	LoginRetryDelay   time.Duration
	ReloginDelay      time.Duration
	PollInterval      time.Duration
	BusyPollInterval  time.Duration

	// Retries.
	RetryMaxDelay       time.Duration
	SharedRetryInterval time.Duration
	VolumeReplaceAfter  time.Duration
	MemberReplaceAfter  time.Duration
	BuildRetryDelay     time.Duration
	BuildRetryMaxDelay  time.Duration
	DeleteRepeatAfter   time.Duration

	// Creates whose answer was lost.
	LateCreateWindow       time.Duration
	CreateRepeatAfter      time.Duration
	DuplicateCheckInterval time.Duration

	// When a wait becomes a problem, or is given up.
	BuildOverdueAfter        time.Duration
	VolumeOverdueAfter       time.Duration
	AddressOverdueAfter      time.Duration
	DeleteOverdueAfter       time.Duration
	MemberOverdueAfter       time.Duration
	LoadBalancerOverdueAfter time.Duration
	CleanupGrace             time.Duration
	NodeJoinGrace            time.Duration

	// Checks of what is running.
	IngressCheckInterval    time.Duration
	FloatingIPCheckInterval time.Duration
	GuestLateAfter          time.Duration
	GuestCheckInterval      time.Duration
}

const (
	// ExpiryNotice is how long ahead the expiry of credentials is reported.
	ExpiryNotice = 14 * 24 * time.Hour
	// ClockAllowance is how far Nova's clock may differ from the management cluster's.
	ClockAllowance = time.Minute
)

// Defaults leaves the timers that follow another at 0.
func Defaults() Timers {
	var t Timers
	for _, row := range t.Table() {
		*row.Value = row.byDefault
	}
	return t
}

// Resolved fills in the timers that follow another and were not set.
func (t Timers) Resolved() Timers {
	for _, row := range t.Table() {
		if row.leader != nil && *row.Value == 0 {
			*row.Value = max(*row.leader*row.ratio.times/row.ratio.per, row.atLeast)
		}
	}
	return t
}

// Sooner returns the shorter of two delays, of which 0 means never.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
