package scenarios

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
)

// refuseAddresses has the API server refuse a status with addresses, as it would one that breaks the schema.
func refuseAddresses(s *harness.Scenario, resource string, probe client.Object) (lift func()) {
	name := metav1.ObjectMeta{Name: s.Namespace}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource + "/status"}},
			}}},
		},
		Validations: []admissionv1.Validation{{Expression: "!has(object.status) || !has(object.status.addresses)", Message: "no addresses here"}},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	s.Create(policy, binding)
	s.Eventually("the policy is in force", func() error {
		s.Must(s.Get(probe))
		return harness.Differs(s.Client.Status().Update(s.Ctx, probe, client.DryRunAll) != nil, true)
	})
	return func() { s.Delete(binding, policy) }
}

func TestRefusedStatusBecomesACause(t *testing.T) {
	t.Parallel()
	for resource, object := range map[string]func(*harness.Machine) client.Object{
		"openstackservers":  func(m *harness.Machine) client.Object { return m.OpenStackServer() },
		"openstackmachines": func(m *harness.Machine) client.Object { return m.OpenStackMachine() },
	} {
		t.Run(resource, func(t *testing.T) {
			s := harness.New(t)
			lift := refuseAddresses(s, resource, object(s.Machine("probe").Ready()))

			m := s.Machine("worker").Says(api.KubernetesErrorReason, "status", "no addresses here")

			lift()
			m.Ready().NeverFailed()
		})
	}
}
