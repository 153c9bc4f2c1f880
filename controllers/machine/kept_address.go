package machine

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// The API floating IP is loose by the time that its cluster is deleted. Only the control plane that had
// it can tell that a person took it off first, to keep it. It says so in api.KeptAddressAnnotation.

// hadAddress goes by the status from before this reconcile.
func (p *pass) hadAddress() bool {
	return knownServerID(p.machine) != "" && hasAddress(p.stored, endpointAddress(p.openStackCluster))
}

// leaveFloatingIP precedes the deletion of the server, which detaches the address too.
func (in ingress) leaveFloatingIP(ctx context.Context) *cause.Cause {
	ip, err := in.cloud.FloatingIP(ctx, endpointAddress(in.openStackCluster))
	if ip == nil {
		return cause.Of(err)
	}
	return in.noteDetached(ctx, ip)
}

func (in ingress) noteDetached(ctx context.Context, ip *cloud.FloatingIP) *cause.Cause {
	// One that is attached elsewhere is either another control plane's now, or is left for being in use.
	if ip.PortID != "" || !in.hadAddress() {
		return nil
	}
	// An address also comes loose when its server or port is deleted.
	ports, err := in.cloud.PortsOf(ctx, knownServerID(in.machine))
	if len(ports) == 0 {
		return cause.Of(err)
	}
	return in.setKeptAddress(ctx, ip.Address)
}

// setKeptAddress removes the annotation for "".
func (p *pass) setKeptAddress(ctx context.Context, address string) *cause.Cause {
	if p.openStackCluster.Annotations[api.KeptAddressAnnotation] == address {
		return nil
	}
	changed := p.openStackCluster.DeepCopy()
	kube.Annotate(changed, map[string]string{api.KeptAddressAnnotation: address})
	err := p.Client.Patch(ctx, changed, client.MergeFromWithOptions(p.openStackCluster, client.MergeFromWithOptimisticLock{}))
	return p.ExplainWrite("update the OpenStackCluster", client.IgnoreNotFound(err))
}
