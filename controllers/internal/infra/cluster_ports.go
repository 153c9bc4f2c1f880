package infra

import (
	"context"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

// This file keeps the deletion of a cluster from harming what others have on its network.

// ListPort hides from a deletion the ports that must stay. Upstream deletes each whose name begins like the cluster's.
func (n clusterNetwork) ListPort(options ports.ListOptsBuilder) (stray []ports.Port, err error) {
	found, err := n.NetworkClient.ListPort(options)
	if !n.cluster.deleting() {
		return found, err
	}
	for _, port := range found {
		goes, err := n.cluster.isStray(n.ctx, cloud.Resource{
			Name: port.Name, Description: port.Description, ProjectID: port.ProjectID, DeviceID: port.DeviceID, DeviceOwner: port.DeviceOwner,
		})
		if err != nil {
			return nil, n.cluster.stopAt(err)
		}
		if goes {
			stray = append(stray, port)
		}
	}
	return stray, err
}

// isStray reports whether a port is one that upstream deletes with the network, and that the ownership rule lets go.
func (c *clusterPass) isStray(ctx context.Context, port cloud.Resource) (bool, error) {
	begins := func(separator string) bool {
		return strings.HasPrefix(port.Name, c.key.Name+separator) || strings.HasPrefix(port.Name, stock.ResourceName(c.key.Namespace, c.key.Name)+separator)
	}
	if !begins("") {
		return false, nil
	}
	// A port has its machine's token, so only the cluster that its description names tells whose it is.
	text, madeFor := cloud.Unstamped(port.Description), cloud.StampIn(port.Description).For
	evidence := owner.Evidence{OtherProject: c.elsewhere(port)}
	switch {
	case text == c.description(), strings.HasPrefix(madeFor, c.key.Namespace+"/"+c.clusterName+"/"):
		evidence.Maker = owner.Stock
	case madeFor != "", strings.HasPrefix(text, stock.CreatedBy):
		evidence.Maker = owner.Another
	case begins("-"):
		evidence.Maker = owner.Stock
	}
	if port.DeviceID != "" {
		evidence.UsedBy = "device " + port.DeviceID
	}
	if evidence.Maker == owner.Stock && strings.HasPrefix(port.DeviceOwner, "compute:") && port.DeviceID != "" {
		// Nova may fail to unbind the port of a server that it deletes.
		server, err := c.cloud.Server(ctx, port.DeviceID)
		if err != nil {
			return false, err
		}
		if server == nil {
			evidence.UsedBy = ""
		}
	}
	return evidence.Allows(owner.Delete), nil
}

// RemoveRouterInterface waits for the network to be free. Until then, whatever holds it up needs the router too.
func (n clusterNetwork) RemoveRouterInterface(routerID string, options routers.RemoveInterfaceOptsBuilder) (*routers.InterfaceInfo, error) {
	if err := n.cluster.awaitFreeNetwork(n.ctx, routerID); err != nil {
		return nil, n.cluster.stopAt(err)
	}
	return n.NetworkClient.RemoveRouterInterface(routerID, options)
}

func (c *clusterPass) awaitFreeNetwork(ctx context.Context, routerID string) error {
	if c.doomedNetwork == "" {
		return nil
	}
	found, err := c.cloud.Resources(ctx, cloud.PortKind, url.Values{"network_id": {c.doomedNetwork}})
	var holding []cloud.Resource
	for _, port := range found {
		stray, err := c.isStray(ctx, port)
		if err != nil {
			return err
		}
		if !stray && !neutronsOwn(port) && port.DeviceID != routerID {
			holding = append(holding, port)
		}
	}
	if len(holding) == 0 {
		return err
	}
	return c.nameHolders(ctx, cloud.NetworkKind, onNetwork, holding)
}
