package cause

import "github.com/capo-candor/candor/api"

var infrastructureEntries = []Entry{
	{Reason: api.RouterNotFoundReason, Kind: Problem, Retry: Backoff, Next: "Retrying until it exists.",
		Meaning: "No router matches the OpenStackCluster's ID or filter.",
		Advice:  "Create the router. An OpenStackCluster's router cannot be changed."},
	{Reason: api.FloatingIPNotFoundReason, Kind: Problem, Retry: Backoff, Next: "Retrying until the project has it.",
		Meaning: "The OpenStackCluster names a floating IP that its project does not have, and only an administrator may ask for a given address.",
		Advice:  "Change the field in the message, such as apiServerFloatingIP, to an address of the project; for the API that takes a new cluster. Or have the cloud's operator give the project that address."},
	{Reason: api.ControlPlaneEndpointMissingReason, Kind: Problem, Retry: OnChange, Next: "Continuing as soon as it is set.",
		Meaning: "The OpenStackCluster has no load balancer, no API floating IP and no endpoint.",
		Advice:  "Set controlPlaneEndpoint or apiServerFixedIP on the OpenStackCluster. A hosted control plane's provider does that itself."},
	{Reason: api.LoadBalancerErrorReason, Kind: Problem, Retry: Backoff, Next: "Retrying until it is repaired or deleted.",
		Meaning: "The API load balancer, or one of its listeners or pools, is in ERROR.",
		Advice:  "Ask the cloud's operator for a failover. Or delete the part that the message names, which is then made again; a load balancer keeps its floating IP."},
	{Reason: api.LoadBalancerOverdueReason, Kind: Problem, Retry: Backoff, Next: "Still waiting.",
		Meaning: "The API load balancer has been pending for longer than --load-balancer-overdue-after.",
		Advice:  "Give the load balancer's ID in the Event to the cloud's operator."},
	{Reason: api.InfrastructureFailedReason, Kind: Problem, Retry: Backoff, Next: "Retrying.",
		Meaning: "The cloud refuses a resource of the cluster or pool, or CAPO cannot use the spec, for a cause that has no reason of its own.",
		Advice:  "Act on the words in the message."},
	{Reason: api.DeletionBlockedReason, Kind: Problem, Retry: Backoff, Next: "Retrying until it is free.",
		Meaning: "Something that the cluster or pool did not make still uses its network, router, security group or addresses.",
		Advice:  "Delete or detach what the message names, often a Service's load balancer. Candor does not. Or set the abandon annotation."},
}
