package simulator

import "time"

// Settings say how the cloud treats a project. With the zero value everything
// succeeds, and has finished by the next request.
type Settings struct {
	// BuildTime and DeleteTime are those of a server. ActionTime is that of a
	// stop, a reboot or a migration.
	BuildTime, DeleteTime, ActionTime time.Duration
	// ScheduleTime is the first part of BuildTime, before the server has a host
	// and holds its ports. A server deleted in it never appears in a list again.
	ScheduleTime time.Duration
	// QueueTime is the next part, in which the host's other builds come first. Nova has no
	// time of change for the server yet: it shows the present, and no list of changes has it.
	QueueTime time.Duration
	// VolumeTime and VolumeDeleteTime are how long a volume is creating and deleting.
	VolumeTime, VolumeDeleteTime time.Duration
	// BalancerTime is how long each change keeps a load balancer pending.
	BalancerTime time.Duration
	// ImportTime is how long an image is importing.
	ImportTime time.Duration

	// HostsPerZone is 1 if zero.
	HostsPerZone int

	// TokenLifetime is one hour if zero.
	TokenLifetime time.Duration
	// TokenCacheTime is how long a service goes on accepting a token that it has
	// checked, even if the token is revoked meanwhile.
	TokenCacheTime time.Duration
	// ClockSkew is added to every time that the cloud reports.
	ClockSkew time.Duration
	// PageSize caps every list. If zero it is 1,000, and Neutron has no cap.
	PageSize int
	// MaxMicroversion is Nova's, and 2.93 if empty.
	MaxMicroversion string
	// MissingExtensions are aliases that Neutron lacks, such as "trunk" and
	// "standard-attr-tag". Without "router" it has no floating IPs either.
	MissingExtensions []string
	// BalancerProviders are those that Octavia has, the default first. It is Amphora alone if empty.
	BalancerProviders []string
	// ExternalCIDR, if given to New, replaces the external network's 253 addresses.
	ExternalCIDR string
	// CellTimeout is how long a request waits for a cell that is down. See Project.SetCellDown.
	CellTimeout time.Duration

	// StuckBuilds, StuckDeletes, StuckVolumes and StuckMembers hold servers in
	// BUILD, servers in deletion, volumes in creating and members in
	// PENDING_CREATE, with their load balancer in PENDING_UPDATE. What is held
	// finishes once the setting is cleared.
	StuckBuilds, StuckDeletes, StuckVolumes, StuckMembers bool
	// StuckBalancers likewise holds each change of a load balancer or of its parts.
	StuckBalancers bool
	// BuildFault ends builds in ERROR with this message.
	BuildFault string
	// VolumeFault ends new volumes in error with this message in Cinder's messages.
	VolumeFault string
	// FailVolumeDeletes ends deletions in error_deleting.
	FailVolumeDeletes bool
	// BusyVolumes ends deletions back in available, as Ceph does with an image that is still open.
	BusyVolumes bool
	// FailMembers ends new members in ERROR.
	FailMembers bool
	// SoftDelete keeps deleted servers as SOFT_DELETED, with their ports and volumes.
	SoftDelete bool
	// ForbidFloatingIPDelete makes policy refuse to delete floating IPs.
	ForbidFloatingIPDelete bool
}
