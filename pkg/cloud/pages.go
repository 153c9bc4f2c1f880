package cloud

import (
	"cmp"
	"context"
	"encoding/json"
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

// pages visits each page of the list under key, until visit returns false.
func pages[T any](ctx context.Context, c *Connection, r request, key string, visit func([]T) bool) error {
	r.method, r.verb, r.class = http.MethodGet, "list", cmp.Or(r.class, classSearch)
	seen := map[string]bool{}
	for !seen[r.path] {
		seen[r.path] = true
		items, query, err := page[T](ctx, c, r, key)
		if err != nil || len(items) == 0 || !visit(items) || query == "" {
			return err
		}
		// Only the query is taken: behind a proxy, the link's host is often wrong.
		path, _, _ := strings.Cut(r.path, "?")
		r.path = path + "?" + query
	}
	return malformed(r.Call)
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
