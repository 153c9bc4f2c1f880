package simulator

import (
	"cmp"
	"fmt"
	"time"
)

func (s *server) startBuilding(asked *serverRequest) {
	r, settings := s.region, &s.owner.settings
	for _, device := range asked.BlockDevices {
		if device.Source == "volume" {
			s.volumeIDs = append(s.volumeIDs, device.ID)
			r.reserve(r.volumes.byID[device.ID], s.ID).deleteWithServer = device.DeleteWithServer
		}
	}
	s.enter(serverState{"BUILD", "building", "scheduling", 0})
	onHost := max(settings.BuildTime-settings.ScheduleTime-settings.QueueTime, 0)
	spawn := func() {
		fault := s.claimPorts()
		if fault == "" {
			fault = s.makeVolumes(asked.BlockDevices)
		}
		s.enter(serverStates["BUILD"])
		finish := s.stillCurrent(func() { s.finishBuild(fault) })
		r.cloud.after(onHost, func() { s.owner.unless(&settings.StuckBuilds, finish) })
	}
	r.cloud.after(settings.ScheduleTime, s.stillCurrent(func() {
		s.scheduled = true
		if fault := cmp.Or(s.chooseHost(asked.Zone), r.whyNoRoomForServer(s.projectID, s.flavor, 0)); fault != "" {
			s.failBuild(fault)
			return
		}
		if settings.QueueTime == 0 {
			spawn()
			return
		}
		s.updated = time.Time{}
		r.cloud.after(settings.QueueTime, s.stillCurrent(spawn))
	}))
}

func (s *server) aborted(reason string) string {
	return fmt.Sprintf("Build of instance %s aborted: %s", s.ID, reason)
}

// claimPorts binds the server's ports. Another server may have taken one since
// the API checked it.
func (s *server) claimPorts() (fault string) {
	for _, n := range s.nics {
		p := s.region.ports.byID[n.Port]
		if network := s.region.networks.byID[n.Network]; n.Port == "" && network != nil {
			if p = s.region.portForNova(s.owner, network); p == nil {
				return s.aborted(fmt.Sprintf("Failed to allocate the network(s) with error No fixed IP addresses available for network: %s, not rescheduling.", network.ID))
			}
		}
		if p == nil || p.DeviceID != "" {
			return s.aborted("Failed to allocate the network(s), not rescheduling.")
		}
		if p.VNICType != "normal" {
			return fmt.Sprintf("Exceeded maximum number of retries. Exhausted all hosts available for retrying build failures for instance %s.", s.ID)
		}
		s.bind(p)
	}
	return ""
}

// portForNova returns nil if the network has no free address.
func (r *region) portForNova(owner *Project, n *network) *port {
	p := r.newPort(owner, n)
	p.SecurityGroups, p.madeByNova = []string{r.defaultSecurityGroup(owner).ID}, true
	if r.addPort(p, nil) != nil {
		return nil
	}
	return p
}

func (s *server) bind(p *port) {
	p.DeviceID, p.DeviceOwner, p.Status, p.server = s.ID, "compute:"+s.zone, "ACTIVE", s
	s.ports = append(s.ports, p)
}

func (p *port) unbind() { p.DeviceID, p.DeviceOwner, p.Status = "", "", "DOWN" }

func (s *server) release(p *port) {
	p.unbind()
	p.server = nil
	s.ports = without(s.ports, p)
	if p.madeByNova {
		s.region.removePort(p)
	}
}

func (s *server) releasePorts() {
	for _, p := range s.ports {
		s.release(p)
	}
}

// makeVolumes creates the volumes that the request left to Nova.
func (s *server) makeVolumes(devices []blockDevice) (fault string) {
	for _, device := range devices {
		if device.Source == "volume" || device.Destination != "volume" {
			continue
		}
		if reason := s.region.whyNoRoomForVolume(s.owner, device.size()); reason != "" {
			return s.aborted(reason)
		}
		v := s.region.addVolume(s.owner, volume{Size: device.size(), Zone: s.zone})
		v.finishCreating(device.Source == "image")
		s.region.reserve(v, s.ID).deleteWithServer = device.DeleteWithServer
	}
	return ""
}

func (s *server) finishBuild(fault string) {
	if fault == "" {
		fault = s.owner.settings.BuildFault
	}
	if fault != "" {
		s.unbindRequestedPorts()
		s.failBuild(fault)
		return
	}
	for _, a := range s.attachments {
		a.complete()
	}
	s.enter(serverStates["ACTIVE"])
	s.launched = s.updated
}

// unbindRequestedPorts is a host's clean-up after a failed build. It does not ask who holds
// a port, and a server that loses one in this way may go on showing its address.
func (s *server) unbindRequestedPorts() {
	for _, n := range s.nics {
		if p := s.region.ports.byID[n.Port]; p != nil {
			p.unbind()
		}
	}
}

func (s *server) failBuild(fault string) {
	s.releasePorts()
	s.fault = fault
	s.enter(serverStates["ERROR"])
}
