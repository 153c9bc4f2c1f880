package machine

import (
	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Control planes of one project take turns at a way in that fails alike for all.

// noteRefusal has the control plane queue with all whom the cloud has told the same.
func (in ingress) noteRefusal(why *cause.Cause) *cause.Cause {
	in.found.retryGroup = ptr.To(pace.RetryGroup(in.cloud.Route(), why, in.Timers.SharedRetryInterval))
	return why
}

// mayReplace reports whether it is this control plane's turn to replace a member in ERROR.
func (in ingress) mayReplace(member cloud.Member) bool {
	granted := in.Turns.MayReplace(in.Key, pace.ReplacementGroup(in.cloud.Route(), in.Timers.MemberReplaceAfter), member.ID)
	in.found.awaitsTurn = !granted
	return granted
}

// EndTurn implements reconcile.Subject. A deletion takes no turns, since --cleanup-grace ends its tries.
func (s *subject) EndTurn(*cause.Cause) (queued bool) {
	switch {
	case s.Deleting() || !s.found.ingressChecked:
		s.Turns.Leave(s.Key)
	case s.found.retryGroup != nil:
		return s.Turns.Retry(s.Key, *s.found.retryGroup, s.Clock.Now())
	case s.Turns.Replaces(s.Key) && s.found.ingress != nil:
		return s.found.awaitsTurn
	default:
		s.Turns.Succeeded(s.Key, s.Clock.Now())
	}
	return false
}
