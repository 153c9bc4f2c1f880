package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/capo-candor/candor/internal/budget"
	"github.com/capo-candor/candor/pkg/cause"
)

const (
	smallestPage, largestPage = 100, 1000
	// pageTime is how long a page should take: well within the limit of any gateway.
	pageTime = 10 * time.Second
	// pageMemory is how much of the budget a page should take. Nova shows an administrator each server's user data.
	pageMemory = 32 << 20
	maxPages   = 500
	// maxVisitedBytes bounds what a visitor can collect from pages that have left the budget. It is about 100,000 servers.
	maxVisitedBytes = 64 << 20
)

// pageSize fits the pages of a project's long lists to what its cloud takes for a record. The zero value is ready.
type pageSize struct {
	records int
	// quickest stands for the part of a page's time that no size would save.
	quickest time.Duration
}

func (p pageSize) limit() int { return max(p.records, smallestPage) }

// after returns the size that follows a page.
func (p pageSize) after(records int, memory int64, took time.Duration, err error) pageSize {
	if err != nil {
		return pageSize{quickest: p.quickest}
	}
	took = max(took, time.Millisecond)
	p.quickest = min(cmp.Or(p.quickest, took), took)
	if records >= smallestPage {
		p.records = min(int(time.Duration(records)*max(pageTime, 2*p.quickest)/took), int(int64(records)*pageMemory/max(memory, 1)), largestPage)
	}
	return p
}

func (g *gate) pageLimit(service cause.Service) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.pageSizes[service].limit()
}

func (g *gate) learnPage(service cause.Service, records int, memory int64, took time.Duration, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pageSizes[service] = g.pageSizes[service].after(records, memory, took, err)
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
	// seen has a hash of each link.
	seen map[[sha256.Size]byte]bool
}

func newCursor(query string) *cursor {
	filter, _ := url.ParseQuery(query) // It was encoded in this process.
	return &cursor{filter: filter, seen: map[[sha256.Size]byte]bool{}}
}

// follow returns the query for the page that a link names. The link gives only the position: behind
// a proxy its host is often wrong, and Octavia's drops the filter and may have the limit "None".
func (c *cursor) follow(call cause.Call, linkQuery string) (string, error) {
	query, err := url.ParseQuery(linkQuery)
	link := sha256.Sum256([]byte(linkQuery))
	if err != nil || c.seen[link] || len(linkQuery) > maxHeaderBytes {
		return "", malformed(call)
	}
	if c.seen[link] = true; len(c.seen) == maxPages {
		return "", beyond(call, budget.Limit(fmt.Sprintf("the list has more than %d pages, which is the limit", maxPages)))
	}
	query.Del("limit")
	maps.Copy(query, c.filter)
	return query.Encode(), nil
}

// pages visits each page of the list under key, until visit returns false.
func pages[T any](ctx context.Context, c *Connection, r request, key string, visit func([]T) bool) error {
	r.method, r.verb, r.class = http.MethodGet, "list", cmp.Or(r.class, classSearch)
	path, query, _ := strings.Cut(r.path, "?")
	position, visited := newCursor(query), 0
	for {
		items, link, err := page[T](ctx, c, r, key)
		if visited += sizeOf(reflect.ValueOf(items)); visited > maxVisitedBytes {
			return beyond(r.Call, budget.Limit(fmt.Sprintf("the list's items take more than %d MiB, which is the limit", maxVisitedBytes>>20)))
		}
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
	ctx, claim := c.gate.memory.Begin(ctx)
	defer claim.End()
	asked, earlierPages := time.Now(), claim.Size()
	answer, err := c.do(ctx, r)
	if err == nil && json.Unmarshal(answer[key], &items) != nil {
		err = malformed(r.Call)
	}
	for i := 0; err == nil && i < len(items); i++ {
		err = checkKept(r.Call, &items[i])
	}
	if r.class == classList {
		c.gate.learnPage(r.Service, len(items), claim.Size()-earlierPages, time.Since(asked), err)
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

// gather returns the items of all pages, which count as one answer.
func gather[T any](ctx context.Context, c *Connection, r request, key string) ([]T, error) {
	ctx, claim := c.gate.memory.Begin(ctx)
	defer claim.End()
	var items []T
	err := pages(ctx, c, r, key, func(page []T) bool {
		items = append(items, page...)
		return true
	})
	return items, err
}

// narrowFilters select a few resources. Each machine asks for such lists, and keeps them while it reconciles.
var narrowFilters = []string{"name", "device_id", "port_id", "volume_id", "floating_ip_address"}

func all[T any](ctx context.Context, c *Connection, r request, key string) ([]T, error) {
	items, err := gather[T](ctx, c, r, key)
	_, query, _ := strings.Cut(r.path, "?")
	if err == nil && slices.ContainsFunc(narrowFilters, newCursor(query).filter.Has) {
		err = checkKept(r.Call, items)
	}
	if err != nil {
		return nil, err
	}
	return items, nil
}

// lookup is all for things that many machines ask about: they share the answer for a short time.
func lookup[T any](ctx context.Context, c *Connection, r request, key string) ([]T, error) {
	question := fmt.Sprintf("%s %s %T", r.Service, r.path, []T(nil))
	items, err := c.lookups.get(ctx, c.account.options, r.Service, question, func(ctx context.Context) (any, error) {
		return gather[T](ctx, c, r, key)
	})
	if err != nil {
		return nil, err
	}
	return slices.Clone(items.([]T)), nil
}
