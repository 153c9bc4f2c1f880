package plan

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Facts is all that a plan is made from.
type Facts struct {
	Object Object
	Timers timers.Timers
	// Began is when the reconcile began, and Now when its last action ended.
	Began, Now time.Time
	// Loaded and Status are as the reconcile found them. Record is the one of the last plan.
	Loaded, Record Record
	Status         Status
	// NewToken becomes the object's token if it has none.
	NewToken string

	// Actions fill in the rest, and each one's comment names its fields. A Question needs no field.

	Location  cloud.Location
	Namesakes []Claimant
	Resolved  *infrav1alpha1.ResolvedServerSpec

	// Server is the one that the record names, or nil if Nova has none.
	Server          *cloud.Server
	NovaNow         time.Time
	SawDuplicate    bool
	Claimants       []Claimant
	AttachedPorts   []cloud.Port
	AttachedVolumes []cloud.Volume

	// These lists are oldest first.
	SurveyedAt      time.Time
	Servers         []cloud.Server
	Ports, Subports []cloud.Port
	Volumes         []cloud.Volume
	// CinderSkew is how far Cinder's clock is ahead of ours.
	CinderSkew time.Duration
	// Trunks are by the ID of their parent port.
	Trunks map[string]*cloud.Trunk

	// NewPorts are by their place in the spec, and NewVolumes by device.
	NewPorts    map[int]cloud.Port
	NewVolumes  map[string]cloud.Volume
	NewServerID string

	AddressClaim AddressClaim
	FloatingIP   *cloud.FloatingIP

	outcomes    map[string]outcome
	saveFailure *cause.Cause
}

// Object is what the plan may know of the OpenStackServer and its owners.
type Object struct {
	types.NamespacedName
	Spec    *infrav1alpha1.OpenStackServerSpec
	Created time.Time
	// Claimant is the object as its rivals see it.
	Claimant Claimant

	// ClusterName is "" for a server that stands alone.
	ClusterName      string
	ClusterIsMissing bool

	// Served is set once the object has been ready.
	Served       bool
	HasFinalizer bool
	// StatusIsPartial is set for a status without the two fields that stock's deletion needs.
	StatusIsPartial bool

	Deleting bool
	// Abandoned is set if an operator has given up on the cleanup.
	Abandoned bool
	// Orphaned is set if the Cluster was last seen paused and is gone.
	Orphaned bool
}
