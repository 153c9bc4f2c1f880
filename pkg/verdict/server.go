// Package verdict says what the state of a server, a volume, a load balancer or a console means. It does no I/O.
// The controllers and the plugin share it, so that they use the same words.
package verdict

import (
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// IsInTransit reports whether a guest goes on running in a state other than ACTIVE.
func IsInTransit(state string) bool {
	return slices.Contains([]string{"MIGRATING", "PASSWORD", "VERIFY_RESIZE"}, state)
}

// Server is what its state is judged by.
type Server struct {
	// Actual is nil for a server that is known to be gone.
	Actual *cloud.Server
	// Ports are the spec's.
	Ports []infrav1.PortOpts
	// Served is set if the server has been ready.
	Served bool
	// Now is Nova's time.
	Now               time.Time
	BuildOverdueAfter time.Duration
}

// Cause says why the server does not serve, or is nil if it does.
func (s Server) Cause() *cause.Cause {
	state := cloud.StateDeleted
	if s.Actual != nil {
		state = s.Actual.Status
	}
	words := cause.Truncate(cause.Clean(state), 64)
	switch state {
	case cloud.StateActive:
		return nil
	case cloud.StateBuild:
		return s.ofBuild()
	case cloud.StateError:
		return s.ofError()
	case cloud.StateDeleted, cloud.StateSoftDeleted:
		return cause.New(api.InstanceDeletedReason, "%s: Nova says that it is %s", infrav1.ServerUnexpectedDeletedMessage, words)
	case "SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE":
		return cause.New(api.InstanceStoppedReason, "The server is in state %s", words)
	case "UNKNOWN", "":
		return cause.New(api.CloudUnavailableReason, "Nova gives the server's state as UNKNOWN: its host or cell does not report")
	}
	if IsInTransit(state) {
		if halted := s.Actual.Halted(); halted != "" {
			return cause.New(api.InstanceStoppedReason, "The server is in state %s, and is %s", words, halted)
		}
		// The guest runs, and a health check cannot tell one False from another.
		if s.Served {
			return nil
		}
	}
	return cause.New(api.InstanceNotReadyReason, "The server is in state %s", words)
}

func (s Server) ofBuild() *cause.Cause {
	if left := s.BuildOverdueAfter - s.Now.Sub(s.Actual.Created); left > 0 {
		return cause.New(api.InstanceBuildingReason, "Nova is building the server: it is in state BUILD").RetryIn(left + time.Second)
	}
	return cause.New(api.BuildOverdueReason, "The server is overdue: it has been in state BUILD for more than %s", s.BuildOverdueAfter)
}

func (s Server) ofError() *cause.Cause {
	isSpecial := func(port infrav1.PortOpts) bool { return ptr.Deref(port.VNICType, "normal") != "normal" }
	if slices.ContainsFunc(s.Ports, isSpecial) {
		return cause.OfFaultWithVNICType(s.Actual.Fault.Message)
	}
	return cause.OfFault(s.Actual.Fault.Message)
}

// Unconfirmed is for a server that Nova lacks, while the credentials may lead to the wrong place.
func Unconfirmed(where cloud.Location) *cause.Cause {
	return cause.New(api.InstanceUnconfirmedReason, "Nova does not know the server in project %s, region %q, and nothing shows that it ever lived there",
		where.Project, where.Region)
}

// PortLost is for a running server that lacks the spec's port with this index.
func PortLost(index int) *cause.Cause {
	return cause.New(api.PortDeletedReason, "The server has lost its port ports[%d]: it was deleted or detached", index)
}

// DeletionOverdue is for a server that Nova has agreed to delete.
func DeletionOverdue(server *cloud.Server, after time.Duration) *cause.Cause {
	state := cause.Clean(strings.TrimSuffix(server.Status+": "+server.Fault.Message, ": "))
	return cause.New(api.InstanceDeleteFailedReason, "Nova accepted the server's deletion more than %s ago, and still has it in state %s", after, state)
}

// ServerTakenByName is for a machine to which stock has given the server of a namesake.
func ServerTakenByName(server *cloud.Server) *cause.Cause {
	return &cause.Cause{Reason: api.NameConflictReason, Message: cause.New("",
		"A server named %q already exists and belongs to a machine in another namespace. Stock CAPO has taken it for this one too, and deletes it with either",
		cause.Clean(server.Name)).Message}
}
