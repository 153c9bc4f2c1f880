package report

import (
	"context"
	"slices"

	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/survey"
)

// NoticeConditions tell of trouble with something that runs. None of them changes Ready.
var NoticeConditions = []clusterv1beta1.ConditionType{api.InSyncCondition, api.CredentialsLastingCondition}

// HasNotice reports whether one of them is False.
func HasNotice(object Object) bool {
	return slices.ContainsFunc(NoticeConditions, func(notice clusterv1beta1.ConditionType) bool { return CauseIn(object, notice) != nil })
}

// SetNotices shows a verdict, unless that is nil. identity names the credentials. What an earlier manager
// has found stands while the verdict is partial, so that a restart writes nothing.
func SetNotices(object Object, verdict *survey.Verdict, identity string) {
	if verdict == nil {
		return
	}
	if !verdict.Partial || CauseIn(object, api.InSyncCondition) == nil {
		Set(object, api.InSyncCondition, drift.Cause(verdict.Findings))
	}
	switch {
	case !verdict.Expires.IsZero():
		Set(object, api.CredentialsLastingCondition, cloud.Expiring(identity, verdict.Expires))
	case verdict.ExpiryKnown:
		Remove(object, api.CredentialsLastingCondition)
	}
}

// Notices logs and emits what is new in those conditions, and what has ended.
func (r *EventRecorder) Notices(ctx context.Context, on client.Object, before, after Object) {
	for _, notice := range NoticeConditions {
		switch was, is := CauseIn(before, notice), CauseIn(after, notice); {
		case is != nil && (was == nil || was.Message != is.Message):
			r.Warn(ctx, on, is.Reason, "%s", is.Message)
		case is == nil && was != nil:
			ctrl.LoggerFrom(ctx).Info("Cause changed", "condition", notice, "before", was.Reason)
			r.Note(on, api.RecoveredEvent, "%s no longer applies.", was.Reason)
		}
	}
}
