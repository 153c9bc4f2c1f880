package simulator

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha512"
	"encoding/binary"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

type image struct {
	resource
	Status          string   `json:"status"`
	Visibility      string   `json:"visibility"`
	Owner           string   `json:"owner"`
	DiskFormat      nullable `json:"disk_format"`
	ContainerFormat nullable `json:"container_format"`
	MinDisk         int      `json:"min_disk"`
	MinRAM          int      `json:"min_ram"`
	Size            *int     `json:"size"`
	VirtualSize     *int64   `json:"virtual_size"`
	Protected       bool     `json:"protected"`
	Hidden          bool     `json:"os_hidden"`
	HashAlgorithm   nullable `json:"os_hash_algo"`
	Hash            nullable `json:"os_hash_value"`
	Tags            []string `json:"tags"`
	CreatedAt       string   `json:"created_at"`
	UpdatedAt       string   `json:"updated_at"`

	// properties are further members of the same JSON object.
	properties map[string]json.RawMessage
}

func (i *image) view() map[string]json.RawMessage {
	view := map[string]json.RawMessage{}
	maps.Copy(view, i.properties)
	_ = json.Unmarshal(encode(i), &view) // It has just been encoded.
	return view
}

var imageKind = kind[*image]{
	table:    func(r *region) *table[*image] { return &r.images },
	notFound: func(id string) *reply { return plainError(http.StatusNotFound, "No image found with ID %s", id) },
}

func (r *region) seedImage(admin *Project) {
	r.addImage(admin, image{resource: resource{Name: Image}, Visibility: "public", DiskFormat: "raw", ContainerFormat: "bare"}).store([]byte(Image))
}

func (r *region) addImage(owner *Project, i image) *image {
	id := i.ID
	i.resource = r.cloud.newResource(owner, i.Name)
	i.ID, i.Status, i.Owner, i.Tags = cmp.Or(id, i.ID), "queued", owner.ID, orEmpty(i.Tags)
	i.Visibility, i.public = cmp.Or(i.Visibility, "shared"), i.Visibility == "public"
	i.CreatedAt, i.UpdatedAt = owner.stamp(time.RFC3339), owner.stamp(time.RFC3339)
	return r.images.add(&i)
}

func (i *image) store(data []byte) {
	size, sum := len(data), sha512.Sum512(data)
	if i.DiskFormat == "qcow2" && bytes.HasPrefix(data, []byte("QFI\xfb")) && size >= 32 {
		i.VirtualSize = new(int64(binary.BigEndian.Uint64(data[24:])))
	}
	i.Status, i.Size, i.HashAlgorithm, i.Hash = "active", &size, "sha512", nullable(hex.EncodeToString(sum[:]))
}

func imageRoutes() routes {
	own := func(handle func(*call, *image) *reply) handler {
		return imageKind.with(func(c *call, i *image) *reply {
			if !c.owns(&i.resource) {
				return plainError(http.StatusForbidden, "You are not permitted to modify this image.")
			}
			return handle(c, i)
		})
	}
	return routes{
		"POST /v2/images":                         (*call).createImage,
		"GET /v2/images":                          (*call).listImages,
		"GET /v2/images/{id}":                     imageKind.with(func(_ *call, i *image) *reply { return answer(http.StatusOK, i.view()) }),
		"PATCH /v2/images/{id}":                   own((*call).patchImage),
		"DELETE /v2/images/{id}":                  own((*call).deleteImage),
		"PUT /v2/images/{id}/file":                own((*call).uploadImage),
		"POST /v2/images/{id}/import":             own((*call).importImage),
		"POST /v2/images/{id}/actions/deactivate": own(switchImage("active", "deactivated")),
		"POST /v2/images/{id}/actions/reactivate": own(switchImage("deactivated", "active")),
		"GET /v2/info/import": func(*call) *reply {
			return wrapped(http.StatusOK, "import-methods", struct {
				Type  string   `json:"type"`
				Value []string `json:"value"`
			}{"array", []string{"web-download"}})
		},
	}
}

func (c *call) createImage() *reply {
	var asked image
	if refusal := cmp.Or(decode(c, "", &asked), decode(c, "", &asked.properties)); refusal != nil {
		return refusal
	}
	if asked.Visibility == "public" && !c.isAdmin() {
		return plainError(http.StatusForbidden, "You are not authorized to complete publicize_image action.")
	}
	if c.images.byID[asked.ID] != nil {
		return plainError(http.StatusConflict, "Image with identifier %s already exists!", asked.ID)
	}
	return answer(http.StatusCreated, c.addImage(c.ownerFor(asked.Owner), asked).view())
}

func (c *call) listImages() *reply {
	asked := maps.Clone(c.query)
	if c.query.Get("visibility") == "all" {
		c.query.Del("visibility")
	}
	c.query["tags"] = c.query["tag"]
	c.query.Set("os_hidden", cmp.Or(c.query.Get("os_hidden"), "false"))
	if refusal := readOperators(c.query); refusal != nil {
		return refusal
	}
	found := search(c, &c.images)
	c.query = asked
	page, next, refusal := paginate(c, &c.images, found, newestFirst)
	if refusal != nil {
		return refusal
	}
	body := struct {
		Images []map[string]json.RawMessage `json:"images"`
		First  string                       `json:"first"`
		Next   string                       `json:"next,omitempty"`
	}{Images: convert(page, (*image).view), First: "/v2/images"}
	if next != nil {
		body.Next = "/v2/images?" + next.Encode()
	}
	return answer(http.StatusOK, body)
}

// readOperators replaces each filter that has an operator with the values that it allows.
// Glance takes whatever stands before a colon for one, unless the whole is a time.
func readOperators(query url.Values) *reply {
	for _, field := range []string{"name", "id", "status", "container_format", "disk_format"} {
		operator, operand, found := strings.Cut(query.Get(field), ":")
		_, notTime := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(query.Get(field), "Z"))
		switch {
		case !found || notTime == nil:
		case operator == "eq":
			query.Set(field, operand)
		case operator == "in":
			values, err := csv.NewReader(strings.NewReader(operand)).Read()
			if err != nil {
				return plainError(http.StatusBadRequest, "Invalid filter value %s. The quote is not closed.", operand)
			}
			query[field] = values
		default:
			return plainError(http.StatusBadRequest, "Unable to filter by unknown operator '%s'.", operator)
		}
	}
	return nil
}

func (c *call) patchImage(i *image) *reply {
	var operations []struct {
		Op, Path string
		Value    json.RawMessage
	}
	if refusal := decode(c, "", &operations); refusal != nil {
		return refusal
	}
	fields := i.view()
	for _, operation := range operations {
		name := strings.TrimPrefix(operation.Path, "/")
		if name == "id" || name == "status" {
			return plainError(http.StatusForbidden, "Attribute '%s' is read-only.", name)
		}
		if fields[name] = operation.Value; operation.Op == "remove" {
			delete(fields, name)
		}
	}
	changed := *i
	changed.Tags, changed.properties = nil, fields
	if err := json.Unmarshal(encode(fields), &changed); err != nil {
		return c.invalid("%v", err)
	}
	changed.public, changed.Tags, changed.UpdatedAt = changed.Visibility == "public", orEmpty(changed.Tags), i.owner.stamp(time.RFC3339)
	c.images.change(i, func() { *i = changed })
	return answer(http.StatusOK, i.view())
}

func (c *call) deleteImage(i *image) *reply {
	if i.Protected {
		return plainError(http.StatusForbidden, "Image %s is protected and cannot be deleted.", i.ID)
	}
	c.images.remove(i)
	return done(http.StatusNoContent)
}

func (c *call) uploadImage(i *image) *reply {
	if i.Status != "queued" {
		return plainError(http.StatusConflict, "Image status transition from %s to saving is not allowed", i.Status)
	}
	i.store(c.body)
	return done(http.StatusNoContent)
}

func switchImage(from, to string) func(*call, *image) *reply {
	return func(_ *call, i *image) *reply {
		if !slices.Contains([]string{from, to}, i.Status) {
			return plainError(http.StatusForbidden, "Not allowed to change an image in status '%s'", i.Status)
		}
		i.Status = to
		return done(http.StatusNoContent)
	}
}

// importImage downloads from 127.0.0.1 only. After a failure the image is queued again.
func (c *call) importImage(i *image) *reply {
	var method struct{ Name, URI string }
	if refusal := decode(c, "method", &method); refusal != nil {
		return refusal
	}
	if i.Status != "queued" {
		return plainError(http.StatusConflict, "Image needs to be in 'queued' state to use 'web-download' method")
	}
	if source, err := url.Parse(method.URI); err != nil || source.Hostname() != "127.0.0.1" {
		return c.invalid("URI for web-download does not pass filtering: %s", method.URI)
	}
	i.Status = "importing"
	// The source may be slow, or may be this very cloud.
	c.leave()
	exists := downloadable(c.req.Context(), method.URI)
	c.enter()
	c.after(i.owner.settings.ImportTime, func() {
		if i.Status = "queued"; exists {
			i.store([]byte(method.URI))
			delete(i.properties, "os_glance_failed_import")
		} else {
			i.properties["os_glance_failed_import"] = encode("files")
		}
	})
	return done(http.StatusAccepted)
}

func downloadable(ctx context.Context, uri string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, uri, nil)
	if err != nil {
		return false
	}
	// A bare transport follows no redirect and uses no proxy.
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return false
	}
	defer func() { _ = resp.Body.Close() }()
	return resp.StatusCode == http.StatusOK
}
