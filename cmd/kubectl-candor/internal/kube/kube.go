// Package kube connects the plugin to the management cluster.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	orcv1alpha1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/view"
)

// probeTimeout is how long a silent API server is waited for, unless --request-timeout says otherwise.
const probeTimeout = 8 * time.Second

// ErrNoKubeconfig means that nothing names a management cluster.
var ErrNoKubeconfig = errors.New("no kubeconfig names a management cluster: set KUBECONFIG, or pass --kubeconfig or --context")

// Connect returns a client once the API server has answered. It reads CAPO's objects at whichever version they have.
func Connect(ctx context.Context, flags *genericclioptions.ConfigFlags) (client.WithWatch, error) {
	// Without this, client-go would try localhost:8080.
	if raw, err := flags.ToRawKubeConfigLoader().RawConfig(); err == nil && raw.CurrentContext+*flags.Context+*flags.ClusterName+*flags.APIServer == "" {
		if _, err := rest.InClusterConfig(); err != nil {
			return nil, ErrNoKubeconfig
		}
	}
	config, err := flags.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	if err := probe(ctx, config); err != nil {
		return nil, err
	}

	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, clusterv1.AddToScheme, infrav1.AddToScheme, infrav1alpha1.AddToScheme, orcv1alpha1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: guessingMapper{meta.NewDefaultRESTMapper(nil)}})
	if err != nil {
		return nil, err
	}
	return &view.Client{WithWatch: c}, nil
}

// guessingMapper saves discovery, which is slow and fails with any broken API service.
type guessingMapper struct{ meta.RESTMapper }

func (guessingMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if len(versions) == 0 {
		return nil, &meta.NoKindMatchError{GroupKind: kind}
	}
	mapping := &meta.RESTMapping{GroupVersionKind: kind.WithVersion(versions[0]), Scope: meta.RESTScopeNamespace}
	mapping.Resource, _ = meta.UnsafeGuessKindToResource(mapping.GroupVersionKind)
	if kind.Kind == "Namespace" || kind.Kind == "OpenStackClusterIdentity" {
		mapping.Scope = meta.RESTScopeRoot
	}
	return mapping, nil
}

func probe(ctx context.Context, config *rest.Config) error {
	timeout := cmp.Or(config.Timeout, probeTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	err = server.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	var request *url.Error
	switch {
	case err == nil, apierrors.IsForbidden(err):
		return nil
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s rejects the kubeconfig's credentials", config.Host)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the API server at %s did not answer within %s", config.Host, timeout)
	case errors.As(err, &request):
		err = request.Err
	}
	return fmt.Errorf("the API server at %s cannot be reached: %w", config.Host, err)
}

// Namespace is the one that the flags or the kubeconfig name, or else "default".
func Namespace(flags *genericclioptions.ConfigFlags) (string, error) {
	namespace, _, err := flags.ToRawKubeConfigLoader().Namespace()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return corev1.NamespaceDefault, nil
	case err != nil:
		return "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	default:
		return namespace, nil
	}
}
