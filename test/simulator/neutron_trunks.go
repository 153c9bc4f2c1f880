package simulator

import (
	"net/http"
	"slices"
)

type trunk struct {
	neutronResource
	PortID       string    `json:"port_id"`
	Status       string    `json:"status"`
	AdminStateUp bool      `json:"admin_state_up"`
	Subports     []subport `json:"sub_ports"`
}

type subport struct {
	PortID           string `json:"port_id"`
	SegmentationType string `json:"segmentation_type"`
	SegmentationID   int    `json:"segmentation_id"`
}

// trunkDetails is what the parent port shows of its trunk.
type trunkDetails struct {
	ID       string     `json:"trunk_id"`
	Subports *[]subport `json:"sub_ports"`
}

var trunkKind = kind[*trunk]{
	"/v2.0/trunks", "trunk", "trunks", func(r *region) *table[*trunk] { return &r.trunks },
	neutronNotFound("TrunkNotFound", "Trunk %s could not be found."),
}

func trunkRoutes() routes {
	all := neutronRoutes(trunkKind, (*call).createTrunk, nil, (*call).deleteTrunk)
	all["GET /v2.0/trunks/{id}/get_subports"] = trunkKind.with(func(_ *call, t *trunk) *reply { return wrapped(http.StatusOK, "sub_ports", t.Subports) })
	all["PUT /v2.0/trunks/{id}/add_subports"] = changeSubports((*call).addSubports)
	all["PUT /v2.0/trunks/{id}/remove_subports"] = changeSubports((*call).removeSubports)
	for pattern, handle := range all {
		all[pattern] = needsExtension("trunk", handle)
	}
	return all
}

func changeSubports(change func(*call, *trunk, []subport) *reply) handler {
	return trunkKind.with(func(c *call, t *trunk) *reply {
		var asked []subport
		if refusal := decode(c, "sub_ports", &asked); refusal != nil {
			return refusal
		}
		if refusal := change(c, t, asked); refusal != nil {
			return refusal
		}
		return answer(http.StatusOK, t)
	})
}

func (c *call) checkFreeForTrunk(portID string) *reply {
	p, ok := c.ports.find(c, portID)
	if !ok {
		return portKind.notFound(portID)
	}
	if p.Trunk != nil || p.subportOf != nil {
		return neutronError(http.StatusConflict, "TrunkPortInUse", "Port %s is in use by another trunk.", p.ID)
	}
	return nil
}

func (c *call) createTrunk() *reply {
	t := &trunk{Status: "DOWN", AdminStateUp: true}
	if refusal := decodeCreation(c, trunkKind, t); refusal != nil {
		return refusal
	}
	parent, ok := c.ports.find(c, t.PortID)
	if !ok {
		return portKind.notFound(t.PortID)
	}
	if parent.Trunk != nil || parent.subportOf != nil || parent.server != nil {
		return neutronError(http.StatusConflict, "ParentPortInUse", "Port %s is currently in use and is not eligible for use as a parent port.", parent.ID)
	}
	asked := t.Subports
	t.Subports = []subport{}
	if refusal := c.addSubports(t, asked); refusal != nil {
		return refusal
	}
	parent.Trunk = &trunkDetails{t.ID, &t.Subports}
	return trunkKind.show(http.StatusCreated, c.trunks.add(t))
}

func (c *call) addSubports(t *trunk, asked []subport) *reply {
	for _, sub := range asked {
		if refusal := c.checkFreeForTrunk(sub.PortID); refusal != nil {
			return refusal
		}
	}
	for _, sub := range asked {
		c.ports.byID[sub.PortID].subportOf = t
	}
	t.Subports = append(t.Subports, asked...)
	return nil
}

func (c *call) removeSubports(t *trunk, asked []subport) *reply {
	for _, sub := range asked {
		p := c.ports.byID[sub.PortID]
		if p == nil || p.subportOf != t {
			return neutronError(http.StatusNotFound, "SubPortNotFound", "SubPort on trunk %s with parent port %s could not be found.", t.ID, sub.PortID)
		}
		p.subportOf = nil
		t.Subports = slices.DeleteFunc(t.Subports, func(other subport) bool { return other.PortID == p.ID })
	}
	return nil
}

func (c *call) deleteTrunk(t *trunk) *reply {
	parent := c.ports.byID[t.PortID]
	if parent != nil && parent.server != nil {
		return neutronError(http.StatusConflict, "TrunkInUse", "Trunk %s is currently in use.", t.ID)
	}
	if refusal := c.removeSubports(t, slices.Clone(t.Subports)); refusal != nil {
		return refusal
	}
	if parent != nil {
		parent.Trunk = nil
	}
	c.trunks.remove(t)
	return done(http.StatusNoContent)
}
