package server

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/test/fixture"
)

func TestLoadRecord(t *testing.T) {
	type (
		object = infrav1alpha1.OpenStackServer
		edit   = func(*object)
	)
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	annotated := func(key, value string) edit {
		return func(s *object) { kube.Annotate(s, map[string]string{key: value}) }
	}
	inStatus := func(id string, served bool) edit {
		return func(s *object) { s.Status.InstanceID, s.Status.Ready = &id, served }
	}
	says := func(reason string) edit {
		return func(s *object) { report.Set(s, api.ReadyCondition, cause.New(reason, "Words")) }
	}
	givenUp := func(s *object) { s.Status.InstanceState = ptr.To(infrav1.InstanceStateError) }
	unknownFor := func(age time.Duration) creates.Record {
		return creates.Record{}.With(creates.UnknownAttempt, now.Add(-age), "port/0", "server")
	}
	const window = 2 * time.Minute

	for name, c := range map[string]struct {
		object []edit
		want   plan.Record
	}{
		"new":                           {[]edit{annotated(api.CreatesAnnotation, `{"latest":0}`)}, plan.Record{}},
		"before its finalizer":          {[]edit{func(s *object) { s.Finalizers = nil }}, plan.Record{}},
		"stock's server":                {[]edit{inStatus("s", true)}, plan.Record{ServerID: "s"}},
		"stock's, unfinished":           {nil, plan.Record{Creates: unknownFor(0)}},
		"stock's, given up":             {[]edit{givenUp}, plan.Record{Creates: unknownFor(window)}},
		"given up during a rollback":    {[]edit{givenUp, annotated(api.CreatesAnnotation, `{"latest":0}`)}, plan.Record{Creates: unknownFor(window)}},
		"garbled":                       {[]edit{annotated(api.CreatesAnnotation, `{"latest":`)}, plan.Record{Creates: unknownFor(0)}},
		"format 1, refused":             {[]edit{says(api.QuotaExceededReason)}, plan.Record{Creates: unknownFor(window)}},
		"format 1, in an outage":        {[]edit{says(api.CloudUnavailableReason)}, plan.Record{Creates: unknownFor(0)}},
		"a duplicate has been chosen":   {[]edit{inStatus("failed", false), annotated(api.InstanceIDAnnotation, "s")}, plan.Record{ServerID: "s"}},
		"stock has built another since": {[]edit{inStatus("s", true), annotated(api.InstanceIDAnnotation, "gone")}, plan.Record{ServerID: "s"}},
		"stock is building in place of a failed build": {
			[]edit{inStatus("s", false), annotated(api.InstanceIDAnnotation, "failed"), annotated(api.FailedBuildAnnotation, `{"server":"failed"}`)},
			plan.Record{ServerID: "s", FailedBuild: plan.FailedBuild{Server: "failed"}}},
		"format 1, with a lost create": {
			[]edit{inStatus("s", true), annotated(api.SweepUntilAnnotation, "2026-01-01T12:01:30Z")}, plan.Record{ServerID: "s", Creates: unknownFor(30 * time.Second)}},
		"format 2, with an abandoned attempt": {
			[]edit{annotated(api.CreatesAnnotation, `{"latest":2,"floor":2}`)}, plan.Record{Creates: creates.Record{Latest: 2, AbandonedBelow: 2}}},
		"copied from another name": {[]edit{
			annotated(api.OwnerTokenAnnotation, creates.NewToken("original")), annotated(api.SubportsAnnotation, "sub"),
			annotated(api.CreatesAnnotation, `{"latest":1,"volumes":{"root":"v"}}`), annotated(api.DeletionAnnotation, `{"volumes":["v"]}`),
		}, plan.Record{}},
	} {
		server := fixture.Ready("vm").Server
		server.Finalizers, server.Spec.Ports = []string{infrav1alpha1.OpenStackServerFinalizer}, []infrav1.PortOpts{{}}
		for _, change := range c.object {
			change(server)
		}

		got := loadRecord(server, nil, now, window)

		if diff := cmp.Diff(c.want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		kube.Annotate(server, recordAnnotations(got, server))
		server.Status.InstanceState = nil
		if diff := cmp.Diff(got, loadRecord(server, nil, now.Add(time.Hour), window), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s, once it is stored (-want +got):\n%s", name, diff)
		}
	}
}
