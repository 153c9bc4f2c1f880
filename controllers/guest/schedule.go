package guest

import (
	"time"

	"github.com/capo-candor/candor/internal/timers"
)

const (
	// earlyChecks cover kubeadm's longest waits. With one more after lastChanceAt intervals, a first hour has 15.
	earlyChecks  = 14
	lastChanceAt = 30
)

// checks returns when the latest check was due, or zero if none was, and when the next is.
// They follow from the server's own time, so a restart moves none.
func checks(t timers.Timers, activeSince, now time.Time) (due, next time.Time) {
	first, interval := activeSince.Add(t.GuestLateAfter), t.GuestCheckInterval
	late, lastChance := now.Sub(first), lastChanceAt*interval
	switch {
	case late < 0:
		return time.Time{}, first
	case late < (earlyChecks-1)*interval:
		due = first.Add(late.Truncate(interval))
		return due, due.Add(interval)
	case late < lastChance:
		return first.Add((earlyChecks - 1) * interval), first.Add(lastChance)
	default:
		hour := late.Truncate(time.Hour)
		return first.Add(max(hour, lastChance)), first.Add(hour + time.Hour)
	}
}
