package cloud

import (
	"context"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/capo-candor/candor/pkg/cause"
)

// Image is a Glance image. MinRAM is in MiB and MinDisk in GiB.
type Image struct {
	ID, Name, Status string
	MinDisk          int   `json:"min_disk"`
	MinRAM           int   `json:"min_ram"`
	Size             int64 `json:"size"`
	VirtualSize      int64 `json:"virtual_size"`
}

func glance(path string) request {
	return request{Call: cause.Call{Service: cause.Glance, What: "to look up the image"}, resource: "image", verb: "get", method: "GET", path: path}
}

// Images lists the images that match, whatever their status.
func (c *Connection) Images(ctx context.Context, filter images.ListOpts) ([]Image, error) {
	path, err := filtered("images", filter.ToImageListQuery)
	if err != nil {
		return nil, err
	}
	return lookup[Image](ctx, c, glance(path), "images")
}

// Image returns nil if Glance itself says that it has no such image. A list
// would not do: it leaves out hidden and community images.
func (c *Connection) Image(ctx context.Context, id string) (*Image, error) {
	return c.images.get(ctx, c.account.options, cause.Glance, id, func(ctx context.Context) (*Image, error) {
		return optional(one[Image](ctx, c, glance(pathOf("images", id)), ""))
	})
}
