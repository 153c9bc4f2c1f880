package server

import (
	"cmp"
	"time"

	"github.com/capo-candor/candor/pkg/fleet"
)

// Options tunes the controller.
type Options struct {
	WatchFilter string
	// Concurrency is the number of reconciles at a time for each project.
	Concurrency int
	Fleet       fleet.Options
	// RetryMaxDelay caps the back-off.
	RetryMaxDelay time.Duration
	// After these, a build or volume is called overdue.
	BuildOverdueAfter, VolumeOverdueAfter time.Duration
	// LateCreateWindow is how long a create whose answer was lost may still land.
	LateCreateWindow time.Duration
	// CleanupGrace is how long a volume or sub-port that will not go may delay a deletion.
	CleanupGrace time.Duration
	// RetryFailedBuilds applies where no annotation says.
	RetryFailedBuilds bool
	Timers
}

// Timers follow another option while they are 0. Each has a flag, where it is explained.
type Timers struct {
	CreateRepeatAfter, DuplicateCheckInterval, SharedRetryInterval, VolumeReplaceAfter time.Duration
	AddressOverdueAfter, DeleteOverdueAfter, DeleteRepeatAfter                         time.Duration
	BuildRetryDelay, BuildRetryMaxDelay                                                time.Duration
}

func (o Options) withDefaults() Options {
	o.CreateRepeatAfter = cmp.Or(o.CreateRepeatAfter, o.RetryMaxDelay)
	o.DuplicateCheckInterval = cmp.Or(o.DuplicateCheckInterval, o.RetryMaxDelay)
	o.SharedRetryInterval = cmp.Or(o.SharedRetryInterval, o.RetryMaxDelay/3)
	o.VolumeReplaceAfter = cmp.Or(o.VolumeReplaceAfter, o.RetryMaxDelay)
	o.AddressOverdueAfter = cmp.Or(o.AddressOverdueAfter, o.VolumeOverdueAfter)
	o.DeleteOverdueAfter = cmp.Or(o.DeleteOverdueAfter, o.VolumeOverdueAfter)
	o.DeleteRepeatAfter = cmp.Or(o.DeleteRepeatAfter, 3*o.Fleet.Interval)
	o.BuildRetryDelay = cmp.Or(o.BuildRetryDelay, o.RetryMaxDelay)
	o.BuildRetryMaxDelay = cmp.Or(o.BuildRetryMaxDelay, 20*o.BuildRetryDelay)
	return o
}
