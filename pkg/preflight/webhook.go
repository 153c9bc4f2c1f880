package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/webhooks"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// This file asks CAPO's own webhooks, in this process. A dry run would need the right to write.

// validators stands in for a manager, since upstream hands its validators only to one.
type validators struct {
	manager.Manager
	scheme *runtime.Scheme
	server validatorServer
}

func (v *validators) GetScheme() *runtime.Scheme       { return v.scheme }
func (v *validators) GetConfig() *rest.Config          { return &rest.Config{} }
func (v *validators) GetLogger() logr.Logger           { return logr.Discard() }
func (v *validators) GetWebhookServer() webhook.Server { return v.server }

// validatorServer keeps each validator under its kind, in lower case, and serves nothing.
type validatorServer struct {
	webhook.Server
	byKind map[string]admission.Handler
}

func (s validatorServer) WebhookMux() *http.ServeMux { return nil }

func (s validatorServer) Register(path string, hook http.Handler) {
	if handler, admits := hook.(admission.Handler); admits && strings.HasPrefix(path, "/validate-") {
		s.byKind[path[strings.LastIndex(path, "-")+1:]] = handler
	}
}

var upstreamValidators = sync.OnceValues(func() (map[string]admission.Handler, error) {
	v := &validators{scheme: runtime.NewScheme(), server: validatorServer{byKind: map[string]admission.Handler{}}}
	err := errors.Join(infrav1.AddToScheme(v.scheme), infrav1alpha1.AddToScheme(v.scheme))
	return v.server.byKind, errors.Join(append(webhooks.RegisterAllWithManager(v), err)...)
})

// admits reports whether the webhook of a kind allows an object, with the fields of v1beta1, to get another spec.
func admits(ctx context.Context, kind string, stored fields, spec any) (bool, error) {
	validators, err := upstreamValidators()
	if err != nil {
		return false, err
	}
	// Without its apiVersion, an object is decoded as the validator's own.
	before, beforeErr := json.Marshal(fields{"spec": stored["spec"], "status": stored["status"]})
	after, afterErr := json.Marshal(fields{"spec": spec, "status": stored["status"]})
	response := validators[strings.ToLower(kind)].Handle(ctx, admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Operation: admissionv1.Update, OldObject: runtime.RawExtension{Raw: before}, Object: runtime.RawExtension{Raw: after}, DryRun: new(false),
	}})
	if !response.Allowed && response.Result.Code == http.StatusBadRequest {
		err = errors.New(response.Result.Message)
	}
	return response.Allowed, errors.Join(err, beforeErr, afterErr)
}
