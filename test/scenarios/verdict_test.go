package scenarios

import (
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/capo-candor/candor/test/harness"
)

// The test plays the kubeadm control plane provider, which gates a Machine on its static pods.
func TestAControlPlaneWithoutItsStaticPods(t *testing.T) {
	s := harness.New(t)
	const gate = controlplanev1.KubeadmControlPlaneMachineAPIServerPodHealthyCondition
	machine := s.Machine("control-plane", harness.ControlPlane(), func(b *harness.Blueprint) {
		b.Machine.ReadinessGates = []clusterv1.MachineReadinessGate{{ConditionType: gate}}
	}).Join().Machine()
	report := func(c metav1.Condition) {
		s.PatchStatus(machine, func() { meta.SetStatusCondition(&machine.Status.Conditions, c) })
	}

	report(metav1.Condition{Type: gate, Status: metav1.ConditionFalse, Reason: "DoesNotExist", Message: "Pod does not exist"})
	magnumShows(s, "1 of 1 machine is not ready. control-plane: Cluster API does not count the Machine ready", "Pod does not exist")
	pluginPrints(s, 1, []string{"why"}, "MachineNotReady", "Pod does not exist")

	report(metav1.Condition{Type: gate, Status: metav1.ConditionTrue, Reason: "Running"})
	allIsWell(s)
}

func TestAKubeconfigThatStopsWorking(t *testing.T) {
	s := harness.New(t, harness.NoCluster())
	account, request := &corev1.ServiceAccount{ObjectMeta: s.Meta("capi")}, &authenticationv1.TokenRequest{}
	s.Create(account, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: s.Namespace, Name: account.Name}},
	})
	s.Must(s.Client.SubResource("token").Create(s.Ctx, account, request))
	config, err := clientcmd.LoadFromFile(s.Env.Bed.Kubeconfig)
	s.Must(err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: request.Status.Token}
	kubeconfig, err := clientcmd.Write(*config)
	s.Must(err)
	secret := &corev1.Secret{ObjectMeta: s.Meta(harness.ClusterName + "-kubeconfig"), Type: clusterv1.ClusterSecretType, Data: map[string][]byte{"value": kubeconfig}}
	secret.Labels = map[string]string{clusterv1.ClusterNameLabel: harness.ClusterName}
	s.Create(secret)
	s.CreateCluster()
	s.ClusterReady()
	s.Machine("control-plane", harness.ControlPlane()).Join()
	allIsWell(s)

	s.Delete(account)
	magnumShows(s, "ClusterNotAvailable: ", "Remote connection probe failed")
	pluginPrints(s, 1, []string{"why"}, "ClusterNotAvailable", "Remote connection probe failed")

	s.Delete(secret)
	s.Must(s.Env.Bed.ServeWorkloadCluster(s.Ctx, s.Namespace, harness.ClusterName))
	allIsWell(s)
}
