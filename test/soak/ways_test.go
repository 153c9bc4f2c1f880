package soak

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/memkube"
	"github.com/capo-candor/candor/test/world"
)

func always(action faults.Action) func(*world.World, faults.Rule) faults.Action {
	return func(*world.World, faults.Rule) faults.Action { return action }
}

var cloudWays = []world.CloudWay{
	{Name: "403", ForWrites: false, Action: always(faults.Answer(http.StatusForbidden, `{"forbidden": {"code": 403, "message": "Policy doesn't allow this to be performed."}}`))},
	{Name: "404 from a gateway", ForWrites: false, Action: always(faults.GatewayError(http.StatusNotFound))},
	{Name: "429", ForWrites: true, Action: always(faults.GatewayError(http.StatusTooManyRequests).WithHeader("Retry-After", "7"))},
	{Name: "500", ForWrites: false, Action: always(faults.Answer(http.StatusInternalServerError, `{"computeFault": {"code": 500, "message": "Unexpected API Error."}}`))},
	{Name: "never answered", ForWrites: false, Action: func(w *world.World, _ faults.Rule) faults.Action { return hanging(w) }},
	{Name: "answer lost", ForWrites: true, Action: always(faults.LoseAnswer(faults.GatewayError(http.StatusGatewayTimeout)))},
	{Name: "lands and is never answered", ForWrites: true, Action: func(w *world.World, _ faults.Rule) faults.Action { return faults.LoseAnswer(hanging(w)) }},
	{Name: "lands just before its repetition", ForWrites: true, Action: func(w *world.World, same faults.Rule) faults.Action { return landAround(w, same, faults.Before) }},
	{Name: "lands just after its repetition", ForWrites: true, Action: func(w *world.World, same faults.Rule) faults.Action { return landAround(w, same, faults.After) }},
	{Name: "lands very late", ForWrites: true, Action: func(w *world.World, _ faults.Rule) faults.Action { return w.LandAfter(world.VeryLate, faults.Break()) }},
	{Name: "restart before", ForWrites: false, Action: func(w *world.World, _ faults.Rule) faults.Action { return w.Dying() }},
	{Name: "restart after", ForWrites: true, Action: func(w *world.World, _ faults.Rule) faults.Action { return faults.LoseAnswer(w.Dying()) }},
	{Name: "restart and lands late", ForWrites: true, Action: func(w *world.World, _ faults.Rule) faults.Action { return w.LandAfter(20*time.Second, w.Dying()) }},
}

// hanging never answers. The controllers' time to converge counts from the request's time limit.
func hanging(w *world.World) faults.Action {
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		limit, _ := ctx.Deadline()
		w.After(time.Until(limit), func() {})
		return faults.Hang()(ctx, forward)
	}
}

// landAround has the request reach the cloud with its repetition, which follows the look-up that missed it.
func landAround(w *world.World, same faults.Rule, around func(func()) faults.Action) faults.Action {
	return func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		held := &faults.Held{}
		repetition := same
		repetition.Skip, repetition.Times, repetition.Do = 0, 1, around(func() { w.Release(held) })
		w.Injector.Add(repetition)
		w.After(10*time.Second, func() { w.Release(held) })
		return held.Hold(faults.GatewayError(http.StatusGatewayTimeout))(ctx, forward)
	}
}

var (
	errKubeDown    = apierrors.NewServiceUnavailable("the server is currently unable to handle the request")
	errKubeTimeout = apierrors.NewInternalError(errors.New("etcdserver: request timed out"))
)

// What comes of a request whose answer is lost is of no interest, so these drop the errors of send.
var kubeWays = []world.KubeWay{
	{Name: "refused", ForWrites: false, Do: func(*world.World, memkube.Request, func() error) error { return errKubeDown }},
	{Name: "answer lost", ForWrites: true, Do: func(_ *world.World, _ memkube.Request, send func() error) error {
		_ = send()
		return errKubeTimeout
	}},
	{Name: "lands late", ForWrites: true, Do: func(w *world.World, _ memkube.Request, send func() error) error {
		w.After(500*time.Millisecond, func() { _ = send() })
		return errKubeTimeout
	}},
	{Name: "another writer is first", ForWrites: true, Do: func(w *world.World, request memkube.Request, send func() error) error {
		w.Touch(request)
		return send()
	}},
	{Name: "restart before", ForWrites: true, Do: func(w *world.World, _ memkube.Request, _ func() error) error {
		w.Restart(world.Downtime)
		return context.Canceled
	}},
	{Name: "restart after", ForWrites: true, Do: func(w *world.World, _ memkube.Request, send func() error) error {
		_ = send()
		w.Restart(world.Downtime)
		return context.Canceled
	}},
}
