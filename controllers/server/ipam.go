package server

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cause"
)

func init() {
	performs((*subject).readAddressClaim)
	performs((*subject).readAddressClaimAfresh)
	performs((*subject).createAddressClaim)
	performs((*subject).releaseAddressClaim)
}

func (s *subject) readAddressClaim(ctx context.Context, _ plan.ReadAddressClaim) error {
	return s.readAddressClaimFrom(ctx, s.Client)
}

func (s *subject) readAddressClaimAfresh(ctx context.Context, _ plan.ReadAddressClaimAfresh) error {
	return s.readAddressClaimFrom(ctx, s.Live)
}

func (s *subject) readAddressClaimFrom(ctx context.Context, reader client.Reader) error {
	s.facts.AddressClaim = plan.AddressClaim{PoolTrouble: s.poolTrouble(ctx)}
	claim, err := kube.Find[ipamv1.IPAddressClaim](ctx, reader, s.Key.Namespace, names.GetFloatingAddressClaimName(s.Key.Name))
	if claim == nil {
		return cause.OfKubernetes("read the IPAddressClaim", err).Err()
	}
	address, err := kube.Find[ipamv1.IPAddress](ctx, reader, s.Key.Namespace, claim.Status.AddressRef.Name)
	if err != nil {
		return cause.OfKubernetes("read the IPAddress", err)
	}
	s.held.claim = claim

	found := &s.facts.AddressClaim
	found.Exists = true
	found.Created = claim.CreationTimestamp.Time
	found.Ours = kube.OwnerName(claim, "OpenStackServer") == s.Key.Name
	found.BeingMoved = kube.BeingMoved(claim) || address != nil && kube.BeingMoved(address)
	found.Answered = claim.Status.AddressRef.Name != ""
	if address != nil {
		found.Address = address.Spec.Address
	}
	if ready := meta.FindStatusCondition(claim.Status.Conditions, clusterv1.ReadyCondition); ready != nil {
		found.Words = cause.Clean(ready.Message)
	}
	return nil
}

// poolTrouble returns what holds up a pool of CAPO's, or nil.
func (s *subject) poolTrouble(ctx context.Context) *cause.Cause {
	ref := s.server.Spec.FloatingIPPoolRef
	// Without the pool, the wait only has fewer words.
	pool, _ := kube.Find[infrav1alpha1.OpenStackFloatingIPPool](ctx, s.Client, s.Key.Namespace, ref.Name)
	if pool == nil || ref.Kind != "OpenStackFloatingIPPool" || !pool.DeletionTimestamp.IsZero() {
		return nil
	}
	return report.CauseIn(pool, api.ResourcesReadyCondition)
}

func (s *subject) createAddressClaim(ctx context.Context, _ plan.CreateAddressClaim) error {
	pool := s.server.Spec.FloatingIPPoolRef
	claim := &ipamv1.IPAddressClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:  s.Key.Namespace,
			Name:       names.GetFloatingAddressClaimName(s.Key.Name),
			Finalizers: []string{infrav1.IPClaimMachineFinalizer},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: infrav1alpha1.SchemeGroupVersion.String(), Kind: "OpenStackServer", Name: s.Key.Name, UID: s.server.UID},
			},
		},
		Spec: ipamv1.IPAddressClaimSpec{PoolRef: ipamv1.IPPoolReference{
			APIGroup: cmp.Or(ptr.Deref(pool.APIGroup, ""), infrav1alpha1.SchemeGroupVersion.Group), Kind: pool.Kind, Name: pool.Name,
		}},
	}
	if s.owners.clusterName != "" {
		claim.Labels = map[string]string{clusterv1.ClusterNameLabel: s.owners.clusterName}
	}
	err := s.Client.Create(ctx, claim)
	if err == nil {
		s.Events.Note(s.server, "CreatingIPAddressClaim", "Creating IPAddressClaim %s/%s", claim.Namespace, claim.Name)
	}
	return cause.OfKubernetes("create the IPAddressClaim", client.IgnoreAlreadyExists(err)).Err()
}

func (s *subject) releaseAddressClaim(ctx context.Context, a plan.ReleaseAddressClaim) (err error) {
	claim := s.held.claim.DeepCopy()
	hadFinalizer := controllerutil.RemoveFinalizer(claim, infrav1.IPClaimMachineFinalizer)
	if a.Disown {
		claim.OwnerReferences = nil
	}
	if hadFinalizer || a.Disown {
		err = s.Client.Patch(ctx, claim, client.MergeFromWithOptions(s.held.claim, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil && a.Delete {
		err = s.Client.Delete(ctx, claim, client.Preconditions{UID: &claim.UID})
	}
	return s.ExplainWrite("release the IPAddressClaim", client.IgnoreNotFound(err)).Err()
}
