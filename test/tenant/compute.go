package tenant

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
)

// UploadImage returns the ID of a new, active image that only this project sees. It would not boot.
func (p *Project) UploadImage(ctx context.Context, name string, tags ...string) (string, error) {
	return p.UploadImageAs(ctx, images.CreateOpts{Name: name, Tags: tags})
}

// UploadImageAs is UploadImage for an image with a chosen ID, minimum size or the like.
func (p *Project) UploadImageAs(ctx context.Context, opts images.CreateOpts) (string, error) {
	opts.DiskFormat, opts.ContainerFormat = "raw", "bare"
	image, err := images.Create(ctx, p.Image, opts).Extract()
	if err != nil {
		return "", err
	}
	return image.ID, imagedata.Upload(ctx, p.Image, image.ID, bytes.NewReader(make([]byte, 4096))).ExtractErr()
}

// DeleteImage deletes an image of the project.
func (p *Project) DeleteImage(ctx context.Context, id string) error {
	return images.Delete(ctx, p.Image, id).ExtractErr()
}

// FlavorID returns the ID of the flavor with a name.
func (p *Project) FlavorID(ctx context.Context, name string) (string, error) {
	found, err := all(ctx, flavors.ListDetail(p.Compute, nil), flavors.ExtractFlavors)
	if err != nil {
		return "", err
	}
	for _, flavor := range found {
		if flavor.Name == name {
			return flavor.ID, nil
		}
	}
	return "", fmt.Errorf("the cloud has no flavor %q", name)
}

// CreateServerGroup returns the ID of a new group with a policy such as "soft-anti-affinity".
func (p *Project) CreateServerGroup(ctx context.Context, name, policy string) (string, error) {
	group, err := servergroups.Create(ctx, p.Compute, servergroups.CreateOpts{Name: name, Policies: []string{policy}}).Extract()
	if err != nil {
		return "", err
	}
	p.Keep(group.ID)
	return group.ID, nil
}

// ServerGroupMembers returns the IDs of a group's servers.
func (p *Project) ServerGroupMembers(ctx context.Context, id string) ([]string, error) {
	group, err := servergroups.Get(ctx, p.Compute, id).Extract()
	if err != nil {
		return nil, err
	}
	return group.Members, nil
}

// Server returns a server as Nova shows it.
func (p *Project) Server(ctx context.Context, id string) (*servers.Server, error) {
	return servers.Get(ctx, p.Compute, id).Extract()
}

// DeleteServer deletes a server and waits until Nova no longer has it, or has soft-deleted it.
func (p *Project) DeleteServer(ctx context.Context, id string) error {
	if err := servers.Delete(ctx, p.Compute, id).ExtractErr(); err != nil {
		return err
	}
	return p.awaitServer(ctx, id, "SOFT_DELETED")
}

// StopServer shuts a server off and waits for that.
func (p *Project) StopServer(ctx context.Context, id string) error {
	if err := servers.Stop(ctx, p.Compute, id).ExtractErr(); err != nil {
		return err
	}
	return p.awaitServer(ctx, id, "SHUTOFF")
}

// StartServer starts a server and waits until it is ACTIVE.
func (p *Project) StartServer(ctx context.Context, id string) error {
	if err := servers.Start(ctx, p.Compute, id).ExtractErr(); err != nil {
		return err
	}
	return p.awaitServer(ctx, id, "ACTIVE")
}

// LockServer makes Nova refuse to delete a server.
func (p *Project) LockServer(ctx context.Context, id string) error {
	return servers.Lock(ctx, p.Compute, id).ExtractErr()
}

// UnlockServer undoes LockServer.
func (p *Project) UnlockServer(ctx context.Context, id string) error {
	return servers.Unlock(ctx, p.Compute, id).ExtractErr()
}

func (p *Project) awaitServer(ctx context.Context, id, status string) error {
	return retry(ctx, func() error {
		server, err := p.Server(ctx, id)
		switch {
		case status == "SOFT_DELETED" && gophercloud.ResponseCodeIs(err, http.StatusNotFound):
			return nil
		case err == nil && server.Status != status:
			return fmt.Errorf("server %s is still %s", id, server.Status)
		}
		return err
	})
}
