package guest

import "time"

const (
	// earlyChecks cover kubeadm's longest waits. With one more after lastChanceAt intervals, a first hour has 15.
	earlyChecks  = 14
	lastChanceAt = 30
)

// checks returns when the latest check was due, or zero if none was, and when the next is.
// They follow from the server's own time, so a restart moves none.
func (o Options) checks(activeSince, now time.Time) (due, next time.Time) {
	first := activeSince.Add(o.LateAfter)
	late, lastChance := now.Sub(first), lastChanceAt*o.Interval
	switch {
	case late < 0:
		return time.Time{}, first
	case late < (earlyChecks-1)*o.Interval:
		due = first.Add(late.Truncate(o.Interval))
		return due, due.Add(o.Interval)
	case late < lastChance:
		return first.Add((earlyChecks - 1) * o.Interval), first.Add(lastChance)
	default:
		hour := late.Truncate(time.Hour)
		return first.Add(max(hour, lastChance)), first.Add(hour + time.Hour)
	}
}
