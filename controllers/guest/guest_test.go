package guest

import (
	"testing"
	"time"

	"github.com/capo-candor/candor/internal/timers"
)

func TestChecksFollowFromTheServersTime(t *testing.T) {
	const s, m, h, none = time.Second, time.Minute, time.Hour, -1
	active := time.Unix(1e9, 0)
	for age, want := range map[time.Duration][2]time.Duration{
		0: {none, 2 * m}, 2 * m: {2 * m, 175 * s}, 3 * m: {175 * s, 230 * s}, 834 * s: {780 * s, 835 * s},
		835 * s: {835 * s, 1770 * s}, 30 * m: {1770 * s, 62 * m}, 62 * m: {62 * m, 122 * m}, 100 * h: {99*h + 2*m, 100*h + 2*m},
	} {
		due, next := checks(timers.Defaults(), active, active.Add(age))
		got := [2]time.Duration{due.Sub(active), next.Sub(active)}
		if due.IsZero() {
			got[0] = none
		}
		if got != want {
			t.Errorf("after %s the last and the next check are at %v, want %v", age, got, want)
		}
	}
}
