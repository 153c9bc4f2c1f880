package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// search returns what the caller can see of a table and the query selects. Only
// Neutron and Octavia show an admin every project unasked.
func search[T row](c *call, t *table[T]) []T {
	matches := fieldFilter[T](c.query)
	everyProject := c.isAdmin() && (c.flag("all_tenants") || c.service != cinder)
	keep := func(item T) bool {
		r := item.base()
		return (everyProject || r.public || r.owner == c.project) && matches(item)
	}
	switch names := c.query["name"]; {
	case len(names) == 1:
		return pick(t.byName[strings.ToLower(names[0])], keep)
	case everyProject:
		return t.where(keep)
	}
	shared := pick(t.public, func(item T) bool { return item.base().owner != c.project && keep(item) })
	return append(shared, pick(t.byProject[c.project.ID], keep)...)
}

// fieldFilter compares query parameters with the JSON fields of the same name.
// Tags follow Neutron's rules, and other parameters are ignored.
func fieldFilter[T row](query url.Values) func(T) bool {
	var checks []func(reflect.Value) bool
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]().Elem()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		wanted, kind := query[name], field.Type.Kind()
		switch {
		case name == "tags":
			if matches := tagFilter(query); matches != nil {
				checks = append(checks, func(v reflect.Value) bool { return matches(v.FieldByIndex(field.Index).Interface().([]string)) })
			}
		case name == "" || wanted == nil:
		case kind == reflect.String:
			checks = append(checks, func(v reflect.Value) bool { return slices.Contains(wanted, v.FieldByIndex(field.Index).String()) })
		case kind == reflect.Bool || kind == reflect.Int:
			checks = append(checks, func(v reflect.Value) bool {
				return strings.EqualFold(fmt.Sprint(v.FieldByIndex(field.Index)), wanted[0])
			})
		}
	}
	return func(item T) bool {
		value := reflect.ValueOf(item).Elem()
		return !slices.ContainsFunc(checks, func(check func(reflect.Value) bool) bool { return !check(value) })
	}
}

// tagFilter returns nil if the query says nothing of tags.
func tagFilter(query url.Values) func(tags []string) bool {
	split := func(name string) []string {
		return strings.FieldsFunc(strings.Join(query[name], ","), func(r rune) bool { return r == ',' })
	}
	all, some, notAll, none := split("tags"), split("tags-any"), split("not-tags"), split("not-tags-any")
	if len(all)+len(some)+len(notAll)+len(none) == 0 {
		return nil
	}
	return func(tags []string) bool {
		return countIn(tags, all) == len(all) && (len(some) == 0 || countIn(tags, some) > 0) &&
			(len(notAll) == 0 || countIn(tags, notAll) < len(notAll)) && countIn(tags, none) == 0
	}
}

func countIn(have, wanted []string) int {
	n := 0
	for _, tag := range wanted {
		if slices.Contains(have, tag) {
			n++
		}
	}
	return n
}

// paginate sorts items and cuts out the page that limit and marker ask for. A
// full page has a next query even if nothing follows.
func paginate[T row](c *call, t *table[T], items []T, order func(a, b T) int) (page []T, next url.Values, refusal *reply) {
	limit := cmp.Or(c.settings().PageSize, 1000)
	if c.service == neutron {
		limit = cmp.Or(c.settings().PageSize, math.MaxInt)
	}
	if c.query.Has("limit") {
		asked, err := strconv.Atoi(c.query.Get("limit"))
		if err != nil || asked < 0 {
			return nil, nil, c.invalid("Invalid input received: limit must be an integer")
		}
		limit = min(limit, cmp.Or(asked, limit))
	}
	if id := c.query.Get("marker"); id != "" {
		marker, ok := t.find(c, id)
		if !ok {
			return nil, nil, c.invalid("marker [%s] not found", id)
		}
		items = slices.DeleteFunc(items, func(item T) bool { return order(item, marker) <= 0 })
	}
	slices.SortFunc(items, order)
	if len(items) < limit {
		return orEmpty(items), nil, nil
	}
	next = maps.Clone(c.query)
	if c.service == octavia {
		// Octavia forgets every filter, that of the project too.
		next = url.Values{"limit": {strconv.Itoa(limit)}}
	}
	next.Set("marker", idOf(items[limit-1]))
	return items[:limit], next, nil
}

// listed answers with one page of items, as {key: [...], key_links: [...]}.
func listed[T row, View any](c *call, key string, t *table[T], items []T, order func(a, b T) int, view func(T) View) *reply {
	page, next, refusal := paginate(c, t, items, order)
	if refusal != nil {
		return refusal
	}
	body := map[string]json.RawMessage{key: encode(convert(page, view))}
	if next != nil {
		body[key+"_links"] = encode([]link{{"next", c.root + c.path + "?" + next.Encode()}})
	}
	return answer(http.StatusOK, body)
}

func itself[T any](item T) T { return item }
