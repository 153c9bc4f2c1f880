package cloud_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/capo-candor/candor/pkg/cloud"
)

func TestADescriptionKeepsAsMuchOfTheStampAsFits(t *testing.T) {
	whole := cloud.Stamp{Owner: "token", Attempt: "2", For: "team/prod/worker"}
	for length, want := range map[int]cloud.Stamp{0: whole, 185: whole, 186: {Owner: "token", Attempt: "2"}, 215: {Owner: "token", Attempt: "2"}, 216: {}} {
		description := strings.Repeat("é", length)
		stamped := whole.AppendTo(description)
		if got := cloud.StampIn(stamped); got != want || !strings.HasPrefix(stamped, description) {
			t.Errorf("%d characters: got %+v, want %+v", length, got, want)
		}
	}
}

func TestMetadataIsStampedWithinItsLimits(t *testing.T) {
	stamp := cloud.Stamp{Owner: "token", Attempt: "2", For: strings.Repeat("x", 300)}
	plain, users := map[string]string{}, map[string]string{"candor-for": "mine"}
	stamp.AddTo(plain)
	stamp.AddTo(users)
	want := []map[string]string{
		{"candor-owner": "token", "candor-attempt": "2", "candor-for": strings.Repeat("x", 255)},
		{"candor-owner": "token", "candor-attempt": "2", "candor-for": "mine"},
	}
	if diff := cmp.Diff(want, []map[string]string{plain, users}); diff != "" {
		t.Error(diff)
	}
}
