package tenant

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

// This file has what people, and a cluster's own add-ons, do to its resources.

// Send makes one request with a JSON body, or none for "". It returns the ID of what that has made, if anything.
func Send(ctx context.Context, service *gophercloud.ServiceClient, method, path, body string) (id string, err error) {
	options := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}, KeepResponseBody: true}
	if body != "" {
		options.JSONBody = json.RawMessage(body)
	}
	resp, err := service.Request(ctx, method, service.ServiceURL(path), options)
	if err != nil {
		return "", err
	}
	var answer map[string]struct{ ID string }
	_ = json.NewDecoder(resp.Body).Decode(&answer) // Many answers are empty.
	for _, made := range answer {
		id = made.ID
	}
	return id, resp.Body.Close()
}

// Find returns the ID of the first resource of a collection, such as "lbaas/pools", whose name ends in the suffix.
func Find(ctx context.Context, service *gophercloud.ServiceClient, collection, suffix string) (string, error) {
	var answer map[string][]struct{ ID, Name string }
	//nolint:bodyclose // gophercloud closes it.
	if _, err := service.Get(ctx, service.ServiceURL(collection), &answer, nil); err != nil {
		return "", err
	}
	for _, listed := range answer {
		for _, resource := range listed {
			if resource.ID != "" && strings.HasSuffix(resource.Name, suffix) {
				return resource.ID, nil
			}
		}
	}
	return "", fmt.Errorf("no name among the %s ends in %q", collection, suffix)
}

// UpdatePort takes the fields as JSON, without the braces.
func (p *Project) UpdatePort(ctx context.Context, id, fields string) error {
	_, err := Send(ctx, p.Network, http.MethodPut, "ports/"+id, `{"port": {`+fields+`}}`)
	return err
}

// DetachVolume does not wait.
func (p *Project) DetachVolume(ctx context.Context, serverID, volumeID string) error {
	_, err := Send(ctx, p.Compute, http.MethodDelete, "servers/"+serverID+"/os-volume_attachments/"+volumeID, "")
	return err
}

// ResizeServer also confirms the resize.
func (p *Project) ResizeServer(ctx context.Context, id, flavorID string) error {
	if err := servers.Resize(ctx, p.Compute, id, servers.ResizeOpts{FlavorRef: flavorID}).ExtractErr(); err != nil {
		return err
	}
	if err := p.awaitServer(ctx, id, "VERIFY_RESIZE"); err != nil {
		return err
	}
	return servers.ConfirmResize(ctx, p.Compute, id).ExtractErr()
}

// RebuildServer does not wait.
func (p *Project) RebuildServer(ctx context.Context, id, imageID string) error {
	return servers.Rebuild(ctx, p.Compute, id, servers.RebuildOpts{ImageRef: imageID}).Err
}

// Additions are what ActAsAddOns has made.
type Additions struct{ PortID, VolumeID, BalancerID string }

// ActAsAddOns adds to a server and its port what the cloud controller manager, CSI and a CNI do.
func (p *Project) ActAsAddOns(ctx context.Context, serverID, portID string) (made Additions, err error) {
	send := func(service *gophercloud.ServiceClient, method, path, body string, values ...any) (id string) {
		if err == nil {
			id, err = Send(ctx, service, method, path, fmt.Sprintf(body, values...))
		}
		return id
	}
	port, err := ports.Get(ctx, p.Network, portID).Extract()
	if err != nil {
		return made, err
	}
	group := send(p.Network, http.MethodPost, "security-groups", `{"security_group": {"name": "lb-sg-default-shop"}}`)
	pairs := append(port.AllowedAddressPairs, ports.AddressPair{IPAddress: "10.244.1.0/24"})
	groups := append(port.SecurityGroups, group)
	err = errors.Join(err, ports.Update(ctx, p.Network, portID, ports.UpdateOpts{SecurityGroups: &groups, AllowedAddressPairs: &pairs}).Err)
	send(p.Network, http.MethodPut, "ports/"+portID+"/tags/"+group, "")

	podPort := send(p.Network, http.MethodPost, "ports", `{"port": {"name": "pod", "network_id": %q, "security_groups": []}}`, port.NetworkID)
	send(p.Compute, http.MethodPost, "servers/"+serverID+"/os-interface", `{"interfaceAttachment": {"port_id": %q}}`, podPort)
	send(p.Compute, http.MethodPost, "servers/"+serverID+"/metadata", `{"metadata": {"added": "by an agent"}}`)

	volume := send(p.Volume, http.MethodPost, "volumes", `{"volume": {"name": "pvc-1", "size": 1}}`)
	if err == nil {
		err = volumes.WaitForStatus(ctx, p.Volume, volume, "available")
	}
	send(p.Compute, http.MethodPost, "servers/"+serverID+"/os-volume_attachments", `{"volumeAttachment": {"volumeId": %q}}`, volume)

	balancer := send(p.LoadBalancer, http.MethodPost, "lbaas/loadbalancers",
		`{"loadbalancer": {"name": "kube_service_c_default_shop", "vip_subnet_id": %q}}`, port.FixedIPs[0].SubnetID)
	return Additions{podPort, volume, balancer}, err
}
