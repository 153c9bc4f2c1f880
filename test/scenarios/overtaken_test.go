package scenarios

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
)

// holdDeletion stops the next deletion of an OpenStackServer in an admission webhook, which
// the API server calls after it has looked for finalizers and before it removes the object.
func holdDeletion(s *harness.Scenario, server *infrav1alpha1.OpenStackServer) (awaitHeld, release func()) {
	var arrived atomic.Bool
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	webhook := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		if ptr.Deref(request.DryRun, false) {
			return admission.Denied("the webhook is in force")
		}
		arrived.Store(true)
		<-released
		return admission.Allowed("")
	})})
	configuration := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "hold.candor.test", AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: ptr.To[int32](30),
			SideEffects: ptr.To(admissionv1.SideEffectClassNone), FailurePolicy: ptr.To(admissionv1.Ignore),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &webhook.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Delete},
				Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"openstackservers"}},
			}},
		}},
	}
	s.Create(configuration)
	s.T.Cleanup(func() {
		release()
		s.Delete(configuration)
		webhook.Close()
	})
	s.Eventually("the API server calls the webhook", func() error {
		if s.Client.Delete(s.Ctx, server, client.DryRunAll) == nil {
			return errors.New("it does not")
		}
		return nil
	})
	return func() {
		s.Eventually("a deletion is held", func() error { return harness.Differs(arrived.Load(), true) })
	}, release
}

// The API server removes an object that had no finalizer when its deletion began, even if it has one by then.
func TestDeletionOvertakesTheFinalizer(t *testing.T) {
	s := harness.New(t, harness.NoCluster())
	server := s.Server("worker", func(spec *infrav1alpha1.OpenStackServerSpec) {
		spec.UserDataRef = &corev1.LocalObjectReference{Name: "late"}
	})
	awaitHeld, release := holdDeletion(s, server)
	deleted := sync.OnceValue(func() error { return s.Client.Delete(s.Ctx, server.DeepCopy()) })
	go func() { _ = deleted() }() // Its error is checked below.
	awaitHeld()
	// Nova's answer waits for the removal: a server that is ready by then is left alone.
	created := s.Proxy.Add(aServer.nthCreate(1, faults.After(func() {
		release()
		_ = deleted()
	})))

	s.Create(s.BootstrapSecret("late", "#cloud-config of an object that is on its way out"))

	s.Must(deleted())
	s.Gone(server)
	awaitHits(s, created, 1)
	projectHolds(s, nil)
}

// The machine controller's own deletion gives way to the finalizer, so that a crash cannot cut the clean-up short.
func TestMachineDeletionNeverOvertakesTheFinalizer(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker", harness.Bootstrap("late")).Says(api.BootstrapDataNotFoundReason)
	awaitHeld, release := holdDeletion(s, m.OpenStackServer())
	m.Delete()
	awaitHeld()
	created := s.Proxy.Add(aServer.nthCreate(1, faults.After(release)))

	s.Create(s.BootstrapSecret("late", "#cloud-config of a machine that is on its way out"))

	awaitHits(s, created, 1)
	m.Gone()
	harness.Equal(s, "what the project holds once the Machine is gone", len(s.Inventory().Leftovers()), 0)
	s.Eventually("the OpenStackServer was seen waiting for its finalizer", func() error {
		versions := s.History().Servers.Named(m.Name)
		return harness.Differs(versions[len(versions)-1].Object.DeletionTimestamp != nil, true)
	})
}
