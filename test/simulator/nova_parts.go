package simulator

import (
	"maps"
	"net/http"
	"slices"
)

// serverPartRoutes serves a server's interfaces, volumes, tags and metadata.
func serverPartRoutes() routes {
	const path = " /v2.1/servers/{id}"
	return routes{
		"GET" + path + "/os-interface": withServer(func(_ *call, s *server) *reply {
			bound := slices.DeleteFunc(slices.Clone(s.ports), func(p *port) bool { return p.DeviceID != s.ID })
			return wrapped(http.StatusOK, "interfaceAttachments", convert(bound, viewInterface))
		}),
		"POST" + path + "/os-interface":          withServer((*call).attachInterface),
		"DELETE" + path + "/os-interface/{part}": withServer((*call).detachInterface),
		"GET" + path + "/os-volume_attachments": withServer(func(_ *call, s *server) *reply {
			return wrapped(http.StatusOK, "volumeAttachments", convert(s.attachments, viewVolumeAttachment))
		}),
		"POST" + path + "/os-volume_attachments":          withServer((*call).attachVolume),
		"PUT" + path + "/os-volume_attachments/{part}":    withAttachment((*call).updateAttachment),
		"DELETE" + path + "/os-volume_attachments/{part}": withAttachment((*call).detachVolume),

		"GET" + path + "/tags": withServer(func(_ *call, s *server) *reply { return wrapped(http.StatusOK, "tags", orEmpty(s.tags)) }),
		"PUT" + path + "/tags": withServer(func(c *call, s *server) *reply {
			if refusal := decode(c, "tags", &s.tags); refusal != nil {
				return refusal
			}
			return wrapped(http.StatusOK, "tags", orEmpty(s.tags))
		}),
		"PUT" + path + "/tags/{part}": withServer(func(c *call, s *server) *reply {
			s.tags = append(without(s.tags, c.req.PathValue("part")), c.req.PathValue("part"))
			return done(http.StatusCreated)
		}),
		"POST" + path + "/metadata": withServer((*call).changeMetadata),
		"PUT" + path + "/metadata":  withServer((*call).changeMetadata),
		"DELETE" + path + "/metadata/{part}": withServer(func(c *call, s *server) *reply {
			delete(s.metadata, c.req.PathValue("part"))
			s.touch()
			return done(http.StatusNoContent)
		}),
	}
}

func (c *call) changeMetadata(s *server) *reply {
	var asked map[string]string
	if refusal := decode(c, "metadata", &asked); refusal != nil {
		return refusal
	}
	if s.metadata == nil || c.req.Method == http.MethodPut {
		s.metadata = map[string]string{}
	}
	maps.Copy(s.metadata, asked)
	s.touch()
	return wrapped(http.StatusOK, "metadata", s.metadata)
}

type serverInterface struct {
	PortID    string    `json:"port_id"`
	NetworkID string    `json:"net_id"`
	State     string    `json:"port_state"`
	MAC       string    `json:"mac_addr"`
	FixedIPs  []fixedIP `json:"fixed_ips"`
}

func viewInterface(p *port) serverInterface {
	return serverInterface{p.ID, p.NetworkID, p.Status, p.MAC, p.FixedIPs}
}

func (c *call) checkPluggable(s *server, verb string) *reply {
	if !slices.Contains([]string{"active", "paused", "stopped"}, s.state.vm) {
		return novaError(http.StatusConflict, "Cannot '%s' instance %s while it is in vm_state %s", verb, s.ID, s.state.vm)
	}
	if s.state.task != "" {
		return novaError(http.StatusConflict, "Cannot '%s' instance %s while it is in task_state %s", verb, s.ID, s.state.task)
	}
	return c.checkUnlocked(s)
}

func (c *call) attachInterface(s *server) *reply {
	var asked serverInterface
	if refusal := decode(c, "interfaceAttachment", &asked); refusal != nil {
		return refusal
	}
	if refusal := c.checkPluggable(s, "attach_interface"); refusal != nil {
		return refusal
	}
	p, _ := c.ports.find(c, asked.PortID)
	if n, ok := c.networks.find(c, asked.NetworkID); ok && asked.PortID == "" {
		if p = c.portForNova(s.owner, n); p == nil {
			return badRequest("No fixed IP addresses available for network: %s", n.ID)
		}
	}
	switch {
	case p == nil:
		return itemNotFound("Port id %s could not be found.", asked.PortID)
	case p.DeviceID != "":
		return portInUse(p)
	}
	s.bind(p)
	c.record(s, "attach_interface")
	return wrapped(http.StatusOK, "interfaceAttachment", viewInterface(p))
}

func (c *call) detachInterface(s *server) *reply {
	if refusal := c.checkPluggable(s, "detach_interface"); refusal != nil {
		return refusal
	}
	p := c.ports.byID[c.req.PathValue("part")]
	if p == nil || p.server != s {
		return itemNotFound("Port %s is not attached", c.req.PathValue("part"))
	}
	s.release(p)
	c.record(s, "detach_interface")
	return done(http.StatusAccepted)
}

type volumeAttachment struct {
	ID       string `json:"id"`
	VolumeID string `json:"volumeId"`
	ServerID string `json:"serverId"`
}

func viewVolumeAttachment(a *attachment) volumeAttachment {
	return volumeAttachment{a.VolumeID, a.VolumeID, a.ServerID}
}

func (c *call) attachVolume(s *server) *reply {
	var asked volumeAttachment
	if refusal := decode(c, "volumeAttachment", &asked); refusal != nil {
		return refusal
	}
	v, ok := c.volumes.find(c, asked.VolumeID)
	if !ok {
		return volumeKind.notFound(asked.VolumeID)
	}
	if refusal := c.checkPluggable(s, "attach_volume"); refusal != nil {
		return refusal
	}
	if refusal := c.checkAttachable(v); refusal != nil {
		return refusal
	}
	a := c.reserve(v, s.ID)
	a.complete()
	return wrapped(http.StatusOK, "volumeAttachment", viewVolumeAttachment(a))
}

func withAttachment(handle func(*call, *server, *attachment) *reply) handler {
	return withServer(func(c *call, s *server) *reply {
		id := c.req.PathValue("part")
		i := slices.IndexFunc(s.attachments, func(a *attachment) bool { return a.VolumeID == id })
		if i < 0 {
			return itemNotFound("Instance %s is not attached to volume %s", s.ID, id)
		}
		return handle(c, s, s.attachments[i])
	})
}

// updateAttachment is a swap of volumes before microversion 2.85, which the simulator does not offer.
func (c *call) updateAttachment(_ *server, a *attachment) *reply {
	var asked struct {
		DeleteWithServer *bool `json:"delete_on_termination"`
	}
	if refusal := decode(c, "volumeAttachment", &asked); refusal != nil {
		return refusal
	}
	if c.microversion < 85 {
		return badRequest("Invalid input for field/attribute volumeAttachment. Additional properties are not allowed ('delete_on_termination' was unexpected)")
	}
	assign(&a.deleteWithServer, asked.DeleteWithServer)
	return done(http.StatusAccepted)
}

func (c *call) detachVolume(s *server, a *attachment) *reply {
	if refusal := c.checkPluggable(s, "detach_volume"); refusal != nil {
		return refusal
	}
	c.detach(a)
	c.record(s, "detach_volume")
	return done(http.StatusAccepted)
}
