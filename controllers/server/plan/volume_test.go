package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func TestOwnershipOfVolumes(t *testing.T) {
	for name, c := range map[string]struct {
		volume cloud.Volume
		given  given
		want   bool
	}{
		"stamped":                             {volume("v", 1, volumeAvailable), given{namesakeWithPort("p")}, true},
		"another's stamp":                     {volume("v", 1, volumeAvailable, func(v *cloud.Volume) { v.Stamp.Owner = "other" }), nil, false},
		"renamed":                             {volume("v", 1, volumeAvailable, func(v *cloud.Volume) { v.Name = "other" }), given{recordsVolume("v")}, false},
		"stock's":                             {volume("v", unstamped, volumeAvailable), nil, true},
		"stock's, of another size":            {volume("v", unstamped, volumeAvailable, func(v *cloud.Volume) { v.Size = 2 }), nil, false},
		"stock's, beside a namesake":          {volume("v", unstamped, volumeAvailable), given{namesakeWithPort("p")}, false},
		"stock's, recorded beside a namesake": {volume("v", unstamped, volumeAvailable), given{namesakeWithPort("p"), recordsVolume("v")}, true},
		"stock's, on our server":              {volume("v", unstamped, "in-use", attachedTo("s")), given{serverIsGone, namesakeWithPort("p")}, true},
		"stock's, on another server":          {volume("v", unstamped, "in-use", attachedTo("x")), given{serverIsGone}, false},
	} {
		if f := newFacts(append(c.given, volumes())...); f.ownsVolume(c.volume, f.Object.volumes()[0]) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func madeAgo(seconds int) func(*cloud.Volume) {
	return func(v *cloud.Volume) { v.CreatedAt = gophercloud.JSONRFC3339MilliNoZ(ago(seconds)) }
}

func reservedFor(stranded bool) edit {
	return answers(FindReservations{}, []Reservation{{cloud.Attachment{ID: "a", Status: volumeReserved, VolumeID: "v", ServerID: "x"}, stranded}})
}

func TestCreatingVolumes(t *testing.T) {
	root, reserved := volume("v", 1, volumeAvailable), volume("v", 1, volumeReserved)
	failure := cause.New("VolumeCreateFailed", "It failed")

	testPlans(t, given{attempts(1), ports(port("p", 1)), recordsPort("p"), recordsVolume("v")}, map[string]planCase{
		"volumes come before the server": {given: given{volumes()}, does: does("create volume/root"), says: "WaitingForVolume",
			record: func(r *Record) { r.Creates.Latest, r.Creates.Volumes = 2, rootIs("new") },
			check:  func(p Plan) bool { return p.YieldsTo.Include(failure) && !p.YieldsTo.Include(outage) }},
		"a lost volume is found and recorded": {given: given{attempts(1, sent(1, "volume/root", 1)), volumes(volume("lost", 1, "creating"))},
			says: "WaitingForVolume", record: all(settled, func(r *Record) { r.Creates.Volumes = rootIs("lost") })},
		"overdue": {given: given{volumes(volume("v", 1, "creating", madeAgo(300)))}, says: "VolumeOverdue"},
		"a copy of the volume is neither used nor deleted": {given: given{volumes(volume("copy", 1, volumeAvailable), root)},
			does: does("create the server"), says: "InstanceBuilding", record: built(2, "p")},
		"a failed volume stays for a while": {given: given{volumes(volume("v", 1, volumeError, madeAgo(29)))}, says: "VolumeCreateFailed: Cinder gives no reason"},
		"and is then deleted, with its fault on show": {
			given: given{volumes(volume("v", 1, volumeError, madeAgo(30))), answers(ReadVolumeFault{ID: "v"}, "Full")},
			does:  does("delete volume v"), says: "VolumeCreateFailed: Full"},
		"but only in its turn": {given: given{volumes(volume("queued", 1, volumeError))}, says: "VolumeCreateFailed",
			record: func(r *Record) { r.Creates.Volumes = rootIs("queued") }, check: func(p Plan) bool { return p.VolumeTurn == Undecided }},
		"its fault outranks a failed deletion": {given: given{volumes(volume("v", 1, volumeError))}, fails: map[string]error{"delete volume v": outage},
			does: does("delete volume v"), says: "VolumeCreateFailed"},
		"a failed volume stays if it may hold data": {given: given{volumes(volume("v", 1, "error_extending"))}, says: "VolumeCreateFailed: error_extending"},
		"a stranded reservation is released": {given: given{volumes(reserved), reservedFor(true)},
			does: does("delete reservation a", "create the server"), says: "InstanceBuilding", record: built(2, "p")},
		"unless its create may still land":    {given: given{attempts(1, sent(1, "server", 100)), volumes(reserved), reservedFor(true)}, says: "Provisioning: up to 2m0s"},
		"one for a server that exists is not": {given: given{volumes(reserved), reservedFor(false)}, says: "NameConflict: is in use by a server"},
	})
}

func TestAnAdoptedVolumeOutlivesItsServer(t *testing.T) {
	for age, want := range map[int][]string{60: nil, 7200: {"v"}} {
		if got := newFacts(volumes(volume("v", unstamped, volumeAvailable, madeAgo(age)))).volumesToKeep(); !slices.Equal(got, want) {
			t.Errorf("made %d s ago: keeps %v", age, got)
		}
	}
}

func TestDeletingVolumes(t *testing.T) {
	idle := volume("v", 1, volumeAvailable)
	ran := func(edits ...edit) given { return append(given{serverIsGone, hasServed}, edits...) }
	goesWithServer := func(began int, asked map[string]time.Time) edit {
		return deletion(Deletion{Volumes: []string{"v"}, CleanupBegan: ago(began), VolumesAsked: asked})
	}
	graceBegins := func(r *Record) { r.Deletion.CleanupBegan = now }
	asked := func(r *Record) { r.Deletion.VolumesAsked = map[string]time.Time{"v": now} }
	recheck := func(seconds time.Duration) func(Plan) bool {
		return func(p Plan) bool { return p.Recheck == seconds*time.Second }
	}
	cinderIsDown := map[string]error{"find volumes": outage}
	const cameBack = "VolumeDeleteFailed: Cinder accepted its deletion, and has it in state available"

	testPlans(t, given{beingDeleted, recordsVolume("v")}, map[string]planCase{
		"Nova is deleting it":      {given: ran(volumes(volume("v", 1, volumeDeleting))), says: "Deleting", record: graceBegins, check: recheck(120)},
		"Nova has failed to":       {given: ran(volumes(idle), goesWithServer(0, nil)), does: does("delete volume v"), says: "Deleting", record: asked},
		"no guest has ever had it": {given: given{volumes(idle)}, does: does("delete volume v"), says: "Deleting", record: all(graceBegins, asked)},
		"Cinder refuses": {given: given{volumes(idle)}, fails: map[string]error{"delete volume v": refusal("VolumeDeleteFailed", 400)},
			does: does("delete volume v"), says: "VolumeDeleteFailed: Cinder says", record: all(graceBegins, asked),
			check: func(p Plan) bool { return p.YieldsTo == Problems{} }},
		"a stranded reservation goes first": {given: given{volumes(volume("v", 1, volumeReserved)), reservedFor(true)},
			does: does("delete reservation a", "delete volume v"), says: "Deleting", record: all(graceBegins, asked)},

		"detached": {given: ran(volumes(idle)), does: leaves("volume vm-root (v), since somebody has detached or kept it"), check: released},
		"detached before readiness": {given: given{serverIsGone, volumes(idle), deletion(Deletion{Launched: true})},
			does: leaves("volume vm-root (v), since somebody has detached or kept it")},
		"copied": {given: ran(volumes(volume("copy", 1, volumeAvailable)), goesWithServer(0, nil)),
			does: leaves("volume vm-root (copy), since nothing shows that it was made for this object")},
		"copied before any server": {given: given{volumes(volume("copy", 1, volumeAvailable))},
			does: leaves("volume vm-root (copy), since nothing shows that it was made for this object")},
		"renamed": {given: ran(volumes(volume("v", 1, volumeAvailable, func(v *cloud.Volume) { v.Name = "keep" })), goesWithServer(0, nil)),
			does: leaves("volume keep (v), since somebody has renamed it")},
		"reserved for a stranger's server": {given: given{volumes(volume("v", 1, volumeReserved)), reservedFor(false)},
			does: leaves("volume vm-root (v), since it is used by server x")},
		"attached elsewhere": {given: ran(volumes(volume("v", 1, "in-use", attachedTo("x"))), goesWithServer(0, nil)),
			does: leaves("volume vm-root (v), since it is used by server x")},
		"kept by a soft-deleted server": {given: ran(knows(vm("s", 1, cloud.StateSoftDeleted)), volumes(volume("v", 1, "in-use", attachedTo("s")))),
			does: leaves("volume vm-root (v), since it is used by the soft-deleted server s, and goes when Nova reclaims that")},
		"another machine's": {given: ran(volumes(volume("x", 1, volumeAvailable, func(v *cloud.Volume) { v.Stamp.Owner = "other" }))), check: released},

		"it came back, and the pause is not over": {given: ran(volumes(idle), goesWithServer(20, map[string]time.Time{"v": ago(4)})), says: cameBack, check: recheck(12)},
		"it came back, and the pause is over": {given: ran(volumes(idle), goesWithServer(20, map[string]time.Time{"v": ago(10)})),
			does: does("delete volume v"), says: cameBack, record: asked, check: recheck(100)},
		"the grace is over": {given: ran(volumes(idle), goesWithServer(120, nil)), does: leaves("volume vm-root (v), since it is still in state available after 2m0s")},
		"Cinder is down":    {given: ran(volumes(), goesWithServer(119, nil)), fails: cinderIsDown, says: "CloudUnavailable", check: recheck(1)},
		"for longer than the grace": {given: ran(volumes(), goesWithServer(120, nil)), fails: cinderIsDown,
			does: leaves("volume v if Nova did not delete it, since Cinder cannot be asked"), check: released},
		"and nobody else would delete the volume": {given: given{volumes(), deletion(Deletion{CleanupBegan: ago(120)})}, fails: cinderIsDown, says: "CloudUnavailable"},
	})
}
