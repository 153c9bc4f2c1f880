package timers

import (
	"reflect"
	"testing"
	"time"
)

func TestEveryTimerHasOneRow(t *testing.T) {
	var timers Timers
	for _, row := range timers.Table() {
		*row.Value++
	}
	for field, value := range reflect.ValueOf(timers).Fields() {
		if value.Int() != 1 {
			t.Errorf("%s has %d rows", field.Name, value.Int())
		}
	}
}

func TestTimersFollowTheirLeaderUnlessSet(t *testing.T) {
	timers := Defaults()
	timers.RetryMaxDelay, timers.RejectionMaxDelay, timers.VolumeReplaceAfter = 3*time.Second, time.Second, time.Hour

	resolved := timers.Resolved()

	for name, c := range map[string]struct{ got, want time.Duration }{
		"a third":                {resolved.SharedRetryInterval, time.Second},
		"a follower's follower":  {resolved.BuildRetryMaxDelay, time.Minute},
		"one with a lower bound": {resolved.LoginRetryDelay, 100 * time.Millisecond},
		"one that is set":        {resolved.VolumeReplaceAfter, time.Hour},
		"one that is off":        {resolved.IngressCheckInterval, 0},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", name, c.got, c.want)
		}
	}
}
