package fleet

import (
	"fmt"
	"slices"
	"testing"

	"github.com/capo-candor/candor/pkg/cloud"
)

func TestAPollKeepsFewServersOfOneToken(t *testing.T) {
	p := &poll{unseen: map[string]bool{"watched": true}, room: map[string]int{"token": duplicatesPerOwner}}
	var page []cloud.Server
	for i := range 1000 {
		status := map[bool]string{true: cloud.StateDeleted, false: cloud.StateActive}[i < 500]
		page = append(page, cloud.Server{ID: fmt.Sprint(i), Status: status, Stamp: cloud.Stamp{Owner: "token"}})
	}

	p.add(append(page, cloud.Server{ID: "watched", Stamp: cloud.Stamp{Owner: "token"}}))

	var kept []string
	for _, server := range p.servers {
		kept = append(kept, server.ID)
	}
	if want := []string{"500", "501", "502", "watched"}; !slices.Equal(kept, want) {
		t.Errorf("kept %v, not %v", kept, want)
	}
}
