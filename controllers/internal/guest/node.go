package guest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

const workloadTimeout = 10 * time.Second

// unmatchedNode returns a cause if the guest has registered a Node that Cluster API cannot match.
// It asks only a workload cluster that Cluster API itself reaches.
func (r *reconciler) unmatchedNode(ctx context.Context, s *subject) (why *cause.Cause, answered bool) {
	if !meta.IsStatusConditionTrue(s.cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition) {
		return nil, false
	}
	node, err := r.nodeNamed(ctx, s.cluster, s.machine.Name)
	if err != nil {
		ctrl.LoggerFrom(ctx).V(2).Info("Cannot look for the machine's Node", "answer", cause.Clean(err.Error()))
	}
	switch wanted := ptr.Deref(s.machine.Spec.ProviderID, ""); {
	case node == nil:
		return nil, err == nil
	case node.Spec.ProviderID == "":
		return cause.New(api.NodeWithoutProviderIDReason, "The Node has registered, but has no providerID: the cloud controller manager has not initialised it"), true
	case wanted != "" && node.Spec.ProviderID != wanted:
		return cause.New(api.NodeWithoutProviderIDReason, "The Node has registered, but its providerID is not the machine's: the cloud controller manager or the kubelet sets another"), true
	default:
		return cause.New(api.WaitingForNodeReason, "The Node has registered, and Cluster API has yet to match it to the machine"), true
	}
}

// nodeNamed returns nil if the cluster has no Node of this name, with or without a domain.
func (r *reconciler) nodeNamed(ctx context.Context, cluster *clusterv1.Cluster, name string) (*corev1.Node, error) {
	kubeconfig := &corev1.Secret{}
	if err := r.Store.Live.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: secret.Name(cluster.Name, secret.Kubeconfig)}, kubeconfig); err != nil {
		return nil, err
	}
	config, err := inlineConfig(kubeconfig.Data[secret.KubeconfigDataName])
	if err != nil {
		return nil, err
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	defer utilnet.CloseIdleConnectionsFor(connection.Transport)
	names, namesErr := metadata.NewForConfigAndClient(config, connection)
	core, coreErr := typedcorev1.NewForConfigAndClient(config, connection)
	if err := errors.Join(namesErr, coreErr); err != nil {
		return nil, err
	}
	nodes, err := names.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		if node.Name != name && !strings.HasPrefix(node.Name, name+".") {
			continue
		}
		found, err := core.Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return found, nil
	}
	return nil, nil
}

// inlineConfig takes only what a kubeconfig holds itself. A tenant may write it, so it can name no file or program.
func inlineConfig(kubeconfig []byte) (*rest.Config, error) {
	parsed, err := clientcmd.Load(kubeconfig)
	if err != nil {
		// The parser's words may quote a key.
		return nil, errors.New("the kubeconfig does not parse")
	}
	current := parsed.Contexts[parsed.CurrentContext]
	if current == nil || parsed.Clusters[current.Cluster] == nil || parsed.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("the kubeconfig has no complete current context")
	}
	cluster, user := parsed.Clusters[current.Cluster], parsed.AuthInfos[current.AuthInfo]
	return &rest.Config{
		Host: cluster.Server, BearerToken: user.Token, Timeout: workloadTimeout, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: cluster.TLSServerName, CAData: cluster.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
		// Naming a proxy function keeps client-go from caching a transport for every cluster that ever existed.
		Proxy: http.ProxyFromEnvironment,
	}, nil
}
