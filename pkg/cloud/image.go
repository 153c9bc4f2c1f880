package cloud

import (
	"context"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/capo-candor/candor/pkg/cause"
)

// Image is a Glance image. MinRAM is in MiB and MinDisk in GiB.
type Image struct {
	ID, Status string
	MinDisk    int `json:"min_disk"`
	MinRAM     int `json:"min_ram"`
	// Size is that of the file, and VirtualSize that of the disk in it. Both are in bytes, and 0 if Glance does not know.
	Size        int64
	VirtualSize int64 `json:"virtual_size"`
}

func glance(path string) request {
	return request{Call: cause.Call{Service: cause.Glance, What: "to look up the image"}, resource: "image", verb: "get", method: "GET", path: path}
}

// literalImageName keeps Glance from taking what stands before a colon for an operator. Its two real ones work as under stock.
func literalImageName(name string) string {
	if operator, _, found := strings.Cut(name, ":"); found && operator != "eq" && operator != "in" {
		return "eq:" + name
	}
	return name
}

func withLiteralImageName(req *http.Request) *http.Request {
	query := req.URL.Query()
	if query.Has("name") {
		query.Set("name", literalImageName(query.Get("name")))
		req = req.Clone(req.Context())
		req.URL.RawQuery = query.Encode()
	}
	return req
}

// Images lists the images that match, whatever their status.
func (c *Connection) Images(ctx context.Context, filter images.ListOpts) ([]Image, error) {
	filter.Name = literalImageName(filter.Name)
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
