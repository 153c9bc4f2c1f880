package server

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

func init() {
	performs((*subject).resolveSpec)
}

// resolveSpec also reads the user data, which stays out of the facts.
func (s *subject) resolveSpec(ctx context.Context, _ plan.ResolveSpec) error {
	resolver := resolve.Resolver{
		Cloud:        s.held.cloud,
		StopAtOutage: true,
		ImageRef: func(ctx context.Context, name string) (string, *cause.Cause) {
			return s.controller.images.ID(ctx, s.Key, name)
		},
	}
	resolved, problems := resolver.Server(ctx, s.Key.Name, s.owners.clusterName, &s.server.Spec)
	if len(problems) > 0 {
		return cause.FirstProblem(problems...)
	}
	s.facts.Resolved = resolved

	var why *cause.Cause
	s.held.userData, why = s.readUserData(ctx)
	return why.Err()
}

func (s *subject) readUserData(ctx context.Context) ([]byte, *cause.Cause) {
	ref := s.server.Spec.UserDataRef
	if ref == nil {
		return nil, nil
	}
	key := client.ObjectKey{Namespace: s.Key.Namespace, Name: ref.Name}
	s.Connector.Dependents.Add(s.Key, cloud.Source{Kind: cloud.SecretKind, ObjectKey: key})
	secret := &corev1.Secret{}
	switch err := s.Live.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		return nil, cause.New(api.BootstrapDataNotFoundReason, "The bootstrap Secret %q does not exist", ref.Name)
	case err != nil:
		return nil, cause.OfKubernetes("read the bootstrap Secret", err)
	}
	return resolve.UserData(secret)
}
