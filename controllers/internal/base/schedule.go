package base

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/pkg/cause"
)

// Schedule collects what the steps of one reconcile ask of the next. The zero value is ready.
type Schedule struct {
	within      time.Duration
	interrupted bool
}

// Recheck asks for another reconcile within d, even without a cause.
func (s *Schedule) Recheck(d time.Duration) { s.within = pace.Sooner(s.within, max(d, 0)) }

// Interrupt ends the reconcile without a report, and repeats it within d.
func (s *Schedule) Interrupt(d time.Duration) {
	s.interrupted = true
	s.Recheck(d)
}

// Interrupted reports whether the reconcile must end without a report.
func (s *Schedule) Interrupted() bool { return s.interrupted }

// ExplainWrite explains a failed write to Kubernetes. One that only lost to another writer interrupts the reconcile.
func (s *Schedule) ExplainWrite(what string, err error) *cause.Cause {
	if apierrors.IsConflict(err) {
		s.Interrupt(kube.Again.RequeueAfter)
	}
	return cause.OfKubernetes(what, err)
}

// Result asks for the next reconcile after the back-off, of which 0 means none, or sooner if a step did.
func (s *Schedule) Result(backoff time.Duration) ctrl.Result {
	return ctrl.Result{RequeueAfter: pace.Sooner(backoff, s.within)}
}
