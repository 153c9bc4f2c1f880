package api

// Reasons of Ready for the ordinary steps of a machine's life.
const (
	WaitingForMachineReason               = "WaitingForMachine"
	WaitingForClusterInfrastructureReason = "WaitingForClusterInfrastructure"
	WaitingForBootstrapDataReason         = "WaitingForBootstrapData"
	WaitingForImageReason                 = "WaitingForImage"
	WaitingForIPAMProviderReason          = "WaitingForIPAMProvider"
	WaitingForVolumeReason                = "WaitingForVolume"
	WaitingForPlacementReason             = "WaitingForPlacement"
	WaitingForLoadBalancerReason          = "WaitingForLoadBalancer"
	ProvisioningReason                    = "Provisioning"
	InstanceBuildingReason                = "InstanceBuilding"
	DeletingReason                        = "Deleting"
	PausedReason                          = "Paused"
)

// Reasons for credentials that do not work.
const (
	CredentialsNotFoundReason  = "CredentialsNotFound"
	CredentialsInvalidReason   = "CredentialsInvalid"
	IdentityNotAllowedReason   = "IdentityNotAllowed"
	AuthenticationFailedReason = "OpenStackAuthenticationFailed"
	AccessRuleMissingReason    = "AccessRuleMissing"
	WrongProjectReason         = "WrongProject"
)

// Reasons for a cloud, or a Kubernetes API, that does not do as asked.
const (
	CloudSlowReason          = "CloudSlow"
	CloudUnreachableReason   = "CloudUnreachable"
	CloudUnavailableReason   = "CloudUnavailable"
	RateLimitedReason        = "RateLimited"
	EndpointNotFoundReason   = "EndpointNotFound"
	UnsupportedByCloudReason = "UnsupportedByCloud"
	PolicyForbidsReason      = "PolicyForbids"
	OpenStackErrorReason     = "OpenStackError"
	KubernetesErrorReason    = "KubernetesError"
)

// Reasons for a spec that asks for something the cloud does not have.
const (
	InvalidMachineSpecReason       = "InvalidMachineSpec"
	InvalidAnnotationReason        = "InvalidAnnotation"
	ImageNotFoundReason            = "ImageNotFound"
	ImageAmbiguousReason           = "ImageAmbiguous"
	ImageNotActiveReason           = "ImageNotActive"
	ImageImportFailedReason        = "ImageImportFailed"
	ImageDoesNotFitReason          = "ImageDoesNotFit"
	ORCNotInstalledReason          = "ORCNotInstalled"
	FlavorNotFoundReason           = "FlavorNotFound"
	KeyPairNotFoundReason          = "KeyPairNotFound"
	AvailabilityZoneNotFoundReason = "AvailabilityZoneNotFound"
	ServerGroupNotFoundReason      = "ServerGroupNotFound"
	SecurityGroupNotFoundReason    = "SecurityGroupNotFound"
	NetworkNotFoundReason          = "NetworkNotFound"
	SubnetNotFoundReason           = "SubnetNotFound"
	VolumeTypeNotFoundReason       = "VolumeTypeNotFound"
	FilterAmbiguousReason          = "FilterAmbiguous"
	LookupRejectedReason           = "LookupRejected"
	BootstrapDataNotFoundReason    = "BootstrapDataNotFound"
	BootstrapDataTooLargeReason    = "BootstrapDataTooLarge"
)

// Reasons for a server, port or volume that cannot be made.
const (
	QuotaExceededReason        = "QuotaExceeded"
	AddressesExhaustedReason   = "AddressesExhausted"
	AddressInUseReason         = "AddressInUse"
	NameConflictReason         = "NameConflict"
	PortCreateFailedReason     = "PortCreateFailed"
	VolumeCreateFailedReason   = "VolumeCreateFailed"
	VolumeOverdueReason        = "VolumeOverdue"
	InstanceCreateFailedReason = "InstanceCreateFailed"
)

// Reasons for a server that exists, or did, and does not serve.
const (
	NoValidHostReason             = "NoValidHost"
	InstanceStateErrorReason      = "InstanceStateError"
	BuildOverdueReason            = "BuildOverdue"
	InstanceStoppedReason         = "InstanceStopped"
	InstanceNotReadyReason        = "InstanceNotReady"
	InstanceDeletedReason         = "InstanceDeleted"
	InstanceUnconfirmedReason     = "InstanceUnconfirmed"
	InstanceNotOwnedReason        = "InstanceNotOwned"
	PortDeletedReason             = "PortDeleted"
	FloatingIPErrorReason         = "FloatingIPError"
	LoadBalancerMemberErrorReason = "LoadBalancerMemberError"
)

// Reasons for a deletion that does not finish.
const (
	InstanceLockedReason       = "InstanceLocked"
	InstanceDeleteFailedReason = "InstanceDeleteFailed"
	PortDeleteFailedReason     = "PortDeleteFailed"
	VolumeDeleteFailedReason   = "VolumeDeleteFailed"
)

// Reasons that only a cluster's infrastructure, or a floating IP pool, has.
const (
	RouterNotFoundReason              = "RouterNotFound"
	FloatingIPNotFoundReason          = "FloatingIPNotFound"
	ControlPlaneEndpointMissingReason = "ControlPlaneEndpointMissing"
	LoadBalancerErrorReason           = "LoadBalancerError"
	LoadBalancerOverdueReason         = "LoadBalancerOverdue"
	InfrastructureFailedReason        = "InfrastructureFailed"
	DeletionBlockedReason             = "DeletionBlocked"
)

// Reasons of GuestBootstrapped while it is Unknown.
const (
	WaitingForNodeReason     = "WaitingForNode"
	ConsoleUnavailableReason = "ConsoleUnavailable"
)

// Reasons of GuestBootstrapped while it is False.
const (
	GuestBootFailedReason       = "GuestBootFailed"
	GuestNetworkDownReason      = "GuestNetworkDown"
	MetadataUnreachableReason   = "MetadataUnreachable"
	UserDataRejectedReason      = "UserDataRejected"
	IgnitionFailedReason        = "IgnitionFailed"
	BootstrapToolMissingReason  = "BootstrapToolMissing"
	KubeadmConfigInvalidReason  = "KubeadmConfigInvalid"
	PreflightFailedReason       = "PreflightFailed"
	VersionSkewReason           = "VersionSkew"
	ImagePullFailedReason       = "ImagePullFailed"
	APIServerUnreachableReason  = "APIServerUnreachable"
	JoinTokenInvalidReason      = "JoinTokenInvalid"
	ControlPlaneUnhealthyReason = "ControlPlaneUnhealthy"
	EtcdJoinFailedReason        = "EtcdJoinFailed"
	CertificateInvalidReason    = "CertificateInvalid"
	ClockNotSynchronizedReason  = "ClockNotSynchronized"
	GuestDiskFullReason         = "GuestDiskFull"
	BootstrapScriptFailedReason = "BootstrapScriptFailed"
	NodeWithoutProviderIDReason = "NodeWithoutProviderID"
)

// Reasons of InSync while it is False.
const (
	RestoringReason           = "Restoring"
	LoadBalancerDriftedReason = "LoadBalancerDrifted"
	RouterDriftedReason       = "RouterDrifted"
	NetworkDriftedReason      = "NetworkDrifted"
	PortDriftedReason         = "PortDrifted"
	VolumeDriftedReason       = "VolumeDrifted"
	ServerDriftedReason       = "ServerDrifted"
	SettingDroppedReason      = "SettingDropped"
)

// CredentialsExpiringReason is the reason of CredentialsLasting.
const CredentialsExpiringReason = "CredentialsExpiring"

// NotPausedReason is the reason of a Paused condition that is False.
const NotPausedReason = "NotPaused"

// Reasons of Events. A Warning for a new cause bears that cause's reason.
const (
	// RecoveredEvent says that a cause reported earlier is gone.
	RecoveredEvent = "Recovered"
	// InfrastructureReadyEvent takes the place of an OpenStackCluster's last cause.
	InfrastructureReadyEvent = "InfrastructureReady"
	// LeftBehindEvent names what a deletion leaves in the cloud.
	LeftBehindEvent = "LeftBehind"
	// SyncedEvent names what was put back, changed or removed so that a running cluster matches its spec.
	SyncedEvent = "Synced"
	// OutsideServerGroupEvent says that a machine with soft anti-affinity is built in no server group.
	OutsideServerGroupEvent = "OutsideServerGroup"
	// CapacityPublishedEvent says what a template's status tells the autoscaler, and what it cannot.
	CapacityPublishedEvent = "CapacityPublished"
	// DuplicateRemovedEvent names a resource that a create with a lost answer made twice.
	DuplicateRemovedEvent = "DuplicateRemoved"
)
