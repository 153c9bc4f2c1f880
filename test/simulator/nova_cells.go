package simulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

// partialMicroversion is the first that shows what Nova knows of a server without its cell.
const partialMicroversion = 69

// SetCellDown puts these servers, and no others of the project, in a cell that does not answer. Without IDs every cell is up again.
//
// Lists then lack the servers, and a request about one answers 500 after Settings.CellTimeout. From microversion 2.69 a GET of one, and a
// list with no filter, order or paging, show it as UNKNOWN and without a name. Their ports and volumes stay as they are.
func (p *Project) SetCellDown(serverIDs ...string) {
	p.cloud.enter()
	defer p.cloud.leave()
	for _, r := range p.cloud.regions {
		for id, s := range r.servers.byProject[p.ID] {
			s.cellDown = slices.Contains(serverIDs, id)
		}
	}
}

// partialServer is what the API's own database holds.
type partialServer struct {
	ID        string `json:"id"`
	Status    string `json:"status"`
	Links     []link `json:"links"`
	ProjectID string `json:"tenant_id,omitempty"`
	Created   string `json:"created,omitempty"`
}

func (c *call) viewPartially(s *server) partialServer {
	v := partialServer{ID: s.ID, Status: "UNKNOWN", Links: c.selfLinks("/v2.1/servers/" + s.ID)}
	if c.req.URL.Path != "/v2.1/servers" {
		v.ProjectID, v.Created = s.projectID, s.owner.clock(s.created).Format(time.RFC3339)
	}
	return v
}

// answerWithoutCell answers a request about one server.
func (c *call) answerWithoutCell(s *server) *reply {
	c.delay = s.owner.settings.CellTimeout
	switch {
	case c.microversion < partialMicroversion || c.req.Pattern != "GET /v2.1/servers/{id}":
		return novaError(http.StatusInternalServerError, "Unexpected API Error. Please report this at http://bugs.launchpad.net/nova/ "+
			"and attach the Nova API log if possible.\n<class 'nova.exception.NovaException'>")
	case !s.deleted.IsZero():
		return serverNotFound(s.ID)
	}
	full := c.viewServer(s)
	return wrapped(http.StatusOK, "server", struct {
		partialServer
		UserID     string    `json:"user_id"`
		Image      imageRef  `json:"image"`
		Flavor     flavorRef `json:"flavor"`
		Zone       string    `json:"OS-EXT-AZ:availability_zone"`
		PowerState int       `json:"OS-EXT-STS:power_state"`
	}{partialServer: c.viewPartially(s), UserID: s.userID, Image: full.Image, Flavor: full.Flavor, Zone: cmp.Or(s.zone, "UNKNOWN")})
}

// listWithCells answers a list, in which the servers of a cell that is down come first if they come at all.
func listWithCells[View any](c *call, found []*server, view func(*server) View) *reply {
	unfiltered := len(c.query) == 0 || (len(c.query) == 1 && c.query.Has("all_tenants"))
	if c.microversion < partialMicroversion || !unfiltered {
		found = slices.DeleteFunc(found, func(s *server) bool { return s.cellDown })
	}
	order := c.serverOrder()
	downFirst := func(a, b *server) int {
		switch {
		case a.cellDown == b.cellDown:
			return order(a, b)
		case a.cellDown:
			return -1
		}
		return 1
	}
	return listed(c, "servers", &c.servers, found, downFirst, func(s *server) json.RawMessage {
		if s.cellDown {
			return encode(c.viewPartially(s))
		}
		return encode(view(s))
	})
}
