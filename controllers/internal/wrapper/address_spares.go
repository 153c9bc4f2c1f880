package wrapper

import (
	"context"
	"slices"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

// A floating IP's create stays unconfirmed until the address is attached or handed over. That tells one which never
// served, and may be reused or deleted, from one that a person has detached.

var addressTarget = targetOf(cloud.FloatingIPKind, "")

// spareAddresses brings the record up to date, and returns the addresses that were made and that nothing needs yet.
func (w *Wrapper) spareAddresses(ctx context.Context) (spares []cloud.FloatingIP, err error) {
	asked := w.Clock.Now()
	found, err := w.ProjectAddresses(ctx)
	if err != nil {
		return nil, err
	}
	fromUnstoredRetry := func(ip cloud.FloatingIP) bool {
		return w.stampedOurs(ip.Stamp()) && ip.Stamp().AttemptNumber() == w.Record.Creates.Latest+1
	}
	if slices.ContainsFunc(found, fromUnstoredRetry) {
		w.Record.Creates = w.Record.Creates.Open(asked, addressTarget)
	}
	for _, ip := range found {
		if w.isIdle(ip) && !w.kind.InUse(ip.Address) {
			spares = append(spares, ip)
		}
	}
	w.noteAddresses(asked, found)
	return spares, nil
}

func (w *Wrapper) isIdle(ip cloud.FloatingIP) bool {
	return w.IsUnconfirmed(ip.Stamp()) && ip.PortID == "" && !w.kind.HandedOver(ip.Address) && !w.kind.Supplied(ip.Address)
}

func (w *Wrapper) noteAddresses(asked time.Time, found []cloud.FloatingIP) {
	var results []Result
	for _, ip := range found {
		results = append(results, Result{Stamp: ip.Stamp(), Unused: w.isIdle(ip)})
	}
	w.NoteResults(addressTarget, asked, results)
}

// RemoveSpareAddresses follows a reconcile in which upstream took all the addresses that it needs.
func (w *Wrapper) RemoveSpareAddresses(ctx context.Context) *cause.Cause {
	if len(w.Record.Creates.For(addressTarget).Unconfirmed) == 0 {
		return nil
	}
	spares, err := w.spareAddresses(ctx)
	why := cause.Of(err)
	for _, spare := range spares {
		switch objection, err := w.objectionToRelease(ctx, spare, Place{}); {
		case err != nil:
			return cause.Of(err)
		case objection != "":
			w.LeaveAddress(ctx, spare, objection)
			w.PutToUse(spare.Stamp())
		default:
			why = cause.FirstProblem(why, w.DeleteDuplicate(ctx, cloud.FloatingIPKind, spare.ID))
		}
	}
	return why
}

// PutToUse settles the create of an address that has just been attached, or is found to be wanted.
func (w *Wrapper) PutToUse(stamp cloud.Stamp) {
	if w.stampedOurs(stamp) {
		w.Record.Creates = w.Record.Creates.Tell(creates.Accounted, stamp.AttemptNumber(), addressTarget)
	}
}
