package server

import (
	"testing"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func deletionPlan(f *facts) plan {
	beingDeleted(f)
	return planDelete(f)
}

func leaves(what string) func(*plan) { return func(p *plan) { p.left = []string{what} } }

func TestPlanDeleteOfServers(t *testing.T) {
	running := vm("s", 1, cloud.StateActive, func(s *cloud.Server) {
		s.Volumes = []cloud.AttachedVolume{{ID: "v", DeleteOnTermination: true}, {ID: "kept"}}
	})
	stuck := vm("s", 1, cloud.StateActive, func(s *cloud.Server) { s.TaskState = taskDeleting })
	waits := func(p *plan) { p.cause = report.Deleting() }

	testPlans(t, map[string]planCase{
		"the server goes first, and its volumes are noted": {[]edit{knows(running), ports(port("p", 1, boundTo("s"))), volumes()}, func(p *plan) {
			p.deletion, p.deleteServers, p.cause = deletionRecord{Launched: true, Volumes: []string{"v"}}, []cloud.Server{running}, report.Deleting()
		}},
		"Nova gets its time": {[]edit{knows(stuck), deletion(deletionRecord{ServerAsked: ago(89), ServerAskedLast: ago(89)})}, waits},
		"and is then asked again, with the same volumes": {
			[]edit{knows(stuck), volumes(), deletion(deletionRecord{Volumes: []string{"v"}, ServerAsked: ago(90), ServerAskedLast: ago(90)})},
			func(p *plan) { p.deleteServers, p.cause = []cloud.Server{stuck}, report.Deleting() }},
		"overdue": {[]edit{knows(stuck), deletion(deletionRecord{ServerAsked: ago(300), ServerAskedLast: ago(30)})}, func(p *plan) {
			p.cause = cause.New(api.InstanceDeleteFailedReason, "Nova accepted the server's deletion more than 5m0s ago, and still has it in state ACTIVE").WithDetail("server s")
		}},
		"a lost server is recorded before it is deleted": {[]edit{attempts(1, sent(1, "server", 5)), servers(running)}, func(p *plan) {
			p.id, p.goOn, p.cause = "s", true, report.Deleting()
		}},
		"a create that may still land holds the end back": {[]edit{attempts(1, sent(1, "server", 100))}, func(p *plan) {
			p.cause, p.recheck = report.AwaitingLateCreate(2*time.Minute).RetryIn(20*time.Second), 30*time.Second
		}},
		"one that is found does not": {[]edit{attempts(1, sent(1, "port/0", 5)), ports(port("p", 1))}, func(p *plan) {
			p.creates.Unconfirmed, p.deletePorts = nil, []cloud.Port{port("p", 1)}
		}},
		"a namesake that may yet take the ports keeps them": {[]edit{attempts(0, sent(0, "server", 5)), ports(port("p", unstamped)), servers(vm("x", unstamped, cloud.StateBuild))}, func(p *plan) {
			p.cause, p.recheck = report.Deleting().RetryIn(2*time.Second), 30*time.Second
		}},
		"a failed namesake is named once the ports are gone": {[]edit{servers(vm("x", unstamped, cloud.StateError))}, leaves("server x, which has this machine's name but no sign of being its own")},
		"a namesake without ports is left":                   {[]edit{servers(vm("x", unstamped, cloud.StateBuild))}, leaves("server x, which has this machine's name but no sign of being its own")},
	}, deletionPlan)
}

func TestPlanDeleteOfPorts(t *testing.T) {
	subport := func(edits ...func(*cloud.Port)) edit {
		return func(f *facts) { f.oldSubports = []cloud.Port{changed(cloud.Port{ID: "sub"}, edits)} }
	}
	waitingOutTheGrace := func(p *plan) { p.deletion.CleanupBegan, p.recheck = now, 2*time.Minute }
	leavesSubport := func(because string) func(*plan) {
		return func(p *plan) {
			waitingOutTheGrace(p)
			p.left = []string{"sub-port sub, since " + because}
		}
	}
	testPlans(t, map[string]planCase{
		"ours, and one that stock lost": {[]edit{serverIsGone, ports(port("p", 1), port("lost", unstamped))}, func(p *plan) {
			p.deletePorts = []cloud.Port{port("p", 1), port("lost", unstamped)}
		}},
		"one that another server uses": {[]edit{serverIsGone, ports(port("p", 1, boundTo("x"))), servers(vm("x", unstamped, cloud.StateActive))},
			leaves("port vm-0 (p), since it is used by server x")},
		"one of an abandoned server that somebody has renamed": {
			[]edit{serverIsGone, abandonedBelow(2), ports(port("p", 1, boundTo("x"))), servers(vm("x", 1, cloud.StateActive, func(s *cloud.Server) { s.Name = "keep" }))},
			func(p *plan) {
				p.left = []string{"server x, since somebody has renamed it", "port vm-0 (p), since it is used by server x"}
			}},
		"one that somebody attached in place of ours": {
			[]edit{serverIsGone, recordsPort("p"), ports(port("p", unstamped, described(""), func(p *cloud.Port) { p.Name = "spare" }))},
			leaves("port spare (p), since nothing shows that it was made for this object")},
		"an idle sub-port": {[]edit{serverIsGone, subport()}, func(p *plan) {
			waitingOutTheGrace(p)
			p.deletePorts = []cloud.Port{{ID: "sub"}}
		}},
		"a sub-port that a server has taken":   {[]edit{serverIsGone, subport(boundTo("x"))}, leavesSubport("it is used by device x")},
		"another machine's port as a sub-port": {[]edit{serverIsGone, subport(described("[candor-owner=other]"))}, leavesSubport("it was made for another object")},
		"a sub-port of another project":        {[]edit{serverIsGone, subport(func(p *cloud.Port) { p.ProjectID = "other" })}, leavesSubport("it is in another project")},
		"a sub-port that will not go": {
			[]edit{serverIsGone, subport(), deletion(deletionRecord{CleanupBegan: ago(120)}), says(cause.New(api.PortDeleteFailedReason, "In use"))},
			leaves("sub-port sub, which Neutron would not delete")},
	}, deletionPlan)
}

func TestPlanDeleteOfVolumes(t *testing.T) {
	idle, going := volume("v", 1, volumeAvailable), volume("v", 1, volumeDeleting)
	ran := func(edits ...edit) []edit {
		return append([]edit{serverIsGone, hasServed, recordsVolume("v")}, edits...)
	}
	goesWithServer := func(began int, asked map[string]time.Time) edit {
		return deletion(deletionRecord{Volumes: []string{"v"}, CleanupBegan: ago(began), VolumesAsked: asked})
	}
	awaits := func(v cloud.Volume, deletes bool) func(*plan) {
		return func(p *plan) {
			p.deletion.CleanupBegan, p.awaitVolumes, p.cause, p.recheck = now, []cloud.Volume{v}, report.Deleting(), 2*time.Minute
			if deletes {
				p.deleteVolumes = p.awaitVolumes
			}
		}
	}
	cameBack := volumeStuck(idle, "Cinder accepted its deletion, and has it in state available")
	outage := cause.New(api.CloudUnavailableReason, "Cinder is down")
	cinderIsDown := func(f *facts) { f.volumesUnknown, f.surveyed = outage, false }

	testPlans(t, map[string]planCase{
		"Nova is deleting it":       {ran(volumes(going)), awaits(going, false)},
		"Nova has failed to":        {ran(volumes(idle), goesWithServer(0, nil)), awaits(idle, true)},
		"no guest has ever had it":  {[]edit{recordsVolume("v"), volumes(idle)}, awaits(idle, true)},
		"detached":                  {ran(volumes(idle)), leaves("volume vm-root (v), since somebody has detached or kept it")},
		"detached before readiness": {[]edit{serverIsGone, volumes(idle), deletion(deletionRecord{Launched: true})}, leaves("volume vm-root (v), since somebody has detached or kept it")},
		"copied":                    {ran(volumes(volume("copy", 1, volumeAvailable)), goesWithServer(0, nil)), leaves("volume vm-root (copy), since nothing shows that it was made for this object")},
		"copied before any server":  {[]edit{recordsVolume("v"), volumes(volume("copy", 1, volumeAvailable))}, leaves("volume vm-root (copy), since nothing shows that it was made for this object")},
		"renamed": {ran(volumes(volume("v", 1, volumeAvailable, func(v *cloud.Volume) { v.Name = "keep" })), goesWithServer(0, nil)),
			leaves("volume keep (v), since somebody has renamed it")},
		"reserved for a stranger's server": {
			[]edit{recordsVolume("v"), volumes(volume("v", 1, volumeReserved)), func(f *facts) {
				f.reservations = []reservation{{Attachment: cloud.Attachment{VolumeID: "v", ServerID: "x"}}}
			}},
			leaves("volume vm-root (v), since it is used by server x")},
		"attached elsewhere": {ran(volumes(volume("v", 1, "in-use", attachedTo("x"))), goesWithServer(0, nil)), leaves("volume vm-root (v), since it is used by server x")},
		"kept by a soft-deleted server": {ran(knows(vm("s", 1, cloud.StateSoftDeleted)), volumes(volume("v", 1, "in-use", attachedTo("s")))),
			leaves("volume vm-root (v), since it is used by the soft-deleted server s, and goes when Nova reclaims that")},
		"another machine's": {ran(volumes(volume("x", 1, volumeAvailable, func(v *cloud.Volume) { v.Stamp.Owner = "other" }))), func(*plan) {}},

		"it came back, and the pause is not over": {ran(volumes(idle), goesWithServer(20, map[string]time.Time{"v": ago(4)})), func(p *plan) {
			p.awaitVolumes, p.cause, p.recheck = []cloud.Volume{idle}, cameBack, 12*time.Second
		}},
		"it came back, and the pause is over": {ran(volumes(idle), goesWithServer(20, map[string]time.Time{"v": ago(10)})), func(p *plan) {
			p.awaitVolumes, p.deleteVolumes, p.cause, p.recheck = []cloud.Volume{idle}, []cloud.Volume{idle}, cameBack, 100*time.Second
		}},
		"the grace is over": {ran(volumes(idle), goesWithServer(120, nil)), leaves("volume vm-root (v), since it is still in state available after 2m0s")},
		"Cinder is down":    {ran(volumes(), goesWithServer(119, nil), cinderIsDown), func(p *plan) { p.cause, p.recheck = outage, time.Second }},
		"for longer than the grace": {ran(volumes(), goesWithServer(120, nil), cinderIsDown),
			leaves("volume v if Nova did not delete it, since Cinder cannot be asked")},
		"and nobody else would delete the volume": {[]edit{recordsVolume("v"), volumes(), deletion(deletionRecord{CleanupBegan: ago(120)}), cinderIsDown}, func(p *plan) { p.cause = outage }},
	}, deletionPlan)
}
