package guest

import (
	"testing"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/console"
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

func TestAFailedBootIsReportedWithItsReasonAndNextStep(t *testing.T) {
	for kind, reason := range map[console.Kind]string{
		console.GuestBootFailed:       api.GuestBootFailedReason,
		console.GuestNetworkDown:      api.GuestNetworkDownReason,
		console.MetadataUnreachable:   api.MetadataUnreachableReason,
		console.UserDataRejected:      api.UserDataRejectedReason,
		console.IgnitionFailed:        api.IgnitionFailedReason,
		console.BootstrapToolMissing:  api.BootstrapToolMissingReason,
		console.PreflightFailed:       api.PreflightFailedReason,
		console.VersionSkew:           api.VersionSkewReason,
		console.ImagePullFailed:       api.ImagePullFailedReason,
		console.APIServerUnreachable:  api.APIServerUnreachableReason,
		console.JoinTokenInvalid:      api.JoinTokenInvalidReason,
		console.ControlPlaneUnhealthy: api.ControlPlaneUnhealthyReason,
		console.EtcdJoinFailed:        api.EtcdJoinFailedReason,
		console.CertificateInvalid:    api.CertificateInvalidReason,
		console.GuestDiskFull:         api.GuestDiskFullReason,
		console.BootstrapScriptFailed: api.BootstrapScriptFailedReason,
	} {
		why := explain(console.Verdict{Kind: kind, Message: "It failed."})
		if why.Reason != reason || why.Message != "It failed. "+why.Entry().Next {
			t.Errorf("%s is reported as %s: %s", kind, why.Reason, why.Message)
		}
	}
}
