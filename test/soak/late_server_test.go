package soak

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// A lost create lands ahead of each later request in turn, so also between the look-up that misses it and its repetition.
func TestSweepLandingsOfALostServer(t *testing.T) {
	t.Parallel()
	const requestsToTheRepetition = 24
	for _, l := range withRestarts([]world.Life{
		{Name: "worker", Ingress: world.NoIngress, Subject: world.Shape{}, Restarts: false},
		{Name: "rich", Ingress: world.NoIngress, Subject: world.Shape{Rich: true}, Restarts: false},
		{Name: "rich without volumes", Ingress: world.NoIngress, Subject: world.Shape{Rich: true, NoVolumes: true}, Restarts: false},
	}) {
		for way, lose := range map[string]func(*world.World) faults.Action{
			"504":     func(*world.World) faults.Action { return faults.GatewayError(http.StatusGatewayTimeout) },
			"restart": (*world.World).Dying,
			"504 with quota for one": func(w *world.World) faults.Action {
				w.Must(w.Project.SetQuota(w.Ctx, tenant.Instances, 1))
				return faults.GatewayError(http.StatusGatewayTimeout)
			},
		} {
			for skip := range requestsToTheRepetition {
				t.Run(fmt.Sprintf("%s/%s/%d", l.Name, way, skip), func(t *testing.T) {
					l.Run(t, func(w *world.World) func() int {
						held := &faults.Held{}
						hold := w.Injector.Add(faults.Rule{Method: http.MethodPost, Path: "/servers$", Times: 1, Do: func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
							w.Injector.Add(faults.Rule{Skip: skip, Times: 1, Do: faults.Before(func() { w.Release(held) })})
							return held.Hold(lose(w))(ctx, forward)
						}})
						return hold.Hits
					})
				})
			}
		}
	}
}
