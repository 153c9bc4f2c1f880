package diagnosis

import (
	"fmt"

	"github.com/capo-candor/candor/pkg/cause"
)

// QuorumRisk is a host whose loss would cost a control plane its quorum.
type QuorumRisk struct {
	// Sharing names the control planes on that host, and Members counts all.
	Sharing []string
	Members int
}

// QuorumRiskOf is given the machines of one cluster. It returns nil unless control planes share a host, and the others are no majority.
func QuorumRiskOf(machines []Machine) *QuorumRisk {
	var risk QuorumRisk
	onHost := map[string][]string{}
	for _, m := range machines {
		isLost := !m.Deleted.IsZero() || m.Finding != nil && m.Finding.Level == Failed
		switch {
		case isLost:
		case m.Host != "":
			risk.Members++
			onHost[m.Host] = append(onHost[m.Host], m.Name)
			if len(onHost[m.Host]) > len(risk.Sharing) {
				risk.Sharing = onHost[m.Host]
			}
		case m.Group == ControlPlaneGroup && m.Ready():
			// An unknown host counts as one of its own.
			risk.Members++
		}
	}
	if others := risk.Members - len(risk.Sharing); len(risk.Sharing) < 2 || others > risk.Members/2 {
		return nil
	}
	return &risk
}

func (r QuorumRisk) String() string {
	return fmt.Sprintf("The loss of one host would cost the control plane its quorum: %d of its %d machines share a host (%s).",
		len(r.Sharing), r.Members, cause.ListNames(r.Sharing, 10))
}
