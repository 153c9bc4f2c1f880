package server

import (
	"testing"
	"time"

	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/pkg/cloud"
)

func TestPlanExisting(t *testing.T) {
	running, inBuild, dead := vm("s", 2, cloud.StateActive), vm("s", 2, cloud.StateBuild), vm("s", 0, cloud.StateError)
	unrecorded := attempts(0, sent(attempt.Unknown, "server", 10))
	settled := func(p *plan) { p.creates.Unconfirmed = nil }
	awaited := func(p *plan) { p.recheck = 30 * time.Second }
	late := func(target string, deletes func(*plan)) func(*plan) {
		return func(p *plan) {
			p.creates.Unconfirmed, p.recheck = []attempt.Create{found(sent(1, target, 50))}, 30*time.Second
			deletes(p)
		}
	}

	testPlans(t, map[string]planCase{
		"an adopted server settles its whole attempt, though it has yet to take its port": {
			[]edit{knows(inBuild), attempts(2, sent(2, "port/0", 3), sent(2, "server", 3)), ports(port("p", 2)), servers(inBuild)}, settled},
		"so does one whose stamp the watcher has yet to see": {
			[]edit{knows(vm("s", unstamped, cloud.StateBuild)), attempts(2, sent(2, "port/0", 3)), ports(port("p", 2))}, settled},
		"a create that has not landed is awaited": {[]edit{knows(running), attempts(2, sent(1, "port/0", 119))}, awaited},
		"until its time is up":                    {[]edit{knows(running), attempts(2, sent(1, "port/0", 120))}, settled},
		"but not while a look-up fails":           {[]edit{knows(running), attempts(2, sent(1, "port/0", 120)), func(f *facts) { f.surveyed = false }}, func(*plan) {}},
		"a late port": {[]edit{knows(running), attempts(2, sent(1, "port/0", 50)), ports(port("p", 2, boundTo("s")), port("late", 1))},
			late("port/0", func(p *plan) { p.deletePorts = []cloud.Port{port("late", 1)} })},
		"a late server": {[]edit{knows(running), attempts(2, sent(1, "server", 50)), servers(running, vm("late", 1, cloud.StateBuild))},
			late("server", func(p *plan) { p.deleteServers = []cloud.Server{vm("late", 1, cloud.StateBuild)} })},
		"a late volume": {[]edit{knows(running), attempts(2, sent(1, "volume/root", 50)), recordsVolume("v"), volumes(volume("v", 2, "in-use"), volume("late", 1, volumeAvailable))},
			late("volume/root", func(p *plan) { p.deleteVolumes = []cloud.Volume{volume("late", 1, volumeAvailable)} })},
		"a late volume that is still being made": {[]edit{knows(running), attempts(2, sent(1, "volume/root", 50)), recordsVolume("v"), volumes(volume("late", 1, "creating"))},
			late("volume/root", func(*plan) {})},
		"a duplicate that has gone settles its create": {[]edit{knows(running), attempts(2, found(sent(1, "server", 50))), servers(running)}, settled},
		"copies of the server and of a detached volume are no duplicates": {[]edit{
			knows(running), attempts(2, sent(1, "server", 50), sent(1, "volume/root", 50)), servers(running, vm("copy", 2, cloud.StateActive)),
			recordsVolume("v"), volumes(volume("v", 2, volumeAvailable), volume("copy", 2, volumeAvailable)),
		}, awaited},

		"without a record, a sound duplicate replaces a failed build": {[]edit{knows(dead), unrecorded, servers(dead, vm("sound", 0, cloud.StateActive))}, adopts("sound")},
		"or one that is gone":                        {[]edit{serverIsGone, unrecorded, servers(vm("sound", 0, cloud.StateActive))}, adopts("sound")},
		"neither of two builds is deleted meanwhile": {[]edit{knows(inBuild), unrecorded, servers(inBuild, vm("other", 0, cloud.StateBuild))}, awaited},
		"a server that has served is never replaced": {[]edit{knows(dead), hasServed, unrecorded, servers(dead, vm("sound", 0, cloud.StateActive))}, func(p *plan) {
			p.deleteServers, p.recheck = []cloud.Server{vm("sound", 0, cloud.StateActive)}, 30*time.Second
		}},
		"without a record, two detached volumes both stay": {
			[]edit{knows(running), attempts(0, sent(attempt.Unknown, "volume/root", 10)), volumes(volume("v", 0, volumeAvailable), volume("w", 0, volumeAvailable))}, awaited},
	}, planExisting)
}
