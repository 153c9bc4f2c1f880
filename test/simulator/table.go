package simulator

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// resource is what all stored things have in common.
type resource struct {
	ID   string `json:"id"`
	Name string `json:"name"`

	// serial gives the order of creation.
	serial int
	owner  *Project
	// projectID is the owner's ID, or the user's for what belongs to a user.
	projectID string
	// public makes it visible to every project.
	public bool
}

func (r *resource) base() *resource { return r }

type row interface {
	comparable
	base() *resource
}

// table indexes resources by ID, project and lower-case name. The zero value is
// ready to use.
type table[T row] struct {
	byID              map[string]T
	byProject, byName map[string]map[string]T
	public            map[string]T
}

func (t *table[T]) add(item T) T {
	if t.byID == nil {
		t.byID, t.public = map[string]T{}, map[string]T{}
		t.byProject, t.byName = map[string]map[string]T{}, map[string]map[string]T{}
	}
	r := item.base()
	t.byID[r.ID] = item
	addToIndex(t.byProject, r.projectID, item)
	addToIndex(t.byName, strings.ToLower(r.Name), item)
	if r.public {
		t.public[r.ID] = item
	}
	return item
}

func addToIndex[T row](index map[string]map[string]T, key string, item T) {
	if index[key] == nil {
		index[key] = map[string]T{}
	}
	index[key][item.base().ID] = item
}

func (t *table[T]) remove(item T) {
	r := item.base()
	delete(t.byID, r.ID)
	delete(t.public, r.ID)
	delete(t.byProject[r.projectID], r.ID)
	delete(t.byName[strings.ToLower(r.Name)], r.ID)
}

// change keeps the indexes right while edit renames or shares an item.
func (t *table[T]) change(item T, edit func()) {
	t.remove(item)
	edit()
	t.add(item)
}

func (t *table[T]) has(item T) bool { return t.byID[item.base().ID] == item }

// find returns the item if the caller may see it.
func (t *table[T]) find(c *call, id string) (T, bool) {
	item, ok := t.byID[id]
	if !ok || !c.sees(item.base()) {
		var none T
		return none, false
	}
	return item, true
}

// of returns a project's items, oldest first.
func (t *table[T]) of(projectID string) []T {
	return slices.SortedFunc(maps.Values(t.byProject[projectID]), oldestFirst)
}

func (t *table[T]) count(projectID string) int { return len(t.byProject[projectID]) }

// named returns the items with exactly this name, oldest first.
func (t *table[T]) named(name string) []T {
	return pick(t.byName[strings.ToLower(name)], func(item T) bool { return item.base().Name == name })
}

// where returns the matching items of all projects, oldest first.
func (t *table[T]) where(keep func(T) bool) []T { return pick(t.byID, keep) }

func pick[T row](items map[string]T, keep func(T) bool) []T {
	kept := []T{}
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	slices.SortFunc(kept, oldestFirst)
	return kept
}

func oldestFirst[T row](a, b T) int { return cmp.Compare(a.base().serial, b.base().serial) }
func newestFirst[T row](a, b T) int { return oldestFirst(b, a) }

// convert never returns nil, so that an empty result is [] in JSON.
func convert[From, To any](items []From, each func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = each(item)
	}
	return out
}

func orEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func without[T comparable](items []T, unwanted T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return item == unwanted })
}

func idOf[T row](item T) string { return item.base().ID }

// reference is how APIs point at another resource.
type reference struct {
	ID string `json:"id"`
}

func referTo[T row](item T) reference { return reference{item.base().ID} }
