package infra

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	capoerrors "sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/errors"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

var notFoundReasons = map[cloud.Kind]string{
	cloud.NetworkKind: api.NetworkNotFoundReason, cloud.SubnetKind: api.SubnetNotFoundReason, cloud.RouterKind: api.RouterNotFoundReason,
}

// explain words the outcome of upstream's reconcile. Upstream stops at a request that fails, so the last one tells
// most. unexplained, which may be nil, is the likely cause of an error that neither a request nor Kubernetes gave.
func (p *pass) explain(ctx context.Context, err error, unexplained *cause.Cause) *cause.Cause {
	var (
		refusal     apierrors.APIStatus
		unreachable *url.Error
	)
	switch last := p.last; {
	case errors.Is(p.halt, errNotActive):
		return p.balancerCause()
	case p.halt != nil && last.query.Has("cidr") && cause.HasStatus(last.err, http.StatusBadRequest):
		return blaming(last.field(), cause.Of(p.halt))
	case p.halt != nil:
		return cause.Of(p.halt)
	case err == nil:
		return p.balancer.brokenPart
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		p.Interrupt(kube.Again.RequeueAfter)
		return nil
	case errors.As(err, &refusal), last.err == nil && errors.As(err, &unreachable):
		return cause.OfKubernetes("read or write an object for CAPO's reconciler", err)
	case last.err != nil && last.method != http.MethodGet:
		return p.explainRefusal(ctx, last)
	case notFoundReasons[last.kind] != "" && (last.err != nil || errors.Is(err, capoerrors.ErrNoMatches)):
		return cause.New(notFoundReasons[last.kind], "No %s in Neutron matches %s", last.noun(), last.filter())
	case errors.Is(err, capoerrors.ErrMultipleMatches):
		return cause.New(api.FilterAmbiguousReason, "More than one %s in Neutron matches %s", last.noun(), last.filter())
	case len(p.memory.crowded) > 0 && last.found > 1:
		return cause.New(api.NameConflictReason, "More than one %s in Neutron matches %s", last.noun(), last.filter())
	case last.err != nil:
		return cause.Of(last.err)
	case last.kind == cloud.FloatingIPKind && wait.Interrupted(err):
		return cause.New(api.ProvisioningReason, "Waiting for Neutron to apply a change to the floating IP").RetryIn(p.options.PollInterval)
	}
	return cmp.Or(unexplained, cause.New(api.InfrastructureFailedReason, "CAPO cannot go on: %s", cause.Clean(err.Error())))
}

func (p *pass) explainRefusal(ctx context.Context, last exchange) *cause.Cause {
	why := cause.Of(last.err)
	if field := last.field(); field != "" && why.Reason == api.InfrastructureFailedReason && cause.HasStatus(last.err, http.StatusBadRequest) {
		return blaming(field, why)
	}
	if why.Reason != api.InfrastructureFailedReason || !cause.HasStatus(last.err, http.StatusConflict) {
		return why
	}
	if cause.IsImmutable(last.err) || last.kind == cloud.LoadBalancerKind && last.method == http.MethodDelete {
		return p.balancerCause()
	}
	if last.method == http.MethodDelete || last.action == "remove_router_interface" {
		return cmp.Or(p.explainHolders(ctx, last), why)
	}
	return why
}

func (e exchange) noun() string {
	if e.query.Has("router:external") {
		return "external network"
	}
	return e.kind.Noun()
}

// filter words what a look-up asked for.
func (e exchange) filter() string {
	var terms []string
	if e.id != "" {
		terms = append(terms, "id "+e.id)
	}
	for _, key := range slices.Sorted(maps.Keys(e.query)) {
		if key != "router:external" {
			terms = append(terms, key+" "+strings.Join(e.query[key], ","))
		}
	}
	return cmp.Or(cause.Clean(strings.Join(terms, " and ")), "the spec, which names none")
}
