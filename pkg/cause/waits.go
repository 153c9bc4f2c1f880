package cause

import (
	"time"

	"github.com/capo-candor/candor/api"
)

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
