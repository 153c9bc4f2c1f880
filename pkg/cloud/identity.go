package cloud

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/cache"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Source is a Kubernetes object that a result was read from.
type Source struct {
	Kind string
	client.ObjectKey
}

// The kinds of Source behind credentials.
const (
	SecretKind    = "Secret"
	IdentityKind  = "OpenStackClusterIdentity"
	NamespaceKind = "Namespace"
)

// Identities turns identityRefs into credentials. It reads a Secret's data once for each version of it.
type Identities struct {
	cached, live client.Reader
	defaultCA    []byte
	parsed       *cache.Expiring
	// parsing lets one Secret at a time take the memory that its limits allow.
	parsing sync.Mutex
}

// NewIdentities reads identities and the metadata of Secrets from cached, and the data of Secrets from live.
// cached must be a cache itself: a manager's client goes past its cache for Secrets.
func NewIdentities(cached, live client.Reader, defaultCA []byte) *Identities {
	return &Identities{cached: cached, live: live, defaultCA: defaultCA, parsed: cache.NewExpiring()}
}

// parsedKey lacks the Secret's version, so that a new one takes the place of the last.
type parsedKey struct {
	secret            client.ObjectKey
	cloudName, region string
}

type parseResult struct {
	version string
	creds   *Credentials
	why     *cause.Cause
}

func (i *Identities) recall(key parsedKey, version string) (parseResult, bool) {
	stored, found := i.parsed.Get(key)
	result, _ := stored.(parseResult)
	return result, found && result.version == version
}

// Credentials resolves ref for an object in namespace. It tells reading, which
// may be nil, of each object before it reads it, so that no change is missed.
func (i *Identities) Credentials(ctx context.Context, namespace string, ref infrav1.OpenStackIdentityReference, reading func(Source)) (*Credentials, *cause.Cause) {
	if reading == nil {
		reading = func(Source) {}
	}
	key := client.ObjectKey{Namespace: namespace, Name: ref.Name}
	switch ref.Type {
	case "", SecretKind:
	case "ClusterIdentity":
		var why *cause.Cause
		if key, why = i.sharedSecret(ctx, namespace, ref.Name, reading); why != nil {
			return nil, why
		}
	default:
		return nil, cause.New(api.InvalidMachineSpecReason, "identityRef.type %q is neither Secret nor ClusterIdentity", ref.Type)
	}

	reading(Source{SecretKind, key})
	// A Secret that the cache lacks has the empty version.
	known, entry := SecretMetadata(), parsedKey{key, ref.CloudName, ref.Region}
	if client.IgnoreNotFound(i.cached.Get(ctx, key, known)) == nil {
		if result, found := i.recall(entry, known.ResourceVersion); found {
			return result.creds, result.why
		}
	}
	secret := &corev1.Secret{}
	switch err := i.live.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		why := cause.New(api.CredentialsNotFoundReason, "The credentials Secret %q does not exist in namespace %q", key.Name, key.Namespace)
		i.parsed.Set(entry, parseResult{why: why}, 10*time.Second)
		return nil, why
	case err != nil:
		return nil, cause.OfKubernetes("read the credentials Secret", err)
	}
	return i.parse(entry, secret, ref)
}

func (i *Identities) parse(key parsedKey, secret *corev1.Secret, ref infrav1.OpenStackIdentityReference) (*Credentials, *cause.Cause) {
	i.parsing.Lock()
	defer i.parsing.Unlock()
	if result, found := i.recall(key, secret.ResourceVersion); found {
		return result.creds, result.why
	}
	creds, why := ParseCredentials(secret, ref, i.defaultCA)
	i.parsed.Set(key, parseResult{secret.ResourceVersion, creds, why}, time.Hour)
	return creds, why
}

// sharedSecret finds a ClusterIdentity's Secret. Its selector is a tenancy boundary, so no cache comes before it.
func (i *Identities) sharedSecret(ctx context.Context, namespace, name string, reading func(Source)) (client.ObjectKey, *cause.Cause) {
	var none client.ObjectKey
	reading(Source{IdentityKind, client.ObjectKey{Name: name}})
	identity := &infrav1alpha1.OpenStackClusterIdentity{}
	switch err := i.cached.Get(ctx, client.ObjectKey{Name: name}, identity); {
	case apierrors.IsNotFound(err):
		return none, cause.New(api.CredentialsNotFoundReason, "OpenStackClusterIdentity %q does not exist", name)
	case err != nil:
		return none, cause.OfKubernetes("read the OpenStackClusterIdentity", err)
	}
	if identity.Spec.NamespaceSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(identity.Spec.NamespaceSelector)
		if err != nil {
			return none, cause.New(api.IdentityNotAllowedReason, "OpenStackClusterIdentity %q has a namespaceSelector that is not valid (%v), so it allows no namespace", name, err)
		}
		reading(Source{NamespaceKind, client.ObjectKey{Name: namespace}})
		asking := &corev1.Namespace{}
		if err := i.cached.Get(ctx, client.ObjectKey{Name: namespace}, asking); err != nil {
			return none, cause.OfKubernetes("read the namespace", err)
		}
		if !selector.Matches(labels.Set(asking.Labels)) {
			return none, cause.New(api.IdentityNotAllowedReason, "OpenStackClusterIdentity %q does not allow namespace %q", name, namespace)
		}
	}
	return client.ObjectKey{Namespace: identity.Spec.SecretRef.Namespace, Name: identity.Spec.SecretRef.Name}, nil
}

// SecretMetadata is the form in which Secrets are watched, which keeps their data out of the cache.
func SecretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: SecretKind}}
}
