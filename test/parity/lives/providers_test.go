package lives

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/go-logr/logr"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	capo "sigs.k8s.io/cluster-api-provider-openstack/controllers"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/scope"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/memkube"
)

// restartProvider kills the plane's manager, and starts the provider whose turn it is.
func (p *plane) restartProvider() {
	p.stop()
	alive, stop := context.WithCancel(p.ctx)
	mgr := p.kube.NewManager(alive, func(_ context.Context, _ memkube.Request, send func() error) error { return send() })
	setUp := setUpCandor
	if p.underStock {
		setUp = setUpStock
	}
	p.mgr, p.stop = mgr, stop
	p.must(setUp(alive, mgr, mortalTransport{alive, p.injector}))
	p.managers.Go(func() {
		if err := mgr.Start(alive); err != nil {
			p.t.Errorf("the manager failed: %v", err)
		}
	})
}

func setUpCandor(ctx context.Context, mgr manager.Manager, cloud http.RoundTripper) error {
	options := controllers.DefaultOptions()
	options.Transport = cloud
	// A story has a few objects, and would spend much of its time on starting idle workers.
	options.MachineConcurrency, options.ClusterConcurrency = 4, 2
	set, err := controllers.Setup(ctx, mgr, options)
	if err != nil {
		return err
	}
	return set.AddInfrastructure(ctx)
}

// setUpStock adds upstream's reconcilers, with their own watches and back-offs and none of Candor's code.
func setUpStock(ctx context.Context, mgr manager.Manager, cloud http.RoundTripper) error {
	kube, events, scopes := mgr.GetClient(), mgr.GetEventRecorderFor("stock"), &stockScopes{cloud: cloud}
	options := controller.Options{MaxConcurrentReconciles: 4}
	return errors.Join(
		(&capo.OpenStackClusterReconciler{Client: kube, Recorder: events, ScopeFactory: scopes}).SetupWithManager(ctx, mgr, options),
		(&capo.OpenStackMachineReconciler{Client: kube, Recorder: events, ScopeFactory: scopes}).SetupWithManager(ctx, mgr, options),
		(&capo.OpenStackServerReconciler{Client: kube, Recorder: events, ScopeFactory: scopes}).SetupWithManager(ctx, mgr, options),
		(&capo.OpenStackFloatingIPPoolReconciler{Client: kube, Recorder: events, ScopeFactory: scopes}).SetupWithManager(ctx, mgr),
	)
}

// mortalTransport carries a manager's requests until it is killed.
type mortalTransport struct {
	alive context.Context
	next  http.RoundTripper
}

func (t mortalTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.alive.Err(); err != nil {
		return nil, err
	}
	return t.next.RoundTrip(req)
}

// stockScopes stands in for upstream's factory, which takes no transport. Like that, it reads the Secret every time.
type stockScopes struct {
	cloud http.RoundTripper
	// logins has a stockScope for the text of each clouds.yaml.
	logins sync.Map
}

func (s *stockScopes) NewClientScopeFromObject(ctx context.Context, kube client.Client, _ []byte, _ logr.Logger, objects ...infrav1.IdentityRefProvider) (scope.Scope, error) {
	for _, object := range objects {
		if namespace, ref := object.GetIdentityRef(); ref != nil {
			secret := &corev1.Secret{}
			if err := kube.Get(ctx, client.ObjectKey{Namespace: *namespace, Name: ref.Name}, secret); err != nil {
				return nil, err
			}
			return s.logIn(ctx, secret.Data["clouds.yaml"])
		}
	}
	return nil, errors.New("no object has an identityRef")
}

func (s *stockScopes) logIn(ctx context.Context, cloudsYAML []byte) (scope.Scope, error) {
	if known, ok := s.logins.Load(string(cloudsYAML)); ok {
		return known.(stockScope), nil
	}
	var file clientconfig.Clouds
	if err := yaml.Unmarshal(cloudsYAML, &file); err != nil {
		return nil, err
	}
	entry := file.Clouds[fixture.CloudName]
	options := &clientconfig.ClientOpts{EnvPrefix: "UNSET_", AuthInfo: entry.AuthInfo, RegionName: entry.RegionName}
	auth, err := clientconfig.AuthOptions(options)
	if err != nil {
		return nil, err
	}
	provider, err := openstack.NewClient(auth.IdentityEndpoint)
	if err != nil {
		return nil, err
	}
	provider.HTTPClient.Transport = s.cloud
	if err := openstack.Authenticate(ctx, provider, *auth); err != nil {
		return nil, err
	}
	project, err := provider.GetAuthResult().(tokens.CreateResult).ExtractProject()
	if err != nil {
		return nil, err
	}
	login := stockScope{provider, options, project.ID}
	s.logins.Store(string(cloudsYAML), login)
	return login, nil
}

type stockScope struct {
	provider *gophercloud.ProviderClient
	options  *clientconfig.ClientOpts
	project  string
}

func (s stockScope) ProjectID() string { return s.project }

func (s stockScope) ExtractToken() (*tokens.Token, error) {
	return s.provider.GetAuthResult().(tokens.CreateResult).ExtractToken()
}

func (s stockScope) NewComputeClient() (clients.ComputeClient, error) {
	return clients.NewComputeClient(s.provider, s.options)
}

func (s stockScope) NewVolumeClient() (clients.VolumeClient, error) {
	return clients.NewVolumeClient(s.provider, s.options)
}

func (s stockScope) NewImageClient() (clients.ImageClient, error) {
	return clients.NewImageClient(s.provider, s.options)
}

func (s stockScope) NewNetworkClient() (clients.NetworkClient, error) {
	return clients.NewNetworkClient(s.provider, s.options)
}

func (s stockScope) NewLbClient() (clients.LbClient, error) {
	return clients.NewLbClient(s.provider, s.options)
}
