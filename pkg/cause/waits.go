package cause

import (
	"time"

	"github.com/capo-candor/candor/api"
)

// AwaitingMachine is the cause of an OpenStackMachine without an owner.
func AwaitingMachine() *Cause {
	return New(api.WaitingForMachineReason, "Waiting for a Machine to own this OpenStackMachine")
}

// AwaitingInfrastructure is a machine's cause until the OpenStackCluster with this name is ready.
func AwaitingInfrastructure(name string) *Cause {
	return New(api.WaitingForClusterInfrastructureReason, "Waiting for OpenStackCluster %q to be ready", name)
}

// AwaitingBootstrapData is a machine's cause until its Machine names a Secret.
func AwaitingBootstrapData() *Cause {
	return New(api.WaitingForBootstrapDataReason, "Waiting for the bootstrap provider to write the machine's bootstrap data")
}

// Provisioning is a machine's cause until anything more is known.
func Provisioning() *Cause {
	return New(api.ProvisioningReason, "Asking OpenStack for the machine's ports, volumes and server")
}

// Deleting is a machine's cause while its deletion goes as it should.
func Deleting() *Cause {
	return New(api.DeletingReason, "Deleting the machine's server, ports and volumes")
}

// AwaitingLateCreate is the cause while a deletion is done but for a create that may yet land.
func AwaitingLateCreate(window time.Duration) *Cause {
	return New(api.DeletingReason, "Everything is deleted. Waiting up to %s in case a request whose answer was lost still lands", window)
}
