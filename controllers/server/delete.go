package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// remove returns nil when nothing of ours is left. It needs no image or flavor, and creates nothing.
func (p *pass) remove(ctx context.Context) *cause.Cause {
	f := p.facts(nil)
	if p.id != "" {
		// A list does not show that an attachment has changed.
		server, why := p.lookAtServer(ctx, len(f.wantedVolumes()) > 0 && p.serverDeleteDue(f.now, p.options))
		if why != nil {
			return why
		}
		// Soon nothing else may show that this is the right project.
		p.home = access.At(p.cloud)
		f.record, f.server = p.record, server
	}
	listServers := p.fleet.SawDuplicate(p.key) || p.creates.Floor > 0
	if !alive(f.server) || listServers || len(p.creates.Unconfirmed) > 0 {
		if why := p.survey(ctx, f, listServers); why != nil {
			return why
		}
	}
	plan := planDelete(f)
	if unsure := p.checkHome(ctx); unsure.Inconclusive() {
		return unsure
	} else if unsure != nil {
		plan.leave("%s, if stock CAPO made them in another project than these credentials'", p.resourceNames())
	}
	why := cause.FirstProblem(p.apply(ctx, plan), plan.cause)
	if asked := p.deletion.ServerAsked; f.now.Sub(asked) < p.options.DeleteRepeatAfter && alive(f.server) {
		p.fleet.Deleting(p.key)
	}
	switch {
	case why != nil || p.goOn:
		return cmp.Or(why, report.Deleting())
	case len(plan.left) > 0:
		failure := f.storedOr(&cause.Cause{}, api.VolumeDeleteFailedReason, api.PortDeleteFailedReason)
		p.Events.Warn(ctx, p.eventTarget(), api.LeftBehindEvent, "Left in OpenStack: %s. %s", strings.Join(plan.left, "; "), failure.Text())
	}
	return nil
}

func alive(server *cloud.Server) bool { return server != nil && !server.Deleted() }

// releaseWithoutCleanup ends a deletion without touching the cloud, and names what may be left there.
func (p *pass) releaseWithoutCleanup(ctx context.Context, because string, keepAddress bool) error {
	left := p.resourceNames()
	if keepAddress && p.server.Spec.FloatingIPPoolRef != nil {
		left += ", the floating IP of IPAddressClaim " + names.GetFloatingAddressClaimName(p.key.Name)
	}
	p.Events.Warn(ctx, p.eventTarget(), api.LeftBehindEvent, "%s. Left in OpenStack, if they still exist: %s.", because, left)
	return p.release(ctx, keepAddress)
}

// resourceNames lists all that the object may have made.
func (p *pass) resourceNames() string {
	left := []string{strings.TrimSpace("server " + p.key.Name + " " + p.id)}
	for _, port := range slices.Concat(resolve.PortNames(p.key.Name, &p.server.Spec), recordedPorts(p.server), p.subports) {
		left = append(left, "port "+port)
	}
	for _, volume := range resolve.Volumes(p.key.Name, &p.server.Spec) {
		left = append(left, "volume "+volume.Name)
	}
	return strings.Join(left, ", ")
}

func (p *pass) release(ctx context.Context, keepAddress bool) error {
	if err := p.releaseClaim(ctx, keepAddress); err != nil {
		return err
	}
	return p.writer.Patch(ctx, p.server, func() { controllerutil.RemoveFinalizer(p.server, infrav1alpha1.OpenStackServerFinalizer) })
}
