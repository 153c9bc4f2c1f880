package server

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func TestJudgeClaim(t *testing.T) {
	type object = infrav1alpha1.OpenStackServer
	const formerToken = "0b0e4a3c-6f0e-4d0a-9c53-3f1d2f6a7b11"
	bound, anothers := owner.NewToken("vm"), owner.NewToken("original")
	holder := func(name, token string, age int, served bool) object {
		o := *newFacts().object
		o.Name, o.CreationTimestamp, o.Status.Ready = name, metav1.NewTime(ago(age)), served
		o.Annotations = map[string]string{api.OwnerTokenAnnotation: token}
		return o
	}
	elsewhere := func(o object) []object {
		o.Namespace = "elsewhere"
		return []object{o}
	}
	recorded := holder("vm", "", 10, true)
	recorded.Status.InstanceID = ptr.To("s")
	server := func(name, stamp string) cloud.Server {
		return cloud.Server{ID: "s", Name: name, Stamp: cloud.Stamp{Owner: stamp}}
	}
	foreign := notOwned("belongs to another machine").WithDetail("server s")

	for name, c := range map[string]struct {
		object   object
		server   cloud.Server
		attached []cloud.Port
		others   []object
		want     *cause.Cause
	}{
		"our stamp, on a renamed server":      {object: holder("vm", bound, 10, false), server: server("renamed", bound)},
		"our stamp, and the token was lost":   {object: holder("vm", "", 10, false), server: server("vm", bound)},
		"stock's, by its name":                {object: holder("vm", "", 10, false), server: server("vm", "")},
		"stock's, renamed, by status":         {object: recorded, server: server("renamed", "")},
		"stock's, renamed, by its port":       {object: holder("vm", "", 10, false), server: server("renamed", ""), attached: []cloud.Port{port("p", unstamped)}},
		"a copy of stock's, alone":            {object: holder("vm", "", 10, false), server: server("original", ""), want: foreign},
		"a copy with a bound token, alone":    {object: holder("vm", anothers, 10, false), server: server("vm", anothers), want: foreign},
		"a copy with a token of format 1":     {object: holder("vm", formerToken, 10, false), server: server("original", formerToken), want: foreign},
		"an earlier machine's of this name":   {object: holder("vm", bound, 10, false), server: server("vm", owner.NewToken("vm")), want: foreign},
		"a copy that format 1 had accepted":   {object: recorded, server: server("original", ""), others: []object{holder("original", "", 5, true)}, want: foreign},
		"a younger namesake":                  {object: holder("vm", bound, 10, false), server: server("vm", bound), others: elsewhere(holder("vm", bound, 20, false)), want: foreign},
		"the older namesake":                  {object: holder("vm", bound, 20, false), server: server("vm", bound), others: elsewhere(holder("vm", bound, 10, false))},
		"the namesake that has served":        {object: holder("vm", bound, 10, true), server: server("vm", bound), others: elsewhere(holder("vm", bound, 20, false))},
		"the namesake with the stamp's token": {object: holder("vm", bound, 10, false), server: server("vm", bound), others: elsewhere(holder("vm", "", 20, true))},
		"seen by an administrator": {object: recorded, server: cloud.Server{ID: "s", Name: "vm", ProjectID: "other"},
			want: notOwned("is in another project than the credentials'").WithDetail("server s")},
	} {
		if diff := cmp.Diff(c.want, judgeClaim(&c.object, owner.Token(&c.object), "project", &c.server, c.attached, c.others)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
