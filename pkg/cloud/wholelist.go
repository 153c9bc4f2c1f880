package cloud

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/capo-candor/candor/pkg/cause"
)

// readWhole sends a GET of upstream's. It answers a list with all of its pages in one, and leaves
// no link, since upstream's pager would follow any to any host, without its filter and without end.
func (c *Connection) readWhole(service cause.Service, req *http.Request) (*http.Response, error) {
	ctx, claim := c.gate.memory.Begin(req.Context())
	resp, err := c.joinPages(service, req.WithContext(ctx))
	if err != nil {
		claim.End()
		return nil, err
	}
	claim.HandOver()
	return resp, nil
}

func (c *Connection) joinPages(service cause.Service, req *http.Request) (*http.Response, error) {
	call := cause.Call{Service: service, Read: true}
	position := newCursor(req.URL.RawQuery)
	key, whole := "", []json.RawMessage{}
	for {
		resp, err := c.send(service, classRead, req)
		if err != nil || resp.StatusCode > http.StatusMultipleChoices {
			return resp, err
		}
		answer := peek(resp)
		if key == "" {
			key = answer.linkedKey()
		}
		if key == "" {
			return withoutLinks(resp, answer), nil
		}
		var items []json.RawMessage
		if json.Unmarshal(answer[key], &items) != nil {
			return nil, malformed(call)
		}
		whole = append(whole, items...)
		link := answer.nextQuery(key)
		if link == "" || len(items) == 0 {
			return withBody(resp, map[string][]json.RawMessage{key: whole}), nil
		}
		req = req.Clone(req.Context())
		if req.URL.RawQuery, err = position.follow(call, link); err != nil {
			return nil, err
		}
	}
}

// peek leaves the body to be read again. It returns nil unless that is a JSON object.
func peek(resp *http.Response) (answer envelope) {
	body, _ := io.ReadAll(resp.Body) // It is in memory.
	resp.Body = io.NopCloser(bytes.NewReader(body))
	_ = json.Unmarshal(body, &answer)
	return answer
}

// linkedKey returns the key of a list that goes on in another page, or "".
func (e envelope) linkedKey() string {
	if e["images"] != nil && e.nextQuery("images") != "" {
		return "images"
	}
	for name := range e {
		if key, found := strings.CutSuffix(name, "_links"); found && e[key] != nil && e.nextQuery(key) != "" {
			return key
		}
	}
	return ""
}

func withoutLinks(resp *http.Response, answer envelope) *http.Response {
	members := len(answer)
	maps.DeleteFunc(answer, func(name string, _ json.RawMessage) bool {
		// Go's decoder matches a name in any case.
		name = strings.ToLower(strings.ToUpper(name))
		return name == "next" || strings.HasSuffix(name, "links")
	})
	if len(answer) == members {
		return resp
	}
	return withBody(resp, answer)
}

func withBody(resp *http.Response, value any) *http.Response {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It was decoded a moment ago.
	resp.Body, resp.ContentLength = io.NopCloser(&body), int64(body.Len())
	resp.Header.Del("Content-Length")
	return resp
}
