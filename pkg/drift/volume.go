package drift

import (
	"regexp"
	"slices"
	"strings"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// fromItsServer ends each finding that a detachment explains.
const fromItsServer = " from its server"

var isID = regexp.MustCompile(`^[0-9a-fA-F-]{32,36}$`).MatchString

func (m Machine) checkVolumes(in *Inventory) (found []Finding) {
	attached := in.volumesByServer[m.serverID]
	renamed := m.countRenamed(attached)
	for _, wanted := range m.volumes {
		var f flaws
		switch i := slices.IndexFunc(attached, func(v cloud.Volume) bool { return v.Name == wanted.Name }); {
		case i >= 0:
			f.note(hasOtherType(attached[i], wanted.Type), "has the type %s in place of %s", cause.Clean(attached[i].Type), cause.Clean(wanted.Type))
		case wanted.IsRoot(), slices.ContainsFunc(in.volumes[wanted.Name], isInTransit):
			// Nova lets nobody detach a running server's root volume.
		case renamed > 0:
			renamed--
		case len(in.volumes[wanted.Name]) > 0:
			f.note(true, "is detached"+fromItsServer)
		default:
			f.note(true, "is gone"+fromItsServer)
		}
		found = append(found, f.of(api.VolumeDriftedReason, called("Volume", wanted.Name))...)
	}
	return found
}

// countRenamed counts the attached volumes that are the machine's data volumes under another name.
func (m Machine) countRenamed(attached []cloud.Volume) (count int) {
	for _, volume := range attached {
		// The root volume is also known by its description.
		known := func(wanted resolve.Volume) bool {
			return wanted.Name == volume.Name || wanted.IsRoot() && wanted.Description == volume.Description
		}
		described := func(wanted resolve.Volume) bool { return wanted.Description == volume.Description }
		if !slices.ContainsFunc(m.volumes, known) && (volume.Stamp.Owner != "" || slices.ContainsFunc(m.volumes, described)) {
			count++
		}
	}
	return count
}

// isInTransit is true while Nova shelves, moves or rebuilds the server, when Cinder shows no attachment.
func isInTransit(volume cloud.Volume) bool {
	return volume.Status != "available" && len(volume.Attachments) == 0
}

// hasOtherType cannot compare a name with an ID, and the spec and Cinder may each give either.
func hasOtherType(volume cloud.Volume, wanted string) bool {
	return wanted != "" && volume.Type != "" && isID(wanted) == isID(volume.Type) && !strings.EqualFold(volume.Type, wanted)
}
