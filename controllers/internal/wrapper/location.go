package wrapper

import (
	"cmp"
	"context"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

// learnLocation is for an object with no project on record: stock or an earlier release made its resources, or it was
// applied again without its annotations. One of those resources, if it has any, shows where it lives.
func (w *Wrapper) learnLocation(ctx context.Context) *cause.Cause {
	if w.Record.Location.Known() {
		return nil
	}
	found, expected, err := w.kind.FindOwn(ctx)
	switch {
	case err != nil:
		return cause.Of(err)
	case found != nil && w.IsElsewhere(*found):
		// An administrator sees other projects.
		return cloud.WrongLocation(w.Cloud.Location(), cloud.Location{Project: found.ProjectID, Region: w.Cloud.Region})
	case found != nil:
		w.Record.Location = w.Cloud.Location()
		w.recoverToken(found.Stamp().Owner)
		return nil
	case expected == "":
		return nil
	}
	why := cloud.EmptyLocation(w.Cloud.Location())
	switch {
	case w.Deleting():
		w.memory.missingSince = w.Object.GetDeletionTimestamp().Time
	case w.kind.OutlivesItsResources():
		w.memory.missingSince = cmp.Or(w.memory.missingSince, w.Clock.Now())
	default:
		return why
	}
	// They may all be deleted already, and then stock would go on.
	if wait := w.Timers.CleanupGrace - w.Clock.Since(w.memory.missingSince); wait > 0 {
		return why.RetryIn(min(wait, w.Timers.RetryMaxDelay))
	}
	w.Leave(ctx, expected+", unless they were deleted", why.Text())
	return nil
}

// recoverToken takes back the token of an object that has lost its annotations.
func (w *Wrapper) recoverToken(stamped string) {
	switch {
	case w.Record.Token != "":
	case creates.TokenIsFor(stamped, w.Key.String()):
		// The record is lost too, and a new attempt must not have the number of an old one.
		w.Record.Token, w.Record.Creates.Latest = stamped, int(w.Clock.Now().Unix())
	default:
		w.Record.Token = creates.NewToken(w.Key.String())
	}
}

// IsElsewhere reports whether a resource says that it is in another project than the credentials'.
func (w *Wrapper) IsElsewhere(r cloud.Resource) bool {
	return r.ProjectID != "" && r.ProjectID != w.Cloud.ProjectID
}
