package server

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// writer stores the changes that a pass makes to its object.
type writer interface {
	Patch(ctx context.Context, object client.Object, change func()) error
	UpdateStatus(ctx context.Context, object client.Object) error
}

func (p *pass) token() string { return p.server.Annotations[api.OwnerTokenAnnotation] }

func (p *pass) recordedPorts() []string {
	var ids []string
	if resources := p.server.Status.Resources; resources != nil {
		for _, port := range resources.Ports {
			ids = append(ids, port.ID)
		}
	}
	return ids
}

// keepStockSafe gives status the two fields without which stock panics or provisions during a deletion.
func (p *pass) keepStockSafe() {
	status := &p.server.Status
	if status.Resolved == nil {
		status.Resolved = &infrav1alpha1.ResolvedServerSpec{}
	}
	if status.Resources == nil {
		status.Resources = &infrav1alpha1.ServerResources{}
	}
}

// takeOwnership stores the finalizer, the owner token, the home and all that is known. It precedes every cloud write.
// An object that was made again for an existing server takes over that server's token, which its ports and volumes bear too.
func (p *pass) takeOwnership(ctx context.Context, existing *cloud.Server) *cause.Cause {
	if !p.hasFinalizer() && (p.stored.Resolved == nil || p.stored.Resources == nil) {
		// This write has no news, so the machine has nothing to mirror.
		if why := p.ExplainWrite("update the OpenStackServer's status", p.writeStatus(ctx)); why != nil {
			return why
		}
	}
	return p.annotate(ctx, func(set func(key, value string)) {
		controllerutil.AddFinalizer(p.server, infrav1alpha1.OpenStackServerFinalizer)
		if p.token() == "" && existing != nil {
			set(api.OwnerTokenAnnotation, existing.Stamp.Owner)
		}
		if p.token() == "" {
			set(api.OwnerTokenAnnotation, owner.NewToken(p.key.Name))
		}
		set(api.ProjectAnnotation, p.cloud.ProjectID)
		set(api.RegionAnnotation, p.cloud.Region)
		if id := p.instanceID(); id != "" {
			set(api.InstanceIDAnnotation, id)
			if !p.sweepUntil().IsZero() {
				set(api.SweepUntilAnnotation, p.sweepUntil().UTC().Format(time.RFC3339))
			}
		}
	})
}

// annotate stores a change of metadata. Setting "" removes an annotation.
func (p *pass) annotate(ctx context.Context, change func(set func(key, value string))) *cause.Cause {
	return p.ExplainWrite("update the OpenStackServer", p.writer.Patch(ctx, p.server, func() {
		change(func(key, value string) {
			if value == "" {
				delete(p.server.Annotations, key)
			} else {
				metav1.SetMetaDataAnnotation(&p.server.ObjectMeta, key, value)
			}
		})
	}))
}

func (p *pass) writeStatus(ctx context.Context) error {
	p.keepStockSafe()
	if equality.Semantic.DeepEqual(p.stored, p.server.Status) {
		return nil
	}
	err := p.writer.UpdateStatus(ctx, p.server)
	if err == nil {
		p.stored = *p.server.Status.DeepCopy()
	}
	return err
}
