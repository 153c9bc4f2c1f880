package infra

import (
	"context"
	"slices"

	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// A floating IP's create stays unconfirmed until the address is attached or handed over. That tells one which never
// served, and may be reused or deleted, from one that a person has detached.

var addressTarget = targetOf(cloud.FloatingIPKind, "")

// spareAddresses brings the record up to date, and returns the addresses that were made and that nothing needs yet.
func (p *pass) spareAddresses(ctx context.Context) ([]cloud.Resource, error) {
	asked := p.Clock.Now()
	found, err := p.projectAddresses(ctx)
	if err != nil {
		return nil, err
	}
	fromUnrecordedRetry := func(ip cloud.Resource) bool {
		return p.stampedOurs(ip.Description) && cloud.StampIn(ip.Description).AttemptNumber() == p.creates.Latest+1
	}
	if slices.ContainsFunc(found, fromUnrecordedRetry) {
		p.creates.Open(asked, addressTarget)
	}
	idle := slices.DeleteFunc(slices.Clone(found), func(ip cloud.Resource) bool {
		return !p.unconfirmed(ip.Description) || ip.PortID != "" || p.handedOver(ip.Address) || p.supplied(ip.Address)
	})
	p.account(addressTarget, asked, found, idle)
	return slices.DeleteFunc(idle, func(ip cloud.Resource) bool { return p.inUse(ip.Address) }), nil
}

// removeSpareAddresses follows a reconcile in which upstream took all the addresses that it needs.
func (p *pass) removeSpareAddresses(ctx context.Context) *cause.Cause {
	if !slices.ContainsFunc(p.creates.Unconfirmed, func(c attempt.Create) bool { return c.Target == addressTarget }) {
		return nil
	}
	spares, err := p.spareAddresses(ctx)
	why := cause.Of(err)
	for _, spare := range spares {
		switch objection, err := p.objectionToRelease(ctx, spare, place{}); {
		case err != nil:
			return cause.Of(err)
		case objection != "":
			p.leaveAddress(ctx, spare, objection)
			p.putToUse(spare)
		default:
			why = cause.FirstProblem(why, p.deleteSpare(ctx, cloud.FloatingIPKind, spare))
		}
	}
	return why
}

// keepUnconfirmed puts back the latest create, which has just been answered.
func (p *pass) keepUnconfirmed() {
	made := attempt.Create{Attempt: p.creates.Latest, Target: addressTarget, At: p.Clock.Now().UTC(), Found: true}
	p.creates.Unconfirmed = append(slices.Clone(p.creates.Unconfirmed), made)
}

// putToUse settles the create of an address that has just been attached, or is found to be wanted.
func (p *pass) putToUse(ip cloud.Resource) {
	if p.stampedOurs(ip.Description) {
		p.creates.Settle(cloud.StampIn(ip.Description).AttemptNumber(), addressTarget)
	}
}
