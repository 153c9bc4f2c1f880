package cause

import "github.com/capo-candor/candor/api"

const notPutBack = "Candor does not change it back."

var driftEntries = []Entry{
	{Reason: api.RestoringReason, Kind: Problem, Retry: Backoff, Next: "Restoring it.",
		Meaning: "The cloud has lost something that CAPO puts back, such as the API load balancer or a member, and it is not back yet.",
		Advice:  "Wait. If it lasts, the OpenStackCluster's ResourcesReady or the control plane's Ready says what is in the way."},
	{Reason: api.LoadBalancerDriftedReason, Kind: Problem, Retry: OnChange, Next: notPutBack,
		Meaning: "The API load balancer, or a part of it, is disabled, lacks a tag, or has a pool that no listener leads to.",
		Advice:  "Undo the change in the message. For a pool without a listener: `openstack loadbalancer listener set --default-pool POOL LISTENER`."},
	{Reason: api.RouterDriftedReason, Kind: Problem, Retry: OnChange, Next: notPutBack,
		Meaning: "The cluster's router is down, or lacks its gateway or a tag.",
		Advice:  "Undo the change in the message. For the gateway: `openstack router set --external-gateway NETWORK ROUTER`."},
	{Reason: api.NetworkDriftedReason, Kind: Problem, Retry: OnChange, Next: notPutBack,
		Meaning: "The cluster's network or subnet is down, or lacks DHCP, an allocation pool, its MTU or a tag.",
		Advice:  "Undo the change in the message, with `openstack network set` or `openstack subnet set`."},
	{Reason: api.PortDriftedReason, Kind: Problem, Retry: OnChange, Next: notPutBack,
		Meaning: "A machine's port is down, or lacks a security group, an address, a tag, its trunk or another setting of the spec.",
		Advice:  "Undo the change in the message with `openstack port set`, or replace the Machine."},
	{Reason: api.VolumeDriftedReason, Kind: Problem, Retry: OnChange, Next: notPutBack,
		Meaning: "A machine's volume is detached or gone, or has another type than the spec's.",
		Advice:  "Attach it again with `openstack server add volume`, or replace the Machine."},
	{Reason: api.ServerDriftedReason, Kind: Problem, Retry: OnChange, Next: notPutBack,
		Meaning: "A machine's server was resized, rebuilt or moved to another zone, or lacks a tag or an item of metadata.",
		Advice:  "Undo the change in the message, or replace the Machine. Only that undoes a rebuild."},
	{Reason: api.SettingDroppedReason, Kind: Problem, Retry: OnChange, Next: "CAPO goes on without it.",
		Meaning: "CAPO has passed over an allowed CIDR, a load balancer's provider, flavor or health monitor, or a control plane zone.",
		Advice:  "Correct allowedCIDRs or controlPlaneAvailabilityZones. A provider or flavor cannot be edited: once the cloud has it, delete the load balancer, which is made again. The API is away meanwhile."},
	{Reason: api.CredentialsExpiringReason, Kind: Problem, Retry: OnChange, Next: "After that, no machine can be made or deleted.",
		Meaning: "The application credential expires within 14 days.",
		Advice:  "Create another application credential for the project, and put it into the Secret. Nothing needs a restart."},
}
