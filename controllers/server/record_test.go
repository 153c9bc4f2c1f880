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
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
)

func TestLoadRecord(t *testing.T) {
	annotated := func(key, value string) edit {
		return func(f *facts) { kube.Annotate(f.object, map[string]string{key: value}) }
	}
	inStatus := func(id string, served bool) edit {
		return func(f *facts) { f.object.Status.InstanceID, f.object.Status.Ready = &id, served }
	}
	unknownSince := func(seconds int) attempt.Record {
		return attempt.Record{Unconfirmed: []attempt.Create{sent(attempt.Unknown, "port/0", seconds), sent(attempt.Unknown, "server", seconds)}}
	}
	givenUp := func(f *facts) { f.object.Status.InstanceState = ptr.To(infrav1.InstanceStateError) }

	for name, c := range map[string]struct {
		object []edit
		want   record
	}{
		"new":                           {[]edit{annotated(api.CreatesAnnotation, `{"latest":0}`)}, record{}},
		"before its finalizer":          {[]edit{func(f *facts) { f.object.Finalizers = nil }}, record{}},
		"stock's server":                {[]edit{inStatus("s", true)}, record{id: "s"}},
		"stock's, unfinished":           {nil, record{creates: unknownSince(0)}},
		"stock's, given up":             {[]edit{givenUp}, record{creates: unknownSince(120)}},
		"given up during a rollback":    {[]edit{givenUp, annotated(api.CreatesAnnotation, `{"latest":0}`)}, record{creates: unknownSince(120)}},
		"garbled":                       {[]edit{annotated(api.CreatesAnnotation, `{"latest":`)}, record{creates: unknownSince(0)}},
		"format 1, refused":             {[]edit{says(cause.New(api.QuotaExceededReason, "Full"))}, record{creates: unknownSince(120)}},
		"format 1, in an outage":        {[]edit{says(cause.New(api.CloudUnavailableReason, "504"))}, record{creates: unknownSince(0)}},
		"format 1, with a lost create":  {[]edit{inStatus("s", true), annotated(api.SweepUntilAnnotation, "2026-01-01T12:01:30Z")}, record{id: "s", creates: unknownSince(30)}},
		"a duplicate has been chosen":   {[]edit{inStatus("failed", false), annotated(api.InstanceIDAnnotation, "s")}, record{id: "s"}},
		"stock has built another since": {[]edit{inStatus("s", true), annotated(api.InstanceIDAnnotation, "gone")}, record{id: "s"}},
		"copied from another name": {[]edit{
			annotated(api.OwnerTokenAnnotation, owner.NewToken("original")), annotated(api.SubportsAnnotation, "sub"),
			annotated(api.CreatesAnnotation, `{"latest":1,"volumes":{"root":"v"}}`), annotated(api.DeletionAnnotation, `{"volumes":["v"]}`),
		}, record{}},
	} {
		finalized := func(f *facts) { f.object.Finalizers = []string{infrav1alpha1.OpenStackServerFinalizer} }
		object := newFacts(append([]edit{finalized}, c.object...)...).object
		whole := cmp.Options{cmp.AllowUnexported(record{}), cmpopts.EquateEmpty()}

		got := loadRecord(object, nil, now, 2*time.Minute)

		if diff := cmp.Diff(c.want, got, whole); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		kube.Annotate(object, got.annotations(object))
		object.Status.InstanceState = nil
		if diff := cmp.Diff(got, loadRecord(object, nil, now.Add(time.Hour), 2*time.Minute), whole); diff != "" {
			t.Errorf("%s, once it is stored (-want +got):\n%s", name, diff)
		}
	}
}
