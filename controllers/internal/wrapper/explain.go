package wrapper

import (
	"cmp"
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

// Explain words the outcome of upstream's reconcile. Upstream stops at a request that fails, so the last one tells
// most. unexplained, which may be nil, is the likely cause of an error that neither a request nor Kubernetes gave.
func (w *Wrapper) Explain(err error, unexplained *cause.Cause) *cause.Cause {
	var unreachable *url.Error
	switch last := w.Last; {
	case w.Halt != nil:
		return cause.Of(w.Halt)
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		w.Interrupt(kube.Again.RequeueAfter)
		return nil
	case isFromKubernetes(err), last.Err == nil && errors.As(err, &unreachable):
		return cause.OfKubernetes("read or write an object for CAPO's reconciler", err)
	case w.EndedInRefusal(err):
		return cause.Of(last.Err)
	case notFoundReasons[last.Kind] != "" && (last.Err != nil || errors.Is(err, capoerrors.ErrNoMatches)):
		w.lookupFailed = true
		return cause.New(notFoundReasons[last.Kind], "No %s in Neutron matches %s", last.noun(), last.filter())
	case errors.Is(err, capoerrors.ErrMultipleMatches):
		w.lookupFailed = true
		return cause.New(api.FilterAmbiguousReason, "More than one %s in Neutron matches %s", last.noun(), last.filter())
	case len(w.NameCollisions) > 0 && last.found > 1:
		return cause.New(api.NameConflictReason, "More than one %s in Neutron matches %s", last.noun(), last.filter())
	case last.Err != nil:
		return cause.Of(last.Err)
	case last.Kind == cloud.FloatingIPKind && wait.Interrupted(err):
		return cause.New(api.ProvisioningReason, "Waiting for Neutron to apply a change to the floating IP").RetryIn(w.Timers.BusyPollInterval)
	}
	return cmp.Or(unexplained, cause.New(api.InfrastructureFailedReason, "CAPO cannot go on: %s", cause.Clean(err.Error())))
}

// EndedInRefusal reports whether upstream gave up with this error because the cloud refused the last request, a write.
func (w *Wrapper) EndedInRefusal(err error) bool {
	return w.Halt == nil && err != nil && !isFromKubernetes(err) && w.Last.Err != nil && w.Last.Method != http.MethodGet
}

func isFromKubernetes(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status)
}

func (e Exchange) noun() string {
	if e.Query.Has("router:external") {
		return "external network"
	}
	return e.Kind.Noun()
}

// filter words what a look-up asked for.
func (e Exchange) filter() string {
	var terms []string
	if e.ID != "" {
		terms = append(terms, "id "+e.ID)
	}
	for _, key := range slices.Sorted(maps.Keys(e.Query)) {
		if key != "router:external" {
			terms = append(terms, key+" "+strings.Join(e.Query[key], ","))
		}
	}
	return cmp.Or(cause.Clean(strings.Join(terms, " and ")), "the spec, which names none")
}
