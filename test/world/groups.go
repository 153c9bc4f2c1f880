package world

import (
	"fmt"
	"slices"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/simulator"
)

// This file judges the server groups that Candor makes.

// OwnGroups returns those that bear a stamp.
func (w *World) OwnGroups() []simulator.ServerGroup {
	return Where(w.Knobs.Snapshot().ServerGroups, func(g simulator.ServerGroup) bool { return cloud.StampIn(g.Name).Owner != "" })
}

func (w *World) groupFlaws(m Machine, vm *simulator.Server, snapshot simulator.Snapshot) []string {
	byStock := vm.Metadata[api.OwnerStampKey] == ""
	excused := m.AntiAffinity == api.SoftAntiAffinity && vm.GroupID == "" && w.hasWarned(m.Name, api.OutsideServerGroupEvent)
	if m.AntiAffinity == "" || byStock || excused {
		return nil
	}
	name, policy := "workers", cloud.AntiAffinity
	if m.ControlPlane {
		name = ClusterName + "-control-plane"
	}
	if m.AntiAffinity == api.SoftAntiAffinity {
		policy = cloud.SoftAntiAffinity
	}
	isIts := func(g simulator.ServerGroup) bool {
		return slices.Contains(g.Members, vm.ID) && cloud.Unstamped(g.Name) == name && g.Policy == policy
	}
	if !slices.ContainsFunc(snapshot.ServerGroups, isIts) {
		return []string{fmt.Sprintf("is in no group %s with the policy %s", name, policy)}
	}
	return nil
}

func (w *World) hasWarned(machine, reason string) bool {
	for _, v := range w.Recorder.History().Events {
		if v.Object.Reason == reason && v.Object.InvolvedObject.Name == machine {
			return true
		}
	}
	return false
}

func (w *World) duplicateGroups() (found []string) {
	seen := map[[2]string]bool{}
	for _, group := range w.OwnGroups() {
		key := [2]string{cloud.Unstamped(group.Name), group.Policy}
		if seen[key] && (len(group.Members) > 0 || !w.abandonedGroups()) {
			found = append(found, fmt.Sprint("there are two server groups ", key))
		}
		seen[key] = true
	}
	return found
}

func (w *World) abandonedGroups() bool {
	return w.anyMachine(func(m *Machine) bool { return m.Abandoned && m.AntiAffinity != "" })
}

func (w *World) checkNoGroupIsLeft() {
	for _, group := range w.OwnGroups() {
		refused := len(w.Warnings(api.LeftBehindEvent, cloud.StampIn(group.Name).Owner)) > 0
		isUsed := slices.ContainsFunc(w.Knobs.Snapshot().Servers, func(s simulator.Server) bool { return s.GroupID == group.ID })
		if named := refused || isUsed && len(w.Warnings(api.LeftBehindEvent, group.ID)) > 0; !named && !w.abandonedGroups() {
			w.Problemf("server group %s is left", group.Name)
		}
	}
}
