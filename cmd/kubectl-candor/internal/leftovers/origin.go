package leftovers

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

const stampEvidence = "It bears Candor's stamp."

// What CAPO writes on the resources that it makes.
var (
	madeBy       = regexp.MustCompile(`^` + stock.CreatedBy + `(cluster|` + stock.PoolKind + `) ?([^\s\[]*)`)
	volumeFor    = regexp.MustCompile(`^(?:Root volume|Additional block device) for (\S+)$`)
	managedNames = map[cloud.Kind]*regexp.Regexp{
		cloud.NetworkKind:       regexp.MustCompile(`^` + stock.NetworkPrefix + `(.+)$`),
		cloud.SecurityGroupKind: regexp.MustCompile(`^` + stock.GroupName(`(.+)`, `(?:controlplane|worker|bastion)`) + `$`),
	}
)

// origin is who made a resource, and for whom. Without evidence it is a stranger's.
type origin struct {
	evidence, cluster, machine, token string
	// holders are the objects that it could belong to by name.
	holders []holder
	// byName means that such an object would take it, whatever its stamp.
	byName bool
}

func stamped(stamp cloud.Stamp) origin {
	if stamp.Owner == "" {
		return origin{}
	}
	o := origin{evidence: stampEvidence, token: stamp.Owner}
	if parts := append(strings.Split(stamp.For, "/"), "", ""); parts[1] != "" {
		o.cluster, o.machine = parts[0]+"/"+parts[1], parts[2]
	} else {
		o.machine = parts[2]
	}
	return o
}

// ofMachine rules out a resource under another name: a copy keeps the metadata, and a rescued volume is renamed.
func (o origin) ofMachine(name string) origin {
	if o.machine != "" {
		if !strings.HasPrefix(name+"-", o.machine+"-") {
			return origin{}
		}
		o.holders = []holder{{machineRole, o.machine}}
		return o
	}
	// Its name is the machine's with any suffix.
	for end, r := range name + "-" {
		if r == '-' {
			o.holders = append(o.holders, holder{machineRole, name[:end]})
		}
	}
	return o
}

// serverOrigin knows stock's servers by their ports, since they bear no mark themselves.
func serverOrigin(server cloud.Server, ports []*cloud.Port) origin {
	o := stamped(server.Stamp)
	for _, port := range ports {
		if match := madeBy.FindStringSubmatch(port.Description); match != nil && strings.HasPrefix(port.Name, server.Name+"-") {
			o.evidence, o.cluster = cmp.Or(o.evidence, fmt.Sprintf("Its port %s has CAPO's name and description.", port.Name)), cmp.Or(o.cluster, match[2])
		}
	}
	if o.machine = cmp.Or(o.machine, server.Name); o.machine != server.Name {
		return origin{}
	}
	return o.ofMachine(server.Name)
}

func volumeOrigin(volume cloud.Volume) origin {
	o := stamped(volume.Stamp)
	if match := volumeFor.FindStringSubmatch(volume.Description); match != nil {
		o.evidence, o.machine = cmp.Or(o.evidence, "It has CAPO's name and description."), cmp.Or(o.machine, match[1])
	}
	return o.ofMachine(volume.Name)
}

func resourceOrigin(kind cloud.Kind, r cloud.Resource) origin {
	o, owner := stamped(cloud.StampIn(r.Description)), holder{role: clusterRole}
	if match := madeBy.FindStringSubmatch(r.Description); match != nil {
		o.evidence, owner.name = cmp.Or(o.evidence, "It has CAPO's description."), match[2]
		if match[1] != "cluster" {
			owner.role, o.evidence = poolRole, o.evidence+" It was made for the pool "+owner.name+"."
		}
	} else if pattern := managedNames[kind]; pattern != nil && pattern.MatchString(r.Name) {
		o.evidence, owner.name = cmp.Or(o.evidence, "It has CAPO's name."), pattern.FindStringSubmatch(r.Name)[1]
	}
	if owner.role == clusterRole {
		o.cluster = cmp.Or(o.cluster, owner.name)
	}
	if kind == cloud.PortKind || kind == cloud.TrunkKind {
		return o.ofMachine(r.Name)
	}
	o.holders, o.byName = []holder{owner}, kind != cloud.FloatingIPKind
	return o
}
