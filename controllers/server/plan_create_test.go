package server

import (
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func building(port *cloud.Port, root *cloud.Volume, targets ...string) *build {
	b := &build{ports: []*cloud.Port{port}, volumes: map[string]cloud.Volume{}, targets: targets}
	if root != nil {
		b.volumes["root"] = *root
	}
	return b
}

func adopts(id string) func(*plan) { return func(p *plan) { p.id, p.goOn = id, true } }

func TestPlanCreate(t *testing.T) {
	ours, stocks, root := port("p", 1), port("p", unstamped), volume("v", 1, volumeAvailable)
	outage := cause.New(api.CloudUnavailableReason, "Nova answered with HTTP 504")
	volumeWait := cause.New(api.WaitingForVolumeReason, "Waiting for Cinder to create the root volume")
	failure := cause.New(api.VolumeCreateFailedReason, "The root volume is in state error: Cinder gives no reason")
	creating, failed, damaged := volume("v", 1, "creating"), volume("v", 1, volumeError), volume("v", 1, "error_extending")
	shared := volume("v", 1, volumeAvailable, func(v *cloud.Volume) { v.Multiattach = true })
	older := port("p", 1, func(p *cloud.Port) { p.Created = ago(60).Format(time.RFC3339) })
	deadSince := func(seconds int) cloud.Server {
		return vm("s", unstamped, cloud.StateError, func(s *cloud.Server) { s.Created = ago(seconds) })
	}
	reserved, attachment := volume("v", 1, volumeReserved), cloud.Attachment{ID: "a", Status: volumeReserved, VolumeID: "v", ServerID: "x"}
	reservedFor := func(noServer bool) edit {
		return func(f *facts) { f.reservations = []reservation{{attachment, noServer}} }
	}

	testPlans(t, map[string]planCase{
		"nothing exists": {nil, func(p *plan) { p.build = building(nil, nil, "port/0", "server") }},
		"a refused server keeps its port": {[]edit{attempts(3), ports(ours), recordsPort("p")}, func(p *plan) {
			p.build = building(&ours, nil, "server")
		}},
		"a lost record starts above the stamps": {[]edit{ports(port("p", 7))}, func(p *plan) {
			p.creates.Latest, p.build = 7, building(ptr.To(port("p", 7)), nil, "server")
		}},
		"a lost port is found": {[]edit{attempts(1, sent(1, "port/0", 1)), ports(ours)}, func(p *plan) {
			p.creates.Unconfirmed, p.build = nil, building(&ours, nil, "server")
		}},
		"a lost port is asked for again, and still awaited": {[]edit{attempts(1, sent(1, "port/0", 1))}, func(p *plan) {
			p.build, p.recheck = building(nil, nil, "port/0", "server"), 30*time.Second
		}},
		"a late port is a duplicate": {[]edit{attempts(2, sent(1, "port/0", 9)), ports(ours, port("q", 2)), recordsPort("q")}, func(p *plan) {
			p.creates.Unconfirmed, p.deletePorts = []attempt.Create{found(sent(1, "port/0", 9))}, []cloud.Port{ours}
			p.build, p.recheck = building(ptr.To(port("q", 2)), nil, "server"), 30*time.Second
		}},
		"another machine's port has the name": {[]edit{ports(port("p", 1, described("[candor-owner=other]")))}, func(p *plan) {
			p.cause = nameConflict("port", "vm-0", "p", "belongs to another machine")
		}},

		"a lost server is found":                {[]edit{attempts(1, sent(1, "server", 1)), servers(vm("s", 1, cloud.StateBuild))}, adopts("s")},
		"stock's server holds the port":         {[]edit{ports(port("p", unstamped, boundTo("s"))), servers(vm("s", unstamped, cloud.StateActive))}, adopts("s")},
		"a sound server goes before a dead one": {[]edit{servers(vm("dead", 0, cloud.StateError), vm("s", 0, cloud.StateBuild))}, adopts("s")},
		"a server without ports may be anybody's": {[]edit{ports(stocks), servers(vm("s", unstamped, cloud.StateBuild))}, func(p *plan) {
			p.cause = nameConflict("server", "vm", "s", "is in state BUILD without ports, so nothing tells whose it is")
		}},
		"a dead server that is younger than our port may be stock's": {[]edit{ports(older), servers(deadSince(50))}, func(p *plan) {
			p.cause = nameConflict("server", "vm", "s", "is in state ERROR without ports, so nothing tells whose it is")
		}},
		"one that is older is a stranger's": {[]edit{attempts(1), ports(older), servers(deadSince(70))}, func(p *plan) {
			p.build = building(&older, nil, "server")
		}},
		"a lost server gets time to land": {[]edit{attempts(1, sent(1, "server", 10)), ports(ours), says(outage)}, func(p *plan) {
			p.cause, p.recheck = outage, 20*time.Second
		}},
		"then its attempt is abandoned": {[]edit{attempts(1, sent(1, "server", 30)), ports(ours), says(outage)}, func(p *plan) {
			p.creates.Floor, p.build, p.cause, p.goOn, p.recheck = 2, &build{}, outage, true, 30*time.Second
		}},
		"its port leaves status before it is deleted": {[]edit{attempts(1), abandonedBelow(2), ports(ours), recordsPort("p"), says(outage)}, func(p *plan) {
			p.build, p.cause, p.goOn = &build{}, outage, true
		}},
		"its server is deleted and never adopted": {
			[]edit{attempts(1, sent(1, "server", 40)), abandonedBelow(2), ports(port("p", 1, boundTo("s"))), servers(vm("s", 1, cloud.StateActive))},
			func(p *plan) {
				p.creates.Unconfirmed, p.recheck = []attempt.Create{found(sent(1, "server", 40))}, 30*time.Second
				p.deleteServers, p.deletePorts = []cloud.Server{vm("s", 1, cloud.StateActive)}, []cloud.Port{port("p", 1, boundTo("s"))}
				p.build = building(nil, nil, "port/0", "server")
			}},
		"a volume makes the repetition safe": {[]edit{attempts(2, sent(2, "server", 30)), ports(ours), volumes(root), recordsVolume("v")}, func(p *plan) {
			p.build, p.recheck = building(&ours, &root, "server"), 30*time.Second
		}},
		"a multiattach volume does not": {[]edit{attempts(2, sent(2, "server", 100)), ports(ours), volumes(shared), recordsVolume("v"), says(outage)}, func(p *plan) {
			p.cause, p.recheck = outage, 20*time.Second
		}},
		"stock's port is kept, so the whole window is awaited": {[]edit{attempts(1, sent(1, "server", 100)), ports(stocks)}, func(p *plan) {
			p.cause, p.recheck = cause.New(api.ProvisioningReason, "Waiting up to 2m0s in case an earlier request for the server still lands"), 20*time.Second
		}},
		"a create whose time is up is settled": {[]edit{attempts(1, sent(1, "server", 120)), ports(stocks)}, func(p *plan) {
			p.creates.Unconfirmed, p.build = nil, building(&stocks, nil, "server")
		}},

		"volumes come before the server": {[]edit{volumes()}, func(p *plan) {
			p.build, p.cause = building(nil, nil, "port/0", "volume/root"), volumeWait
		}},
		"a lost volume is found and recorded": {[]edit{attempts(1, sent(1, "volume/root", 1)), ports(ours), volumes(creating)}, func(p *plan) {
			p.creates.Unconfirmed, p.creates.Volumes = nil, rootIs("v")
			p.build, p.cause, p.awaitVolumes = building(&ours, &creating), volumeWait.RetryIn(time.Minute), []cloud.Volume{creating}
		}},
		"a copy of the volume is neither used nor deleted": {[]edit{attempts(1), ports(ours), volumes(volume("copy", 1, volumeAvailable), root), recordsVolume("v")}, func(p *plan) {
			p.build = building(&ours, &root, "server")
		}},
		"a failed volume is reported first": {[]edit{attempts(1), ports(ours), volumes(failed), recordsVolume("v")}, func(p *plan) {
			p.build, p.cause, p.awaitVolumes = building(&ours, &failed), failure.WithDetail("volume v"), []cloud.Volume{failed}
		}},
		"and deleted later": {[]edit{attempts(1), ports(ours), volumes(failed), recordsVolume("v"), says(failure)}, func(p *plan) {
			p.build, p.cause, p.awaitVolumes, p.deleteVolumes = building(&ours, &failed), failure.WithDetail("volume v"), []cloud.Volume{failed}, []cloud.Volume{failed}
		}},
		"a stranded reservation is released": {[]edit{attempts(1), ports(ours), volumes(reserved), recordsVolume("v"), reservedFor(true)}, func(p *plan) {
			p.build, p.release = building(&ours, &root, "server"), []cloud.Attachment{attachment}
		}},
		"unless its create may still land": {[]edit{attempts(1, sent(1, "server", 100)), ports(ours), volumes(reserved), recordsVolume("v"), reservedFor(true), says(outage)}, func(p *plan) {
			p.cause, p.recheck = outage, 30*time.Second
		}},
		"one for a server that exists is not": {[]edit{attempts(1), ports(ours), volumes(reserved), recordsVolume("v"), reservedFor(false)}, func(p *plan) {
			p.cause = nameConflict("volume", "vm-root", "v", "is in use by a server")
		}},
		"a failed volume stays if it may hold data": {[]edit{attempts(1), ports(ours), volumes(damaged), recordsVolume("v"), says(failure)}, func(p *plan) {
			p.build, p.awaitVolumes = building(&ours, &damaged), []cloud.Volume{damaged}
			p.cause = cause.New(api.VolumeCreateFailedReason, "The root volume is in state error_extending: Cinder gives no reason").WithDetail("volume v")
		}},
	}, func(f *facts) plan { return planCreate(f, nil) })
}

func TestPlanCreateForASpecThatCannotBeBuilt(t *testing.T) {
	noImage := cause.New(api.ImageNotFoundReason, "No image")
	testPlans(t, map[string]planCase{
		"nothing is asked for":                  {nil, func(p *plan) { p.cause = noImage }},
		"a lost server is adopted all the same": {[]edit{attempts(1, sent(1, "server", 1)), servers(vm("s", 1, cloud.StateActive))}, adopts("s")},
	}, func(f *facts) plan { return planCreate(f, noImage) })
}
