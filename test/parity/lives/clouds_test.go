package lives

import (
	"slices"
	"time"

	"github.com/capo-candor/candor/test/simulator"
)

const slowOctavia = "with a slow Octavia"

// cloudKind is one of the ways in which real clouds are set up.
type cloudKind struct {
	name      string
	configure func(*simulator.Settings)
}

// clouds begins with the most common one.
var clouds = []cloudKind{
	{"ordinary", func(*simulator.Settings) {}},
	{"without routers", func(s *simulator.Settings) { s.MissingExtensions = []string{"router"} }},
	{"without tags and trunks", func(s *simulator.Settings) {
		s.MissingExtensions = []string{"standard-attr-tag", "trunk", "trunk-details"}
	}},
	{"with OVN", func(s *simulator.Settings) { s.BalancerProviders = []string{simulator.OVN} }},
	{"with short pages", func(s *simulator.Settings) { s.PageSize = 3 }},
	{slowOctavia, func(s *simulator.Settings) { s.BalancerTime = 8 * time.Second }},
}

// settings are slow enough for the controllers to see each passing state.
func (k cloudKind) settings() simulator.Settings {
	s := simulator.Settings{
		BuildTime: 5 * time.Second, ScheduleTime: time.Second, DeleteTime: 3 * time.Second, ActionTime: time.Second,
		VolumeTime: 3 * time.Second, VolumeDeleteTime: time.Second, BalancerTime: time.Second, TokenLifetime: 24 * time.Hour,
	}
	k.configure(&s)
	return s
}

func (k cloudKind) hasRouters() bool {
	return !slices.Contains(k.settings().MissingExtensions, "router")
}

func (k cloudKind) hasTags() bool {
	return !slices.Contains(k.settings().MissingExtensions, "standard-attr-tag")
}
