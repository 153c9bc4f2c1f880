package simulator

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// call is one request on its way through the cloud, which is locked meanwhile.
type call struct {
	*Cloud
	// region is nil for Keystone.
	*region

	req   *http.Request
	body  []byte
	query url.Values
	// origin is the scheme and host, root the service's URL, and path the rest.
	origin, root, path string
	service, requestID string

	token   *token
	project *Project
	// microversion is the minor part of Nova's or Cinder's.
	microversion int

	header http.Header
	reply  *reply
	// delay holds the reply back, with the cloud unlocked.
	delay time.Duration
}

type reply struct {
	status      int
	body        []byte
	contentType string
}

func (c *call) settings() *Settings {
	if c.project == nil {
		return &c.defaults
	}
	return &c.project.settings
}

func (c *call) id() string { return c.req.PathValue("id") }

func (c *call) isAdmin() bool { return slices.Contains(c.token.roles, "admin") }

func (c *call) owns(r *resource) bool { return r.owner == c.project || c.isAdmin() }

func (c *call) sees(r *resource) bool { return r.public || c.owns(r) }

func (c *call) flag(name string) bool {
	return c.query.Has(name) && slices.Contains([]string{"", "1", "true", "yes"}, strings.ToLower(c.query.Get(name)))
}

// ownerFor lets an admin create on behalf of another project.
func (c *call) ownerFor(projectID string) *Project {
	if other, ok := c.projects.byID[projectID]; ok && c.isAdmin() {
		return other
	}
	return c.project
}

// decode reads the body's member key, or the whole body if key is empty.
func decode[T any](c *call, key string, into *T) *reply {
	raw := c.body
	if key != "" {
		var envelope map[string]json.RawMessage
		if err := json.Unmarshal(raw, &envelope); err != nil {
			return c.invalid("Malformed request body: %v", err)
		}
		if raw = envelope[key]; raw == nil {
			return c.invalid("Unable to find '%s' in request body", key)
		}
	}
	if err := json.Unmarshal(raw, into); err != nil {
		return c.invalid("Malformed request body: %v", err)
	}
	return nil
}

func encode[T any](value T) json.RawMessage {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err) // Only this package's own types get here.
	}
	return body
}

func answer[T any](status int, body T) *reply { return &reply{status: status, body: encode(body)} }

// wrapped answers {key: value}.
func wrapped[T any](status int, key string, value T) *reply {
	return answer(status, map[string]T{key: value})
}

func done(status int) *reply { return &reply{status: status} }

// nullable is a string that is null in JSON when empty.
type nullable string

// MarshalJSON implements json.Marshaler.
func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

// assign applies an optional field of an update.
func assign[T any](field, update *T) {
	if update != nil {
		*field = *update
	}
}

type link struct {
	Rel  string `json:"rel"`
	Href string `json:"href"`
}

func (c *call) selfLinks(path string) []link { return []link{{"self", c.root + path}} }
