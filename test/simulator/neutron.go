package simulator

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

const tagExtension = "standard-attr-tag"

var extensions = []string{
	"allowed-address-pairs", "binding", "external-net", "net-mtu", "port-security", "quota_details", "quotas", "router",
	"security-group", "standard-attr-description", tagExtension, "trunk", "trunk-details", "uplink-status-propagation",
}

type neutronResource struct {
	resource
	ProjectID   string   `json:"project_id"`
	TenantID    string   `json:"tenant_id"`
	Description string   `json:"description"`
	Tags        []string `json:"tags,omitzero"`
	CreatedAt   string   `json:"created_at"`
	UpdatedAt   string   `json:"updated_at"`
	Revision    int      `json:"revision_number"`
}

func (n *neutronResource) standard() *neutronResource { return n }

type neutronRow interface {
	row
	standard() *neutronResource
}

// initialize keeps the name and description that a request has put in n. Tags
// in a create are dropped without an error.
func (n *neutronResource) initialize(owner *Project) {
	n.resource, n.ProjectID, n.TenantID = owner.cloud.newResource(owner, n.Name), owner.ID, owner.ID
	n.Tags, n.CreatedAt, n.Revision = []string{}, owner.stamp(time.RFC3339), 0
	if slices.Contains(owner.settings.MissingExtensions, tagExtension) {
		n.Tags = nil
	}
	n.touch()
}

func (n *neutronResource) touch() {
	n.UpdatedAt = n.owner.stamp(time.RFC3339)
	n.Revision++
}

// setTags makes a revision only if the set of tags changes.
func (n *neutronResource) setTags(tags []string) {
	if len(tags) != len(n.Tags) || countIn(n.Tags, tags) != len(tags) {
		n.touch()
	}
	n.Tags = tags
}

func tooLongForNeutron(field, value string) *reply {
	if len(value) <= 255 {
		return nil
	}
	return neutronError(http.StatusBadRequest, "HTTPBadRequest", "Invalid input for %s. Reason: '%s' exceeds maximum length of 255.", field, value)
}

// decodeCreation reads a request into item, over its defaults, and checks the quota.
func decodeCreation[T neutronRow](c *call, k kind[T], item T) *reply {
	n := item.standard()
	if refusal := cmp.Or(decode(c, k.singular, &item), tooLongForNeutron("name", n.Name), tooLongForNeutron("description", n.Description)); refusal != nil {
		return refusal
	}
	n.initialize(c.ownerFor(cmp.Or(n.ProjectID, n.TenantID)))
	return c.checkNetworkQuota(n.owner, k.singular)
}

// relabel applies the name and description of an update.
func relabel[T neutronRow](c *call, k kind[T], item T) *reply {
	var asked struct{ Name, Description *string }
	if refusal := decode(c, k.singular, &asked); refusal != nil {
		return refusal
	}
	n := item.standard()
	k.table(c.region).change(item, func() { assign(&n.Name, asked.Name) })
	assign(&n.Description, asked.Description)
	n.touch()
	return k.show(http.StatusOK, item)
}

func neutronNotFound(errorType, format string) func(id string) *reply {
	return func(id string) *reply { return neutronError(http.StatusNotFound, errorType, format, id) }
}

// neutronRoutes adds tags to a collection. A nil update only relabels.
func neutronRoutes[T neutronRow](k kind[T], create handler, update, remove func(*call, T) *reply) routes {
	if update == nil {
		update = func(c *call, item T) *reply { return relabel(c, k, item) }
	}
	all := k.routes(create, update, remove)
	tags := func(handle func(*call, *neutronResource) *reply) handler {
		return needsExtension(tagExtension, k.with(func(c *call, item T) *reply { return handle(c, item.standard()) }))
	}
	path := " " + k.path + "/{id}/tags"
	all["GET"+path] = tags(func(_ *call, n *neutronResource) *reply { return wrapped(http.StatusOK, "tags", n.Tags) })
	all["PUT"+path] = tags(func(c *call, n *neutronResource) *reply {
		var asked []string
		if refusal := decode(c, "tags", &asked); refusal != nil {
			return refusal
		}
		n.setTags(orEmpty(asked))
		return wrapped(http.StatusOK, "tags", n.Tags)
	})
	all["PUT"+path+"/{tag}"] = tags(func(c *call, n *neutronResource) *reply {
		n.setTags(append(without(n.Tags, c.req.PathValue("tag")), c.req.PathValue("tag")))
		return done(http.StatusCreated)
	})
	all["DELETE"+path+"/{tag}"] = tags(func(c *call, n *neutronResource) *reply {
		n.setTags(without(n.Tags, c.req.PathValue("tag")))
		return done(http.StatusNoContent)
	})
	return all
}

func (c *call) hasExtension(alias string) bool {
	return slices.Contains(extensions, alias) && !slices.Contains(c.settings().MissingExtensions, alias)
}

func needsExtension(alias string, handle handler) handler {
	return func(c *call) *reply {
		if !c.hasExtension(alias) {
			return c.noSuchRoute()
		}
		return handle(c)
	}
}

func ofExtension(alias string, all routes) routes {
	for pattern, handle := range all {
		all[pattern] = needsExtension(alias, handle)
	}
	return all
}

func extensionRoutes() routes {
	type extension struct {
		Alias string `json:"alias"`
		Name  string `json:"name"`
	}
	view := func(alias string) extension { return extension{alias, alias} }
	return routes{
		"GET /v2.0/extensions": func(c *call) *reply {
			present := slices.DeleteFunc(slices.Clone(extensions), func(alias string) bool { return !c.hasExtension(alias) })
			return wrapped(http.StatusOK, "extensions", convert(present, view))
		},
		"GET /v2.0/extensions/{id}": func(c *call) *reply {
			if !c.hasExtension(c.id()) {
				return neutronError(http.StatusNotFound, "ExtensionNotFound", "Extension with alias %s does not exist", c.id())
			}
			return wrapped(http.StatusOK, "extension", view(c.id()))
		},
	}
}
