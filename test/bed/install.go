package bed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// install applies each component's manifests, straight from the config directory of its module.
func (b *Bed) install(ctx context.Context, opts Options) error {
	return b.Builder.step("Installing CRDs and webhooks", func() error {
		if err := b.installCAPI(ctx, opts.CAPI, opts.CAPISource); err != nil {
			return fmt.Errorf("installing CAPI: %w", err)
		}
		if err := b.installProvider(ctx, opts.Provider); err != nil {
			return fmt.Errorf("installing the provider: %w", err)
		}
		if opts.ORC == Absent {
			return nil
		}
		return b.InstallORC(ctx)
	})
}

// InstallORC installs ORC's CRDs, for a bed that started without them.
func (b *Bed) InstallORC(ctx context.Context) error {
	source, err := b.Builder.Source(ctx, ORCModule)
	if err != nil {
		return err
	}
	if err := b.installCRDs(source, nil, nil); err != nil {
		return fmt.Errorf("installing ORC: %w", err)
	}
	return nil
}

func (b *Bed) installCAPI(ctx context.Context, presence Presence, source string) (err error) {
	if presence == Absent {
		return nil
	}
	if source == "" {
		if source, err = b.Builder.Source(ctx, CAPIModule); err != nil {
			return err
		}
	}
	if presence == CRDsOnly {
		return b.installCRDs(source, nil, nil)
	}
	if err := b.installCRDs(source, nil, b.CAPI); err != nil {
		return err
	}
	return b.installWebhooks(ctx, source, b.CAPI)
}

func (b *Bed) installProvider(ctx context.Context, presence Presence) error {
	if presence == Absent {
		return nil
	}
	source, err := b.Builder.Source(ctx, CAPOModule)
	if err != nil {
		return err
	}
	// Upstream's kustomization adds this label, from which CAPI learns the contract.
	if err := b.installCRDs(source, map[string]string{"cluster.x-k8s.io/v1beta1": "v1beta1"}, nil); err != nil {
		return err
	}
	if err := b.installProviderAccount(ctx, source); err != nil {
		return err
	}
	if presence == CRDsOnly {
		return nil
	}
	return b.installWebhooks(ctx, source, b.Provider)
}

// installCRDs installs a module's CRDs. If converter is set, it converts between their versions.
func (b *Bed) installCRDs(source string, labels map[string]string, converter *Manager) error {
	files := envtest.CRDInstallOptions{Paths: []string{filepath.Join(source, "config/crd/bases")}, ErrorIfPathMissing: true}
	if err := envtest.ReadCRDFiles(&files); err != nil {
		return err
	}
	for _, crd := range files.CRDs {
		for key, value := range labels {
			metav1.SetMetaDataLabel(&crd.ObjectMeta, key, value)
		}
		if converter != nil && len(crd.Spec.Versions) > 1 {
			b.routeConversion(crd, converter)
		}
	}
	_, err := envtest.InstallCRDs(b.Config, envtest.CRDInstallOptions{CRDs: files.CRDs, MaxTime: startTimeout})
	return err
}

func (b *Bed) installWebhooks(ctx context.Context, source string, m *Manager) error {
	objects, err := b.readManifest(filepath.Join(source, "config/webhook/manifests.yaml"))
	if err != nil {
		return err
	}
	for _, object := range objects {
		object.SetName(m.name + "-" + object.GetName())
		for _, config := range clientConfigs(object) {
			b.routeAdmission(config, m)
		}
		if err := b.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// installProviderAccount gives the provider stock's roles and no more, so that every test proves they are enough.
// It may hold a lease in the namespace "default".
func (b *Bed) installProviderAccount(ctx context.Context, source string) error {
	managing, err := b.readManifest(filepath.Join(source, "config/rbac/role.yaml"))
	if err != nil {
		return err
	}
	leading, err := b.readManifest(filepath.Join(source, "config/rbac/leader_election_role.yaml"))
	if err != nil {
		return err
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "provider"}}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}}
	leading[0].SetNamespace(account.Namespace)
	for _, object := range []client.Object{
		managing[0], leading[0],
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: account.Name}, Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: managing[0].GetName()},
		},
		&rbacv1.RoleBinding{
			ObjectMeta: account.ObjectMeta, Subjects: subjects,
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: leading[0].GetName()},
		},
		account,
	} {
		if err := b.Client.Create(ctx, object); err != nil {
			return err
		}
	}
	b.Provider.defaultToken, err = b.ServiceAccountToken(ctx, account.Namespace, account.Name)
	return err
}

func (b *Bed) readManifest(path string) ([]client.Object, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(string(content)))
	decoder := serializer.NewCodecFactory(b.Client.Scheme()).UniversalDeserializer()
	var objects []client.Object
	for {
		var document runtime.RawExtension
		if err := documents.Decode(&document); errors.Is(err, io.EOF) && len(objects) > 0 {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		if len(document.Raw) == 0 {
			continue
		}
		decoded, _, err := decoder.Decode(document.Raw, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		object, ok := decoded.(client.Object)
		if !ok {
			return nil, fmt.Errorf("reading %s: %T is no Kubernetes object", path, decoded)
		}
		objects = append(objects, object)
	}
}

func clientConfigs(object client.Object) []*admissionv1.WebhookClientConfig {
	var configs []*admissionv1.WebhookClientConfig
	switch object := object.(type) {
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range object.Webhooks {
			configs = append(configs, &object.Webhooks[i].ClientConfig)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range object.Webhooks {
			configs = append(configs, &object.Webhooks[i].ClientConfig)
		}
	}
	return configs
}
