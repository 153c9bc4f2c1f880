package cloud

import (
	"cmp"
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

	OS string `json:"os_type"`
	// Nova takes OldArchitecture where the other is not set.
	Architecture    string `json:"hw_architecture"`
	OldArchitecture string `json:"architecture"`
	// Emulated is the guest's architecture, if that is not the host's.
	Emulated string `json:"hw_emulation_architecture"`
}

// HostArchitecture is what the scheduler looks for, in Nova's words. It is "" if the image does not say.
func (i Image) HostArchitecture() string { return cmp.Or(i.Architecture, i.OldArchitecture) }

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
