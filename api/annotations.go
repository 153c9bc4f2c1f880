package api

const annotationPrefix = "capo-candor.github.io/"

// AbandonAnnotation, set to "true" by an operator on an OpenStackMachine, OpenStackServer,
// OpenStackCluster or OpenStackFloatingIPPool, lets its deletion finish and leaves the rest in the cloud.
const AbandonAnnotation = annotationPrefix + "abandon"

// RetryFailedBuildsAnnotation, "true" or "false", says whether a build that fails before any guest has run is repeated.
// The first of these that has it decides: the OpenStackServer, the OpenStackMachine, its OpenStackMachineTemplate, the Cluster.
const RetryFailedBuildsAnnotation = annotationPrefix + "retry-failed-builds"

// AntiAffinityAnnotation gives the control plane and each MachineDeployment a server group of their own. It is looked up like RetryFailedBuildsAnnotation.
const AntiAffinityAnnotation = annotationPrefix + "anti-affinity"

// The values of AntiAffinityAnnotation.
const (
	// SoftAntiAffinity spreads the machines over the hosts as far as it can.
	SoftAntiAffinity = "soft"
	// HardAntiAffinity fails a machine that would share a host.
	HardAntiAffinity = "hard"
)

// PCIAliasesAnnotation, on an OpenStackMachineTemplate or else its Cluster, says which resource a flavor's PCI alias gives a Node:
// "gpu=nvidia.com/gpu,t4=". An empty resource is none.
const PCIAliasesAnnotation = annotationPrefix + "pci-aliases"

// KeptAddressAnnotation, on an OpenStackCluster, is its API floating IP if somebody took that off a control plane or the load balancer.
// The address then outlives the cluster. With a load balancer, the annotation goes after 10 minutes.
const KeptAddressAnnotation = annotationPrefix + "kept-address"

// AddressPortAnnotation, on a control plane's OpenStackMachine, is the ID of its port that last had the API floating IP.
const AddressPortAnnotation = annotationPrefix + "address-port"

// IngressAnnotation, on a control plane's OpenStackMachine, records as JSON that a load balancer
// member which was put back has yet to work, or that a deletion has given up on the way in.
const IngressAnnotation = annotationPrefix + "ingress"

// Annotations that Candor keeps on an OpenStackServer. Unlike status, they
// survive `clusterctl move` and a restore from backup. A cluster and a pool have the token, the project, the region and the creates.
const (
	// OwnerTokenAnnotation is stamped on every server, port and volume made for the object.
	// The OpenStackMachine has it too, with the project and region, so that they outlive the OpenStackServer.
	OwnerTokenAnnotation = annotationPrefix + "owner-token"
	// InstanceIDAnnotation is the Nova server's ID. While it is set, no server is created.
	InstanceIDAnnotation = annotationPrefix + "instance-id"
	// ProjectAnnotation is the ID of the project that holds the object's resources.
	ProjectAnnotation = annotationPrefix + "project-id"
	// RegionAnnotation is the region that holds the object's resources.
	RegionAnnotation = annotationPrefix + "region"
	// CreatesAnnotation records, as JSON, the attempts to create something and which of them are unconfirmed.
	// A control plane's OpenStackMachine has one for its load balancer members. OpenStackClusters and pools have one, and a token.
	CreatesAnnotation = annotationPrefix + "creates"
	// DeletionAnnotation records, as JSON, what a deletion has asked of the cloud, and when.
	DeletionAnnotation = annotationPrefix + "deletion"
	// FailedBuildAnnotation records, as JSON, the last failed build of a machine that is being built again.
	FailedBuildAnnotation = annotationPrefix + "failed-build"
	// LastActionAnnotation holds the Action, as JSON, by which somebody stopped, deleted or locked the server.
	LastActionAnnotation = annotationPrefix + "last-action"
	// HostAnnotation is the hostId that Nova last gave a running control plane's server. It is equal for a project's servers on one host.
	HostAnnotation = annotationPrefix + "host-id"
	// SweepUntilAnnotation is the time (RFC 3339) until which a create with a lost answer may still land.
	// It is only read, and turned into CreatesAnnotation.
	SweepUntilAnnotation = annotationPrefix + "sweep-until"
	// SubportsAnnotation lists, comma-separated, the sub-ports still to delete after their trunk.
	SubportsAnnotation = annotationPrefix + "subports"
)

// OwnerStampKey holds the owner token in the metadata of servers and volumes.
// A port has no metadata, so its description ends in " [candor-owner=<token>]".
const OwnerStampKey = "candor-owner"

// AttemptStampKey holds, beside the owner token, the number of the attempt that made a resource.
const AttemptStampKey = "candor-attempt"

// ForStampKey holds, for people, the namespace, cluster and machine that a resource was made for, with slashes between them.
const ForStampKey = "candor-for"
