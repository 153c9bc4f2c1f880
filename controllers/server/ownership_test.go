package server

import (
	"testing"

	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cloud"
)

func TestOwnershipOfPorts(t *testing.T) {
	renamed := func(p *cloud.Port) { p.Name = "other" }
	for name, c := range map[string]struct {
		port        cloud.Port
		facts       []edit
		use, delete bool
	}{
		"stamped":                           {port("p", 1), nil, true, true},
		"stamped and renamed":               {port("p", 1, renamed), nil, true, true},
		"another's stamp, though recorded":  {port("p", 1, described("[candor-owner=other]")), []edit{recordsPort("p")}, false, false},
		"stock's":                           {port("p", unstamped), nil, true, true},
		"stock's, recorded and renamed":     {port("p", unstamped, renamed), []edit{recordsPort("p")}, true, true},
		"stock's, on another network":       {port("p", unstamped, func(p *cloud.Port) { p.NetworkID = "other" }), nil, false, false},
		"stock's, for a namesake":           {port("p", unstamped), []edit{namesakeWithPort("p")}, false, false},
		"a user's with the name":            {port("p", unstamped, described("")), nil, true, false},
		"a user's with the name, adopted":   {port("p", unstamped, described("")), []edit{recordsPort("p")}, true, true},
		"a user's that replaced a lost one": {port("p", unstamped, described(""), renamed), []edit{recordsPort("p")}, true, false},
	} {
		if f := newFacts(c.facts...); f.ownsPort(c.port) != c.use || f.portEvidence(c.port).Allows(owner.Delete) != c.delete {
			t.Errorf("%s: may be used: %t, deleted: %t", name, f.ownsPort(c.port), f.portEvidence(c.port).Allows(owner.Delete))
		}
	}
}

func TestOwnershipOfVolumes(t *testing.T) {
	for name, c := range map[string]struct {
		volume cloud.Volume
		facts  []edit
		want   bool
	}{
		"stamped":                             {volume("v", 1, volumeAvailable), []edit{namesakeWithPort("p")}, true},
		"another's stamp":                     {volume("v", 1, volumeAvailable, func(v *cloud.Volume) { v.Stamp.Owner = "other" }), nil, false},
		"renamed":                             {volume("v", 1, volumeAvailable, func(v *cloud.Volume) { v.Name = "other" }), []edit{recordsVolume("v")}, false},
		"stock's":                             {volume("v", unstamped, volumeAvailable), nil, true},
		"stock's, of another size":            {volume("v", unstamped, volumeAvailable, func(v *cloud.Volume) { v.Size = 2 }), nil, false},
		"stock's, beside a namesake":          {volume("v", unstamped, volumeAvailable), []edit{namesakeWithPort("p")}, false},
		"stock's, recorded beside a namesake": {volume("v", unstamped, volumeAvailable), []edit{namesakeWithPort("p"), recordsVolume("v")}, true},
		"stock's, on our server":              {volume("v", unstamped, "in-use", attachedTo("s")), []edit{serverIsGone, namesakeWithPort("p")}, true},
		"stock's, on another server":          {volume("v", unstamped, "in-use", attachedTo("x")), []edit{serverIsGone}, false},
	} {
		if f := newFacts(append(c.facts, volumes())...); f.ownsVolume(c.volume, f.wantedVolumes()[0]) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
