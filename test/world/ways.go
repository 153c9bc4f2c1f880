package world

import (
	"context"
	"fmt"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/memkube"
)

const (
	WrongPassword = "Not-the-password-8231"
	Downtime      = 2 * time.Second
	// VeryLate is within the default --late-create-window, which is all that the controllers promise to cover.
	VeryLate = 110 * time.Second
)

// CloudWay is a way for a request to the cloud to fail.
type CloudWay struct {
	Name string
	// ForWrites marks the ways that differ from another only if the request changes something.
	ForWrites bool
	// Action gets a rule that matches the request's repetitions.
	Action func(w *World, same faults.Rule) faults.Action
}

// Dying kills the manager in place of an answer.
func (w *World) Dying() faults.Action {
	return func(context.Context, faults.Forward) (*http.Response, error) {
		w.Restart(Downtime)
		return nil, context.Canceled
	}
}

func (w *World) Release(held *faults.Held) {
	statuses, err := held.Release(w.Ctx)
	if w.ok(err) && len(statuses) > 0 {
		w.Notef("a late request lands: %v", statuses)
	}
}

// LandAfter has the request reach the cloud after a delay. Its sender gets instead at once.
func (w *World) LandAfter(delay time.Duration, instead faults.Action) faults.Action {
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		held := &faults.Held{}
		w.After(delay, func() { w.Release(held) })
		return held.Hold(instead)(ctx, forward)
	}
}

// KubeWay is a way for a request to the Kubernetes API to fail.
type KubeWay struct {
	Name      string
	ForWrites bool
	Do        func(w *World, request memkube.Request, send func() error) error
}

func (way KubeWay) In(w *World) memkube.Interceptor {
	return func(_ context.Context, request memkube.Request, send func() error) error {
		return way.Do(w, request, send)
	}
}

// Touch changes an annotation that no controller cares about.
func (w *World) Touch(request memkube.Request) {
	object := map[string]client.Object{
		"OpenStackMachine": &infrav1.OpenStackMachine{}, "OpenStackServer": &infrav1alpha1.OpenStackServer{}, "IPAddressClaim": &ipamv1.IPAddressClaim{},
		"OpenStackCluster": &infrav1.OpenStackCluster{}, "OpenStackFloatingIPPool": &infrav1alpha1.OpenStackFloatingIPPool{},
	}[request.Kind]
	if object == nil {
		return
	}
	object.SetNamespace(Namespace)
	object.SetName(request.Name)
	w.ok(client.IgnoreNotFound(w.Kube.Edit(object, func() {
		meta := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, "soak.test/touched", fmt.Sprint(time.Since(w.began)))
		object.SetAnnotations(meta.Annotations)
	})))
}
