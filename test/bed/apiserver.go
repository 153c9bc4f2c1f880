package bed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	loopback = "127.0.0.1"
	// startTimeout is generous because a loaded machine is slow, not broken.
	startTimeout = 4 * time.Minute
)

func (b *Bed) startAPIServer(ctx context.Context) error {
	// Without a logger, controller-runtime prints a stack trace after 30 seconds. An earlier SetLogger wins.
	log.SetLogger(logr.Discard())

	assets, err := b.Builder.Kubernetes(ctx)
	if err != nil {
		return err
	}
	b.Kubectl = filepath.Join(assets, "kubectl")

	etcd := &envtest.Etcd{DataDir: filepath.Join(b.reaper.dir, "etcd")}
	server := &envtest.APIServer{CertDir: b.reaper.dir}
	server.Configure().
		Set("advertise-address", loopback).
		Set("endpoint-reconciler-type", "none").
		Set("enable-priority-and-fairness", "false")
	if etcd.Path, err = b.reaper.wrap(filepath.Join(assets, "etcd")); err != nil {
		return err
	}
	if server.Path, err = b.reaper.wrap(filepath.Join(assets, "kube-apiserver")); err != nil {
		return err
	}
	output, err := b.openLog("kubernetes")
	if err != nil {
		return err
	}
	b.onStop(output.Close)
	etcd.Out, etcd.Err, server.Out, server.Err = output, output, output, output

	b.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: server, KubectlPath: b.Kubectl},
		UseExistingCluster:       ptr.To(false),
		ControlPlaneStartTimeout: startTimeout,
	}
	// The reaper ends both processes, not envtest: their data is thrown away, so there is nothing to shut down cleanly.
	err = b.Builder.step("Starting etcd and kube-apiserver", func() (err error) {
		b.Config, err = b.env.Start()
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, tail(output.Name()))
	}
	if err := b.keepWebhookCertificate(); err != nil {
		return err
	}
	b.Config.WarningHandler = rest.NoWarnings{}
	if b.Client, err = client.NewWithWatch(b.Config, client.Options{Scheme: NewScheme()}); err != nil {
		return err
	}
	b.Kubeconfig = filepath.Join(b.reaper.dir, "admin.kubeconfig")
	return clientcmd.WriteToFile(kubeconfigFor(b.Config), b.Kubeconfig)
}

// keepWebhookCertificate moves envtest's serving certificate to where the reaper removes it.
func (b *Bed) keepWebhookCertificate() error {
	b.webhooks = b.env.WebhookInstallOptions
	dir := filepath.Join(b.reaper.dir, "webhook-certs")
	if err := os.Rename(b.webhooks.LocalServingCertDir, dir); err != nil {
		return err
	}
	b.webhooks.LocalServingCertDir = dir
	return nil
}

// ServiceAccountToken returns a token of an existing ServiceAccount, for Launch.Token.
func (b *Bed) ServiceAccountToken(ctx context.Context, namespace, name string) (string, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: ptr.To[int64](7 * 24 * 60 * 60)},
	}
	if err := b.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return "", fmt.Errorf("requesting a token for ServiceAccount %s/%s: %w", namespace, name, err)
	}
	return request.Status.Token, nil
}

func kubeconfigFor(config *rest.Config) clientcmdapi.Config {
	const name = "bed"
	// Python's clients append their paths as they are.
	server := strings.TrimSuffix(config.Host, "/")
	return clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
}
