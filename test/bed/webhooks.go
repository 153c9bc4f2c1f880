package bed

import (
	"context"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RouteWebhooks points the webhooks that clusterctl installed at the bed's CAPI and provider managers, in place of
// Services that nothing serves. Call it after each init or upgrade.
func (b *Bed) RouteWebhooks(ctx context.Context) error {
	var (
		mutating   admissionv1.MutatingWebhookConfigurationList
		validating admissionv1.ValidatingWebhookConfigurationList
		crds       apiextensionsv1.CustomResourceDefinitionList
		configured []client.Object
	)
	for _, list := range []client.ObjectList{&mutating, &validating, &crds} {
		if err := b.Client.List(ctx, list); err != nil {
			return err
		}
	}
	for i := range mutating.Items {
		configured = append(configured, &mutating.Items[i])
	}
	for i := range validating.Items {
		configured = append(configured, &validating.Items[i])
	}
	for _, object := range configured {
		for _, config := range clientConfigs(object) {
			if config.Service != nil {
				b.routeAdmission(config, b.managerBehind(config.Service.Name))
			}
		}
		if err := b.Client.Update(ctx, object); err != nil {
			return fmt.Errorf("routing %s: %w", object.GetName(), err)
		}
	}
	for i := range crds.Items {
		crd := &crds.Items[i]
		// A CRD with one version is never converted, and a URL would clash with the Service that an upgrade patches in.
		webhook := ptr.Deref(crd.Spec.Conversion, apiextensionsv1.CustomResourceConversion{}).Webhook
		if len(crd.Spec.Versions) == 1 || webhook == nil || webhook.ClientConfig.Service == nil {
			continue
		}
		patch := client.MergeFrom(crd.DeepCopy())
		b.routeConversion(crd, b.managerBehind(webhook.ClientConfig.Service.Name))
		if err := b.Client.Patch(ctx, crd, patch); err != nil {
			return fmt.Errorf("routing %s: %w", crd.Name, err)
		}
	}
	return nil
}

func (b *Bed) managerBehind(service string) *Manager {
	if strings.HasPrefix(service, "capo-") {
		return b.Provider
	}
	return b.CAPI
}

func (b *Bed) routeAdmission(config *admissionv1.WebhookClientConfig, m *Manager) {
	*config = admissionv1.WebhookClientConfig{
		URL:      ptr.To("https://" + m.webhook.String() + ptr.Deref(config.Service.Path, "")),
		CABundle: b.webhooks.LocalServingCAData,
	}
}

func (b *Bed) routeConversion(crd *apiextensionsv1.CustomResourceDefinition, m *Manager) {
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				URL:      ptr.To("https://" + m.webhook.String() + "/convert"),
				CABundle: b.webhooks.LocalServingCAData,
			},
		},
	}
}
