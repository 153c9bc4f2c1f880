package base

import (
	"context"
	"net/http"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// AttachToFirst tries the ports in order, since Neutron knows best which has a route to the floating IP's network.
func AttachToFirst(ctx context.Context, connection *cloud.Connection, ip *cloud.FloatingIP, ports []string) (port string, err error) {
	for _, port = range ports {
		if err = connection.AttachFloatingIP(ctx, ip, port); !cause.HasStatus(err, http.StatusNotFound) && !cause.HasStatus(err, http.StatusBadRequest) {
			break
		}
	}
	return port, err
}
