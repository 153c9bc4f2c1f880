package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/soak/memkube"
)

const (
	wrongPassword = "Not-the-password-8231"
	downtime      = 2 * time.Second
	// veryLate is within the default --late-create-window, which is all that the controllers promise to cover.
	veryLate = 110 * time.Second
)

// cloudWay is a way for a request to the cloud to fail.
type cloudWay struct {
	name string
	// forWrites marks the ways that differ from another only if the request changes something.
	forWrites bool
	// action gets a rule that matches the request's repetitions.
	action func(w *world, same faults.Rule) faults.Action
}

func always(action faults.Action) func(*world, faults.Rule) faults.Action {
	return func(*world, faults.Rule) faults.Action { return action }
}

var cloudWays = []cloudWay{
	{"403", false, always(faults.Answer(http.StatusForbidden, `{"forbidden": {"code": 403, "message": "Policy doesn't allow this to be performed."}}`))},
	{"404 from a gateway", false, always(faults.GatewayError(http.StatusNotFound))},
	{"429", true, always(faults.GatewayError(http.StatusTooManyRequests).WithHeader("Retry-After", "7"))},
	{"500", false, always(faults.Answer(http.StatusInternalServerError, `{"computeFault": {"code": 500, "message": "Unexpected API Error."}}`))},
	{"never answered", false, func(w *world, _ faults.Rule) faults.Action { return w.hanging() }},
	{"answer lost", true, always(faults.LoseAnswer(faults.GatewayError(http.StatusGatewayTimeout)))},
	{"lands and is never answered", true, func(w *world, _ faults.Rule) faults.Action { return faults.LoseAnswer(w.hanging()) }},
	{"lands just before its repetition", true, func(w *world, same faults.Rule) faults.Action { return w.landAround(same, faults.Before) }},
	{"lands just after its repetition", true, func(w *world, same faults.Rule) faults.Action { return w.landAround(same, faults.After) }},
	{"lands very late", true, func(w *world, _ faults.Rule) faults.Action { return w.landAfter(veryLate, faults.Break()) }},
	{"restart before", false, func(w *world, _ faults.Rule) faults.Action { return w.dying() }},
	{"restart after", true, func(w *world, _ faults.Rule) faults.Action { return faults.LoseAnswer(w.dying()) }},
	{"restart and lands late", true, func(w *world, _ faults.Rule) faults.Action { return w.landAfter(20*time.Second, w.dying()) }},
}

// hanging never answers. The controllers' time to converge counts from the request's time limit.
func (w *world) hanging() faults.Action {
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		limit, _ := ctx.Deadline()
		w.after(time.Until(limit), func() {})
		return faults.Hang()(ctx, forward)
	}
}

// dying kills the manager in place of an answer.
func (w *world) dying() faults.Action {
	return func(context.Context, faults.Forward) (*http.Response, error) {
		w.restart(downtime)
		return nil, context.Canceled
	}
}

func (w *world) release(held *faults.Held) {
	statuses, err := held.Release(w.ctx)
	if w.ok(err) && len(statuses) > 0 {
		w.notef("a late request lands: %v", statuses)
	}
}

// landAfter has the request reach the cloud after a delay. Its sender gets instead at once.
func (w *world) landAfter(delay time.Duration, instead faults.Action) faults.Action {
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		held := &faults.Held{}
		w.after(delay, func() { w.release(held) })
		return held.Hold(instead)(ctx, forward)
	}
}

// landAround has the request reach the cloud with its repetition, which follows the look-up that missed it.
func (w *world) landAround(same faults.Rule, around func(func()) faults.Action) faults.Action {
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		held := &faults.Held{}
		repetition := same
		repetition.Skip, repetition.Times, repetition.Do = 0, 1, around(func() { w.release(held) })
		w.injector.Add(repetition)
		w.after(10*time.Second, func() { w.release(held) })
		return held.Hold(faults.GatewayError(http.StatusGatewayTimeout))(ctx, forward)
	}
}

// kubeWay is a way for a request to the Kubernetes API to fail.
type kubeWay struct {
	name      string
	forWrites bool
	do        func(w *world, request memkube.Request, send func() error) error
}

var (
	errKubeDown    = apierrors.NewServiceUnavailable("the server is currently unable to handle the request")
	errKubeTimeout = apierrors.NewInternalError(errors.New("etcdserver: request timed out"))
)

// What comes of a request whose answer is lost is of no interest, so these drop the errors of send.
var kubeWays = []kubeWay{
	{"refused", false, func(*world, memkube.Request, func() error) error { return errKubeDown }},
	{"answer lost", true, func(_ *world, _ memkube.Request, send func() error) error {
		_ = send()
		return errKubeTimeout
	}},
	{"lands late", true, func(w *world, _ memkube.Request, send func() error) error {
		w.after(500*time.Millisecond, func() { _ = send() })
		return errKubeTimeout
	}},
	{"another writer is first", true, func(w *world, request memkube.Request, send func() error) error {
		w.touch(request)
		return send()
	}},
	{"restart before", true, func(w *world, _ memkube.Request, _ func() error) error {
		w.restart(downtime)
		return context.Canceled
	}},
	{"restart after", true, func(w *world, _ memkube.Request, send func() error) error {
		_ = send()
		w.restart(downtime)
		return context.Canceled
	}},
}

func (way kubeWay) in(w *world) memkube.Interceptor {
	return func(_ context.Context, request memkube.Request, send func() error) error {
		return way.do(w, request, send)
	}
}

// touch changes an annotation that no controller cares about.
func (w *world) touch(request memkube.Request) {
	object := map[string]client.Object{
		"OpenStackMachine": &infrav1.OpenStackMachine{}, "OpenStackServer": &infrav1alpha1.OpenStackServer{}, "IPAddressClaim": &ipamv1.IPAddressClaim{},
		"OpenStackCluster": &infrav1.OpenStackCluster{}, "OpenStackFloatingIPPool": &infrav1alpha1.OpenStackFloatingIPPool{},
	}[request.Kind]
	if object == nil {
		return
	}
	object.SetNamespace(namespace)
	object.SetName(request.Name)
	w.ok(client.IgnoreNotFound(w.kube.Edit(object, func() {
		meta := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, "soak.test/touched", fmt.Sprint(time.Since(w.began)))
		object.SetAnnotations(meta.Annotations)
	})))
}
