package verdict

import (
	"cmp"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// Volume is one that is not available yet.
type Volume struct {
	Actual cloud.Volume
	Wanted resolve.Volume
	// Fault is Cinder's, if it gives one.
	Fault             string
	Age, OverdueAfter time.Duration
}

// Problem is nil while Cinder may still be at work.
func (v Volume) Problem() *cause.Cause {
	var why *cause.Cause
	switch state := cause.Clean(v.Actual.Status); {
	case strings.HasPrefix(state, "error"):
		why = cause.New(api.VolumeCreateFailedReason, "The %s is in state %s: %s", v.Wanted, state, cmp.Or(v.Fault, "Cinder gives no reason"))
	case v.Age >= v.OverdueAfter:
		why = cause.New(api.VolumeOverdueReason, "The %s is overdue: Cinder still has it in state %s after %s", v.Wanted, state, v.OverdueAfter)
	default:
		return nil
	}
	return why.WithDetail("volume %s", v.Actual.ID)
}

// AwaitingVolume is the ordinary wait for Cinder.
func AwaitingVolume(wanted resolve.Volume) *cause.Cause {
	return cause.New(api.WaitingForVolumeReason, "Waiting for Cinder to create the %s", wanted)
}
