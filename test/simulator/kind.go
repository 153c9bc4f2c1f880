package simulator

import "net/http"

// kind describes a collection whose items are stored as they are shown.
type kind[T row] struct {
	// path is the collection's, and singular and plural are its keys in JSON.
	path, singular, plural string
	table                  func(*region) *table[T]
	notFound               func(id string) *reply
}

// with finds the item that the path names.
func (k kind[T]) with(handle func(*call, T) *reply) handler {
	return func(c *call) *reply {
		item, ok := k.table(c.region).find(c, c.id())
		if !ok {
			return k.notFound(c.id())
		}
		if c.service == neutron && c.req.Method != http.MethodGet && !c.owns(item.base()) {
			return neutronForbids("rule:update_" + k.singular)
		}
		return handle(c, item)
	}
}

func (k kind[T]) show(status int, item T) *reply { return wrapped(status, k.singular, item) }

func (k kind[T]) list(c *call, items []T) *reply {
	order := oldestFirst[T]
	if c.service == cinder {
		order = newestFirst[T]
	}
	return listed(c, k.plural, k.table(c.region), items, order, itself)
}

// routes serves the collection. update may be nil.
func (k kind[T]) routes(create handler, update, remove func(*call, T) *reply) routes {
	all := routes{
		"POST " + k.path:             create,
		"GET " + k.path:              func(c *call) *reply { return k.list(c, search(c, k.table(c.region))) },
		"GET " + k.path + "/{id}":    k.with(func(_ *call, item T) *reply { return k.show(http.StatusOK, item) }),
		"DELETE " + k.path + "/{id}": k.with(remove),
	}
	if update != nil {
		all["PUT "+k.path+"/{id}"] = k.with(update)
	}
	return all
}
