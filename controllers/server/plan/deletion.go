package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
)

// This file has the beginning and the end of a deletion. What lies between is in the files of the resources.

// WarnLeftBehind emits the Warning that names what stays in the cloud.
type WarnLeftBehind struct {
	Message string
	// Reasons are those of the failures that explain it. If the object shows one, the Warning quotes it.
	Reasons []string
}

func (a WarnLeftBehind) String() string { return "warn: " + a.Message }

// skipCleanup ends a deletion that must not, or need not, ask the cloud.
func skipCleanup(f Facts) decision {
	switch {
	case f.Object.Orphaned:
		return f.releaseWithoutCleanup("The Cluster was paused when it disappeared, so its machines may live on in another management cluster")
	case f.Loaded.MadeNothing():
		return f.release(nil)
	case f.Object.Abandoned:
		return f.releaseWithoutCleanup("The machine was abandoned")
	default:
		return proceed
	}
}

func findWhatIsLeft(f Facts) decision {
	if f.Record.ServerID == "" {
		return f.inOrder(survey, adoptBeforeDeleting, doubtLocation)
	}
	if d := readServer(f); d.stops() {
		return d
	}
	// Record the project now: the port that proves it is about to be deleted.
	f.Record.Location = f.Location
	if alive(f.Server) && !f.suspectsDuplicateServer() && len(f.Loaded.Creates.Unconfirmed) == 0 {
		return update(f.Record)
	}
	return update(f.Record).and(survey(f))
}

// adoptBeforeDeleting does nothing else, so that the choice is stored before anything is deleted for it.
func adoptBeforeDeleting(f Facts) decision {
	server := f.adoptableServer()
	if server == nil {
		return proceed
	}
	return decision{record: f.adopt(*server).record, cause: cause.Deleting(), requeueNow: true}
}

// doubtLocation lets the deletion go on with credentials that may lead to another project than stock's did.
func doubtLocation(f Facts) decision {
	d := checkLocation(f)
	if d.cause == nil || d.cause.Inconclusive() {
		return d
	}
	return leave("%s, if stock CAPO made them in another project than these credentials'", f.Record.resourceNames(f.Object))
}

// startGrace is for what has outlived the server, and is left if it will not go in time.
func startGrace(f Facts) decision {
	f.Record.Deletion.CleanupBegan = f.cleanupBegan()
	left := f.cleanupBegan().Add(f.Timers.CleanupGrace).Sub(f.Now)
	return decision{record: &f.Record, recheck: max(left, 0)}
}

func (f Facts) cleanupBegan() time.Time { return cmp.Or(f.Record.Deletion.CleanupBegan, f.Now) }

// graceIsOver is false in the reconcile that starts it, so that everything gets one try.
func (f Facts) graceIsOver() bool {
	began := f.Loaded.Deletion.CleanupBegan
	return !began.IsZero() && f.Now.Sub(began) >= f.Timers.CleanupGrace
}

func (f Facts) createsMayLandFor() time.Duration {
	return f.Record.Creates.MayLandFor(f.SurveyedAt, f.Timers.LateCreateWindow)
}

func awaitLateCreates(f Facts) decision {
	left := f.createsMayLandFor()
	if left <= 0 {
		return proceed
	}
	return stop(cause.AwaitingLateCreate(f.Timers.LateCreateWindow).RetryIn(min(left, f.Timers.DuplicateCheckInterval)))
}

// thenRelease ends the deletion if the cleanup has nothing more to do.
func (f Facts) thenRelease(cleanup decision) decision {
	f = f.after(cleanup)
	switch {
	case isNotOwned(cleanup.cause):
		return f.releaseWithoutCleanup("The machine named a server that is not its own")
	case cleanup.stops():
		return cleanup
	case len(cleanup.left) == 0:
		return cleanup.and(f.release(nil))
	default:
		return cleanup.and(f.release(&WarnLeftBehind{
			Message: fmt.Sprintf("Left in OpenStack: %s.", strings.Join(cleanup.left, "; ")),
			Reasons: []string{api.VolumeDeleteFailedReason, api.PortDeleteFailedReason},
		}))
	}
}

func (f Facts) releaseWithoutCleanup(because string) decision {
	left := f.Record.resourceNames(f.Object)
	if f.Object.Orphaned && f.Object.Spec.FloatingIPPoolRef != nil {
		left += ", the floating IP of IPAddressClaim " + names.GetFloatingAddressClaimName(f.Object.Name)
	}
	return f.release(&WarnLeftBehind{Message: fmt.Sprintf("%s. Left in OpenStack, if they still exist: %s.", because, left)})
}

// release is given nil if nothing is left.
func (f Facts) release(warning *WarnLeftBehind) decision {
	if d := releaseAddress(f); d.stops() {
		return d
	}
	if warning != nil && !f.done(*warning) {
		return f.run(*warning)
	}
	return decision{released: true}
}

// resourceNames lists all that the object may have made.
func (r Record) resourceNames(o Object) string {
	all := []string{strings.TrimSpace("server " + o.Name + " " + r.ServerID)}
	for _, port := range slices.Concat(resolve.PortNames(o.Name, o.Spec), r.PortIDs, r.SubportIDs) {
		all = append(all, "port "+port)
	}
	for _, volume := range o.volumes() {
		all = append(all, "volume "+volume.Name)
	}
	return strings.Join(all, ", ")
}
