package cloudtest

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/cloud"
)

// ScopeFactory gives upstream's controllers the same connections as ours.
type ScopeFactory struct {
	Identities *cloud.Identities
	Pool       *cloud.Pool
}

// NewClientScopeFromObject uses the identityRef of the first object that has one.
// Identities already has a client and the default CA.
func (f ScopeFactory) NewClientScopeFromObject(ctx context.Context, _ client.Client, _ []byte, _ logr.Logger, objects ...infrav1.IdentityRefProvider) (scope.Scope, error) {
	for _, object := range objects {
		namespace, ref := object.GetIdentityRef()
		if namespace == nil || ref == nil {
			continue
		}
		creds, why := f.Identities.Credentials(ctx, *namespace, *ref, nil)
		if why != nil {
			return nil, why
		}
		connection, err := f.Pool.Connect(ctx, creds)
		if err != nil {
			return nil, err
		}
		return connection.Scope(ctx), nil
	}
	return nil, errors.New("no object has an identityRef")
}
