package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/capo-candor/candor/pkg/cause"
)

const (
	smallestPage, largestPage = 100, 1000
	// pageTime is how long a page should take: well within the limit of any gateway.
	pageTime = 10 * time.Second
)

// pageSize fits the pages of a project's long lists to what its cloud takes for a record. The zero value is ready.
type pageSize struct {
	records int
	// quickest stands for the part of a page's time that no size would save.
	quickest time.Duration
}

func (p pageSize) limit() int { return max(p.records, smallestPage) }

// after returns the size that follows a page.
func (p pageSize) after(records int, took time.Duration, err error) pageSize {
	if err != nil {
		return pageSize{quickest: p.quickest}
	}
	took = max(took, time.Millisecond)
	p.quickest = min(cmp.Or(p.quickest, took), took)
	if records >= smallestPage {
		p.records = min(int(time.Duration(records)*max(pageTime, 2*p.quickest)/took), largestPage)
	}
	return p
}

func (g *gate) pageLimit(service cause.Service) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.pageSizes[service].limit()
}

func (g *gate) learnPage(service cause.Service, records int, took time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pageSizes[service] = g.pageSizes[service].after(records, took, err)
}

// everything marks a list that may hold all of a project's servers or volumes.
func (r request) everything() request {
	r.class = classList
	return r
}

// cursor leads from page to page of one list.
type cursor struct {
	// filter is the query of the first page.
	filter url.Values
	seen   map[string]bool
}

func newCursor(query string) *cursor {
	filter, _ := url.ParseQuery(query) // It was encoded in this process.
	return &cursor{filter: filter, seen: map[string]bool{}}
}

// follow returns the query for the page that a link names. The link gives only the position: behind
// a proxy its host is often wrong, and Octavia's drops the filter and may have the limit "None".
func (c *cursor) follow(call cause.Call, linkQuery string) (string, error) {
	query, err := url.ParseQuery(linkQuery)
	if err != nil || c.seen[linkQuery] {
		return "", malformed(call)
	}
	c.seen[linkQuery] = true
	query.Del("limit")
	maps.Copy(query, c.filter)
	return query.Encode(), nil
}

// pages visits each page of the list under key, until visit returns false.
func pages[T any](ctx context.Context, c *Connection, r request, key string, visit func([]T) bool) error {
	r.method, r.verb, r.class = http.MethodGet, "list", cmp.Or(r.class, classSearch)
	path, query, _ := strings.Cut(r.path, "?")
	position := newCursor(query)
	for {
		items, link, err := page[T](ctx, c, r, key)
		if err != nil || len(items) == 0 || !visit(items) || link == "" {
			return err
		}
		if query, err = position.follow(r.Call, link); err != nil {
			return err
		}
		r.path = path + "?" + query
	}
}

// page also returns the query of the next page, if there is one.
func page[T any](ctx context.Context, c *Connection, r request, key string) (items []T, next string, err error) {
	if r.class == classList {
		path, encoded, _ := strings.Cut(r.path, "?")
		query, err := url.ParseQuery(encoded)
		if err != nil {
			return nil, "", malformed(r.Call)
		}
		query.Set("limit", strconv.Itoa(c.gate.pageLimit(r.Service)))
		r.path = path + "?" + query.Encode()
	}
	asked := time.Now()
	answer, err := c.do(ctx, r)
	if err == nil && json.Unmarshal(answer[key], &items) != nil {
		err = malformed(r.Call)
	}
	if r.class == classList {
		c.gate.learnPage(r.Service, len(items), time.Since(asked), err)
	}
	return items, answer.nextQuery(key), err
}

func (e envelope) nextQuery(key string) string {
	var next string
	var links []gophercloud.Link
	// Glance has the first form and the others the second. On the last page both are absent.
	_ = json.Unmarshal(e["next"], &next)
	_ = json.Unmarshal(e[key+"_links"], &links)
	for _, link := range links {
		if link.Rel == "next" {
			next = link.Href
		}
	}
	_, query, _ := strings.Cut(next, "?")
	return query
}

func all[T any](ctx context.Context, c *Connection, r request, key string) ([]T, error) {
	var items []T
	err := pages(ctx, c, r, key, func(page []T) bool {
		items = append(items, page...)
		return true
	})
	return items, err
}

// lookup is all for things that many machines ask about: they share the answer for a short time.
func lookup[T any](ctx context.Context, c *Connection, r request, key string) ([]T, error) {
	raw, err := c.lookups.get(ctx, c.account.options, r.Service, string(r.Service)+r.path, func(ctx context.Context) ([]json.RawMessage, error) {
		return all[json.RawMessage](ctx, c, r, key)
	})
	if err != nil {
		return nil, err
	}
	items := make([]T, len(raw))
	for i := range raw {
		if json.Unmarshal(raw[i], &items[i]) != nil {
			return nil, malformed(r.Call)
		}
	}
	return items, nil
}
