package verdict

import (
	"testing"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/console"
)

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
		why := ofBoot(console.Verdict{Kind: kind, Message: "It failed."})
		if why.Reason != reason || why.Message != "It failed. "+why.Entry().Next {
			t.Errorf("%s is reported as %s: %s", kind, why.Reason, why.Message)
		}
	}
}
