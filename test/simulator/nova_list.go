package simulator

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// listParameters are those that Nova accepts from microversion 2.75. Before it,
// any other is ignored.
var listParameters = strings.Fields(`all_tenants availability_zone changes-before changes-since deleted flavor host image ip ip6
	key_name limit locked marker name not-tags not-tags-any project_id reservation_id sort_dir sort_key status tags tags-any
	tenant_id user_id uuid`)

func listServers[View any](c *call, view func(*server) View) *reply {
	for name := range c.query {
		if c.microversion >= 75 && !slices.Contains(listParameters, name) {
			return badRequest("Invalid input for query parameters %s. Additional properties are not allowed ('%[1]s' was unexpected)", name)
		}
	}
	var checks []func(*server) bool
	for _, build := range []func() (func(*server) bool, *reply){c.serverStatusFilter, c.serverTimeFilter, c.serverNameFilter, c.serverTagFilter} {
		check, refusal := build()
		if refusal != nil {
			return refusal
		}
		if check != nil {
			checks = append(checks, check)
		}
	}

	owner, candidates := c.project.ID, c.servers.byProject[c.project.ID]
	if c.isAdmin() && c.flag("all_tenants") {
		owner, candidates = cmp.Or(c.query.Get("project_id"), c.query.Get("tenant_id")), c.servers.byID
	}
	if name, ok := exactName(c.query.Get("name")); ok {
		candidates = c.servers.byName[strings.ToLower(name)]
	}
	var found []*server
	for _, s := range candidates {
		if (owner == "" || s.projectID == owner) && !slices.ContainsFunc(checks, func(check func(*server) bool) bool { return !check(s) }) {
			found = append(found, s)
		}
	}
	return listWithCells(c, found, view)
}

// listedServer lacks the fault of a server that never had a host, because Nova
// looks for faults in only one of its databases.
func (c *call) listedServer(s *server) serverView {
	view := c.viewServer(s)
	if s.zone == "" {
		view.Fault = nil
	}
	view.Groups = nil
	return view
}

func (c *call) serverStatusFilter() (func(*server) bool, *reply) {
	wanted := convert(c.query["status"], strings.ToUpper)
	if slices.Contains(wanted, "DELETED") && !c.isAdmin() {
		return nil, novaError(http.StatusForbidden, "Only administrators may list deleted instances")
	}
	deletedToo := c.query.Has("changes-since") || slices.Contains(wanted, "DELETED")
	return func(s *server) bool {
		return (s.live() || (deletedToo && s.scheduled)) && (len(wanted) == 0 || slices.Contains(wanted, s.state.status))
	}, nil
}

func (c *call) serverTimeFilter() (func(*server) bool, *reply) {
	if !c.query.Has("changes-since") {
		return nil, nil
	}
	text := c.query.Get("changes-since")
	since, err := time.Parse(time.RFC3339, text)
	if err != nil {
		since, err = time.Parse("2006-01-02T15:04:05", text)
	}
	if err != nil {
		return nil, badRequest("Invalid input for query parameters changes-since. Value: %s. '%[1]s' is not a 'date-time'", text)
	}
	return func(s *server) bool { return !s.owner.clock(s.updated).Truncate(time.Second).Before(since) }, nil
}

func (c *call) serverNameFilter() (func(*server) bool, *reply) {
	text := c.query.Get("name")
	if text == "" {
		return nil, nil
	}
	// Nova escapes the bar, so there is no alternation.
	pattern, err := regexp.Compile("(?i)" + strings.ReplaceAll(text, "|", `\|`))
	if err != nil {
		return nil, badRequest("Invalid input for query parameters name. Value: %s. '%[1]s' is not a 'regex'", text)
	}
	return func(s *server) bool { return pattern.MatchString(s.Name) }, nil
}

// exactName returns the only name that a pattern such as ^node-1$ can match.
func exactName(pattern string) (string, bool) {
	inner, anchored := strings.CutPrefix(pattern, "^")
	inner, ends := strings.CutSuffix(inner, "$")
	compiled, err := regexp.Compile(inner)
	if !anchored || !ends || err != nil {
		return "", false
	}
	return compiled.LiteralPrefix()
}

func (c *call) serverTagFilter() (func(*server) bool, *reply) {
	matches := tagFilter(c.query)
	if matches == nil || c.microversion < 26 {
		return nil, nil
	}
	return func(s *server) bool {
		if !s.deleted.IsZero() {
			return matches(nil)
		}
		return matches(s.tags)
	}, nil
}

func (c *call) serverOrder() func(a, b *server) int {
	order := oldestFirst[*server]
	if c.query.Get("sort_key") == "updated_at" {
		order = func(a, b *server) int {
			return cmp.Or(cmp.Compare(a.updated.Unix(), b.updated.Unix()), oldestFirst(a, b))
		}
	}
	if c.query.Get("sort_dir") == "asc" {
		return order
	}
	return func(a, b *server) int { return order(b, a) }
}
