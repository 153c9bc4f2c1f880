package ownership

import (
	"testing"

	"github.com/capo-candor/candor/pkg/cloud"
)

func TestRule(t *testing.T) {
	for name, c := range map[string]struct {
		evidence            Evidence
		adopt, move, delete bool
	}{
		"our own":                        {Evidence{Maker: Ours}, true, true, true},
		"stock's":                        {Evidence{Maker: Stock}, true, true, true},
		"a person's, of the right name":  {Evidence{Maker: Unknown}, true, false, false},
		"another object's":               {Evidence{Maker: Another}, false, false, false},
		"in another project":             {Evidence{Maker: Stock, OtherProject: true}, false, false, false},
		"ours, but used by another":      {Evidence{Maker: Ours, UsedBy: "port 1"}, false, false, false},
		"ours, but detached by a person": {Evidence{Maker: Ours, Changed: "detached"}, true, true, false},
		"ours, and now in the spec":      {Evidence{Maker: Ours, Supplied: true}, true, true, false},
		"another's, and in the spec":     {Evidence{Maker: Another, Supplied: true, UsedBy: "port 1"}, true, true, false},
	} {
		for act, allowed := range map[Act]bool{Adopt: c.adopt, Move: c.move, Delete: c.delete} {
			if c.evidence.Allows(act) != allowed {
				t.Errorf("%s: act %d has the objection %q", name, act, c.evidence.Objection(act))
			}
		}
	}
}

func TestAStampOutweighsLooks(t *testing.T) {
	for _, c := range []struct {
		stamp, token string
		likeStocks   bool
		want         Maker
	}{
		{"", "", false, Unknown},
		{"", "mine", true, Stock},
		{"mine", "mine", false, Ours},
		{"theirs", "mine", true, Another},
		{"theirs", "", true, Another},
	} {
		if got := MakerOf(cloud.Stamp{Owner: c.stamp}, c.token, c.likeStocks); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
