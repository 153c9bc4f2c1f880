package cloud

import (
	"time"

	"github.com/capo-candor/candor/pkg/cause"
)

// After this many time-outs in a row, only a probe now and then finds out whether the service is back.
const timeoutsToOpen = 3

// circuitKey has the host because credentials of one project may use different interfaces.
type circuitKey struct {
	service cause.Service
	host    string
	class   class
}

// circuit fails requests at once while the cloud would hang or refuse them.
type circuit struct {
	timeouts int
	// timedOut is the last time-out.
	timedOut cause.Failure
	// probedAt is when the probe that is under way was sent, or zero.
	probedAt time.Time
	// heldUntil comes from the Retry-After of held, a 429.
	heldUntil time.Time
	held      cause.Failure
}

// admit does not wait for a probe that hangs to time out: another follows after probeEvery.
func (c *circuit) admit(probeEvery time.Duration) (probe bool, refusal error) {
	switch wait := time.Until(c.heldUntil); {
	case wait > 0:
		held := c.held
		held.RetryAfter = wait
		return false, &held
	case c.timeouts < timeoutsToOpen:
		return false, nil
	case time.Since(c.probedAt) < probeEvery:
		unsent := c.timedOut
		unsent.Unsent = true
		return false, &unsent
	default:
		c.probedAt = time.Now()
		return true, nil
	}
}
