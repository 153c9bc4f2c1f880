package cluster

import (
	"context"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/capo-candor/candor/controllers/internal/pace"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/ownership"
	"github.com/capo-candor/candor/pkg/stock"
)

// This file keeps the deletion of a cluster from harming what others have on its network.

// ListPort hides from a deletion the ports that must stay. Upstream deletes each whose name begins like the cluster's.
func (n clusterNetwork) ListPort(options ports.ListOptsBuilder) (stray []ports.Port, err error) {
	if filter, _ := options.(ports.ListOpts); n.cluster.HasCreated(cloud.RouterKind, filter.DeviceID) {
		return nil, nil
	}
	found, err := n.NetworkClient.ListPort(options)
	if !n.cluster.Deleting() {
		return found, err
	}
	for _, port := range found {
		common := cloud.Resource{Name: port.Name, Description: port.Description, ProjectID: port.ProjectID}
		goes, err := n.cluster.isStray(n.ctx, cloud.Port{Resource: common, DeviceID: port.DeviceID, DeviceOwner: port.DeviceOwner})
		if err != nil {
			return nil, n.cluster.StopAt(err)
		}
		if goes {
			stray = append(stray, port)
		}
	}
	return stray, err
}

// isStray reports whether a port is one that upstream deletes with the network, and that the ownership rule lets go.
func (s *subject) isStray(ctx context.Context, port cloud.Port) (bool, error) {
	begins := func(separator string) bool {
		return strings.HasPrefix(port.Name, s.Key.Name+separator) || strings.HasPrefix(port.Name, stock.ResourceName(s.Key.Namespace, s.Key.Name)+separator)
	}
	if !begins("") {
		return false, nil
	}
	// A port has its machine's token, so only the cluster that its description names tells whose it is.
	text, madeFor := cloud.Unstamped(port.Description), port.Stamp().For
	evidence := ownership.Evidence{OtherProject: s.IsElsewhere(port.Resource)}
	switch {
	case text == s.Description(), strings.HasPrefix(madeFor, s.Key.Namespace+"/"+s.clusterName+"/"):
		evidence.Maker = ownership.Stock
	case madeFor != "", strings.HasPrefix(text, stock.CreatedBy):
		evidence.Maker = ownership.Another
	case begins("-"):
		evidence.Maker = ownership.Stock
	}
	if port.DeviceID != "" {
		evidence.UsedBy = "device " + port.DeviceID
	}
	if evidence.Maker == ownership.Stock && strings.HasPrefix(port.DeviceOwner, "compute:") && port.DeviceID != "" {
		// Nova may fail to unbind the port of a server that it deletes.
		server, err := s.Cloud.Server(ctx, port.DeviceID)
		if err != nil {
			return false, err
		}
		if server == nil {
			evidence.UsedBy = ""
		}
	}
	return evidence.Allows(ownership.Delete), nil
}

// RemoveRouterInterface waits for the network to be free. Until then, whatever holds it up needs the router too.
func (n clusterNetwork) RemoveRouterInterface(routerID string, options routers.RemoveInterfaceOptsBuilder) (*routers.InterfaceInfo, error) {
	if err := n.cluster.awaitFreeNetwork(n.ctx, routerID); err != nil {
		return nil, n.cluster.StopAt(err)
	}
	return n.NetworkClient.RemoveRouterInterface(routerID, options)
}

func (s *subject) awaitFreeNetwork(ctx context.Context, routerID string) error {
	if s.doomedNetwork == "" {
		return nil
	}
	filter := url.Values{"network_id": {s.doomedNetwork}}
	found, err := cloud.List[cloud.Port](ctx, s.Cloud, cloud.PortKind, filter)
	var holding []cloud.Port
	for _, port := range found {
		stray, err := s.isStray(ctx, port)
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
	seen := pace.Digest(found)
	s.Probe = func(ctx context.Context, later *wrapper.Wrapper) bool {
		found, err := cloud.List[cloud.Port](ctx, later.Cloud, cloud.PortKind, filter)
		return err == nil && pace.Digest(found) == seen
	}
	return s.nameHolders(ctx, cloud.NetworkKind, onNetwork, holding)
}
