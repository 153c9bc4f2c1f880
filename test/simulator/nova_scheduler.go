package simulator

import "slices"

// host is a hypervisor, by its number in a zone. It is zero for a server that has none.
type host struct {
	zone   string
	number int
}

// chooseHost returns the fault if there is none.
func (s *server) chooseHost(zone string) (fault string) {
	if s.flavor.ExtraSpecs[impossibleTrait] != "" {
		return "No valid host was found. "
	}
	var free []host
	for number := range max(s.owner.settings.HostsPerZone, 1) {
		for _, name := range zones {
			if candidate := (host{name, number}); (zone == "" || name == zone) && s.groupAllows(candidate) {
				free = append(free, candidate)
			}
		}
	}
	switch {
	case len(free) == 0:
		return "No valid host was found. There are not enough hosts available."
	case s.group != nil && s.group.Policy == "soft-anti-affinity":
		s.host = slices.MinFunc(free, func(a, b host) int { return s.membersKnownOn(a) - s.membersKnownOn(b) })
	default:
		s.host = free[s.serial%len(free)]
	}
	return ""
}

func (s *server) groupAllows(candidate host) bool {
	if s.group == nil {
		return true
	}
	return !slices.ContainsFunc(s.region.liveMembers(s.group), func(member *server) bool {
		theirs := member.host
		return (s.group.Policy == "anti-affinity" && theirs == candidate) || (s.group.Policy == "affinity" && theirs != host{} && theirs != candidate)
	})
}

// membersKnownOn leaves out those that are being built. By default, a host tells the scheduler of a server once that runs.
func (s *server) membersKnownOn(candidate host) (count int) {
	for _, member := range s.region.liveMembers(s.group) {
		if member.host == candidate && !member.launched.IsZero() {
			count++
		}
	}
	return count
}
