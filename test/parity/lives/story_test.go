package lives

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/parity/dice"
)

// story is all that a seed decides. In place of an ID or an address it holds a label, such as "{network nodes}".
type story struct {
	cloud   cloudKind
	cluster infrav1.OpenStackClusterSpec
	// pool is nil if there is none.
	pool  *infrav1alpha1.OpenStackFloatingIPPoolSpec
	steps []step
}

// step is one thing that a person does. The providers then get time to settle, and a resync.
type step struct {
	name string
	do   func(*run)
	// hurried has the next step follow after pause, before any resync.
	hurried bool
	// pause is also added to the time for settling.
	pause time.Duration
	// deletes is set if the step deletes the cluster or a pool.
	deletes bool
	// troubles are those that hold during the step. Differences refer to them.
	troubles []trouble
	// underStock is set where stock has a turn in the second play.
	underStock bool
}

func (s *story) String() string {
	var text strings.Builder
	specs, _ := json.Marshal(object{"cluster": s.cluster, "pool": s.pool}) // Both are API types.
	fmt.Fprintf(&text, "cloud: %s\n%s\n", s.cloud.name, specs)
	for i, step := range s.steps {
		fmt.Fprintf(&text, "%2d %s", i, step.name)
		if step.underStock {
			text.WriteString(" (under stock)")
		}
		text.WriteString("\n")
	}
	return text.String()
}

// episode adds some steps to a story, if it fits what the story holds by then.
type episode struct {
	fits func(*author) bool
	add  func(*author)
}

func always(*author) bool { return true }

// theme is what a story is sure to have: one of these is set.
type theme struct {
	cloud           *cloudKind
	episode, ending *episode
}

var episodes = slices.Concat(edits, mistakes, credentialChanges, changesByHand, cloudTroubles, machineChanges, poolChanges, moves, neighbours, groupChanges)

// themes go round with the seeds, so that any run of so many seeds has them all.
var themes = func() (all []theme) {
	for i := range clouds {
		all = append(all, theme{cloud: &clouds[i]})
	}
	for i := range episodes {
		all = append(all, theme{episode: &episodes[i]})
	}
	for i := range endings {
		all = append(all, theme{ending: &endings[i]})
	}
	return all
}()

// author draws a story, and knows what there is after the steps so far.
type author struct {
	*story
	dice.Dice

	// spec is the cluster's, with the edits so far.
	spec *infrav1.OpenStackClusterSpec
	// machines and claims are those that exist. Claims are the ones that no machine made.
	machines []machine
	claims   []string
	// spareAddresses is how many the pool holds for the next claim.
	spareAddresses int
	// serial tells apart what the steps make.
	serial int
	// lasting are the troubles that hold for the rest of the story.
	lasting             []trouble
	moved, hasNeighbour bool
	// addressOnVIP is set once a person has put an address of their own on the load balancer.
	addressOnVIP bool
}

func draw(seed int) *story {
	random := dice.New(seed)
	for {
		a := &author{story: &story{}, Dice: random}
		// The first round of themes is played by Candor alone.
		if a.write(themes[seed%len(themes)], seed >= len(themes)) {
			return a.story
		}
	}
}

// write reports whether the theme fitted.
func (a *author) write(t theme, maySwap bool) bool {
	a.cloud = dice.OneOf(a, clouds[0], dice.OneOf(a, clouds...))
	if t.cloud != nil {
		a.cloud = *t.cloud
	}
	a.drawCluster()
	a.drawPool()
	a.begin()
	a.addEpisodes(a.IntN(3))

	from := len(a.steps)
	if t.episode != nil {
		if !t.episode.fits(a) {
			return false
		}
		t.episode.add(a)
	}
	to := len(a.steps)
	a.addEpisodes(a.IntN(3))

	ending := dice.OneOf(a, &endings[0], &endings[a.IntN(len(endings))])
	if t.ending != nil {
		ending = t.ending
	}
	if !ending.fits(a) {
		return false
	}
	ending.add(a)
	if t.episode == nil {
		to = len(a.steps)
	}
	if maySwap {
		a.drawSwaps(from, to)
	}
	return true
}

func (a *author) begin() {
	cluster, pool := a.cluster.DeepCopy(), a.pool
	if a.managesGroups() && a.Chance(15) {
		a.addNamesakeGroup()
	}
	a.then("create the cluster", func(r *run) {
		r.home.createCluster(clusterName, cluster)
		if pool != nil {
			r.home.createPool(pool)
		}
	})
	if a.Chance(60) {
		a.addMachine(machine{controlPlane: true})
	}
	if a.canClaim() && a.routed() && a.Chance(70) {
		a.addMachine(machine{fromPool: true})
	}
}

func (a *author) addEpisodes(count int) {
	for _, i := range a.Perm(len(episodes)) {
		if count > 0 && episodes[i].fits(a) {
			episodes[i].add(a)
			count--
		}
	}
}

// drawSwaps gives stock the start or the end of the story, or both. The steps of the theme stay Candor's.
func (a *author) drawSwaps(from, to int) {
	// A new manager reconciles everything. That would be a resync after a hurried step, and have stock act on a mistake.
	settled := func(i int) bool { return !a.steps[i-1].hurried && !slices.Contains(a.steps[i-1].troubles, mistyped) }
	upgrade, rollBack := 1+a.IntN(from), to+a.IntN(len(a.steps)-to+1)
	if a.Chance(30) || !settled(upgrade) {
		upgrade = 0
	}
	if a.Chance(70) || !settled(rollBack) {
		rollBack = len(a.steps)
	}
	for i := range upgrade {
		a.steps[i].underStock = true
	}
	a.rollBackAt(rollBack)
}

// rollBackAt gives stock the rest of the story.
func (a *author) rollBackAt(first int) {
	for i := first; i < len(a.steps); i++ {
		a.steps[i].underStock, a.steps[i].troubles = true, append(a.steps[i].troubles, rolledBack)
	}
}

func (a *author) add(s step) {
	s.troubles = slices.Concat(s.troubles, a.lasting)
	a.steps = append(a.steps, s)
}

func (a *author) then(name string, do func(*run), troubles ...trouble) {
	a.add(step{name: name, do: do, troubles: troubles})
}

// briefly adds a step that the next one follows within a minute.
func (a *author) briefly(name string, do func(*run)) {
	a.add(step{name: name, do: do, hurried: true, pause: time.Minute})
}

func (a *author) newName(stem string) string {
	a.serial++
	return fmt.Sprint(stem, "-", a.serial)
}
