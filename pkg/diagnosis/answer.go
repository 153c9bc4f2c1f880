package diagnosis

import (
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Answer is what the cloud itself has told of a machine or a cluster whose provider is not Candor.
// It takes the place of the conditions that Candor would have set.
type Answer struct {
	// Asked is false if there were no credentials to ask with, or no need to.
	Asked bool
	// Trouble is nil if the cloud shows nothing that holds it up. The provider's own words then stand.
	Trouble *Finding
	// Overrules is set if an unobserved Trouble is what stock's complaint comes from too: a read that has failed,
	// or a 404 that proves no deletion. Stock's words then say nothing about the server.
	Overrules bool
	// Guest is what the console of a server without a Node shows.
	Guest      *Finding
	Notices    []*Finding
	InstanceID string
	// Host is as in Machine.
	Host   string
	Action api.Action
}

// Asked makes a finding of a cause that the cloud has shown. givenUp means that stock CAPO no longer reconciles the server.
func Asked(why *cause.Cause, since time.Time, givenUp bool) *Finding {
	f := &Finding{Level: Blocked, Reason: why.Reason, Message: why.Message, Since: since, Asked: true, GivenUp: givenUp}
	switch entry := why.Entry(); {
	case entry.Retry == cause.Never:
		f.Level = Failed
	case givenUp:
		f.Level, f.Message = Failed, why.Text()+" Stock CAPO will not retry: replace this Machine once the cause is gone."
	case entry.Kind == cause.Progress:
		f.Level = Pending
	}
	return f
}

// OutOfReach is for a machine whose cloud the plugin cannot reach, which need not be so for the provider.
func OutOfReach(why *cause.Cause) *Finding {
	return &Finding{Level: Unobserved, Reason: why.Reason, Message: why.Text() + " That is the plugin's request: the provider may get through.", Asked: true}
}

// At returns the finding at another level.
func (f Finding) At(level Level) *Finding {
	f.Level = level
	return &f
}

// answered returns what holds the machine up by the cloud's word, or nil.
func (j *judge) answered() *Finding {
	if j.answer == nil {
		return nil
	}
	switch trouble := j.answer.Trouble; {
	case trouble == nil || trouble.Level == Unobserved && !j.answer.Overrules:
		return nil
	case trouble.Reason == api.ProvisioningReason && j.overdue(trouble.Since):
		f := unhealthy(NotReportedReason, "The machine has no server, and neither the provider nor the cloud shows why", "", trouble.Since)
		f.Asked = true
		return f
	default:
		return trouble
	}
}
