package infra

import (
	"cmp"
	"context"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// learnHome is for an object with no project on record: stock or an earlier release made its resources, or it was
// applied again without its annotations. One of those resources, if it has any, shows where it lives.
func (p *pass) learnHome(ctx context.Context) *cause.Cause {
	if p.home != (access.Home{}) {
		return nil
	}
	found, expected, err := p.findOwn(ctx)
	switch {
	case err != nil:
		return cause.Of(err)
	case found != nil && p.elsewhere(*found):
		// An administrator sees other projects.
		return cloud.WrongPlace(p.cloud.ProjectID, p.cloud.Region, found.ProjectID, p.cloud.Region)
	case found != nil:
		p.home = access.At(p.cloud)
		p.recoverToken(cloud.StampIn(found.Description).Owner)
		return nil
	case expected == "":
		return nil
	}
	why := cause.New(api.WrongProjectReason, "The credentials are for project %s in region %q, which has none of the resources that were made", p.cloud.ProjectID, p.cloud.Region)
	switch {
	case p.deleting():
		p.memory.missingSince = p.object.GetDeletionTimestamp().Time
	case p.outlivesItsResources():
		p.memory.missingSince = cmp.Or(p.memory.missingSince, p.Clock.Now())
	default:
		return why
	}
	// They may all be deleted already, and then stock would go on.
	if wait := p.options.CleanupGrace - p.Clock.Since(p.memory.missingSince); wait > 0 {
		return why.RetryIn(min(wait, p.options.RetryMaxDelay))
	}
	p.leave(ctx, expected+", unless they were deleted", why.Text())
	return nil
}

// recoverToken takes back the token of an object that has lost its annotations.
func (p *pass) recoverToken(stamped string) {
	switch {
	case p.token != "":
	case owner.Bound(stamped, p.key.String()):
		// The record is lost too, and a new attempt must not have the number of an old one.
		p.token, p.creates.Latest = stamped, int(p.Clock.Now().Unix())
	default:
		p.token = owner.NewToken(p.key.String())
	}
}

// elsewhere reports whether a resource says that it is in another project than the credentials'.
func (p *pass) elsewhere(r cloud.Resource) bool {
	return r.ProjectID != "" && r.ProjectID != p.cloud.ProjectID
}
