package kube

import (
	"context"
	"sync"
	"time"

	orcv1alpha1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

const imageKind = "Image"

// ORCImages watches ORC's Images from the first time that one is needed, so that the manager runs without ORC.
type ORCImages struct {
	manager    ctrl.Manager
	controller ctrlcontroller.Controller
	dependents *Dependents

	mu       sync.Mutex
	watching bool
}

// NewORCImages has the controller reconcile the dependents of an Image that changes.
func NewORCImages(manager ctrl.Manager, controller ctrlcontroller.Controller, dependents *Dependents) *ORCImages {
	return &ORCImages{manager: manager, controller: controller, dependents: dependents}
}

// ID returns the Glance ID of an Image in the reader's namespace.
func (o *ORCImages) ID(ctx context.Context, reader client.ObjectKey, name string) (string, *cause.Cause) {
	o.dependents.Add(reader, cloud.Source{Kind: imageKind, ObjectKey: client.ObjectKey{Namespace: reader.Namespace, Name: name}})
	// The first read waits for the cache, which never fills without the right to list.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var image *orcv1alpha1.Image
	err := o.watch()
	if err == nil {
		image, err = Find[orcv1alpha1.Image](ctx, o.manager.GetClient(), reader.Namespace, name)
	}
	switch {
	case meta.IsNoMatchError(err):
		return "", cause.New(api.ORCNotInstalledReason, "The machine uses ORC Image %q, and OpenStack Resource Controller (ORC) is not installed", name)
	case err != nil:
		return "", cause.OfKubernetes("read the ORC Image", err)
	default:
		return resolve.ORCImageID(name, image)
	}
}

func (o *ORCImages) watch() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.watching {
		return nil
	}
	kind := orcv1alpha1.SchemeGroupVersion.WithKind(imageKind)
	if _, err := o.manager.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
		return err
	}
	wake := o.dependents.Handler(imageKind)
	images := source.Kind[client.Object](o.manager.GetCache(), &orcv1alpha1.Image{}, wake, predicate.ResourceVersionChangedPredicate{})
	err := o.controller.Watch(images)
	o.watching = err == nil
	return err
}
