package soak

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/tenant"
)

// A lost create lands ahead of each later request in turn, so also between the look-up that misses it and its repetition.
func TestSweepLandingsOfALostServer(t *testing.T) {
	t.Parallel()
	const requestsToTheRepetition = 24
	for _, l := range withRestarts([]life{
		{"worker", noIngress, shape{}, false},
		{"rich", noIngress, shape{rich: true}, false},
		{"rich without volumes", noIngress, shape{rich: true, noVolumes: true}, false},
	}) {
		for way, lose := range map[string]func(*world) faults.Action{
			"504":     func(*world) faults.Action { return faults.GatewayError(http.StatusGatewayTimeout) },
			"restart": (*world).dying,
			"504 with quota for one": func(w *world) faults.Action {
				w.must(w.project.SetQuota(w.ctx, tenant.Instances, 1))
				return faults.GatewayError(http.StatusGatewayTimeout)
			},
		} {
			for skip := range requestsToTheRepetition {
				t.Run(fmt.Sprintf("%s/%s/%d", l.name, way, skip), func(t *testing.T) {
					l.run(t, func(w *world) func() int {
						held := &faults.Held{}
						hold := w.injector.Add(faults.Rule{Method: http.MethodPost, Path: "/servers$", Times: 1, Do: func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
							w.injector.Add(faults.Rule{Skip: skip, Times: 1, Do: faults.Before(func() { w.release(held) })})
							return held.Hold(lose(w))(ctx, forward)
						}})
						return hold.Hits
					})
				})
			}
		}
	}
}
