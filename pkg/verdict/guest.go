package verdict

import (
	"net/http"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/console"
)

const noNode = "The server runs, and has no Node yet. "

// AwaitingNode is the wait of a running server, with a sentence on what is known.
func AwaitingNode(known string) *cause.Cause {
	return cause.New(api.WaitingForNodeReason, "%s", noNode+known)
}

// Console explains a running server without a Node by its console log.
func Console(log string) *cause.Cause { return ofBoot(console.Diagnose(log)) }

func ofBoot(found console.Verdict) *cause.Cause {
	switch {
	case found.Kind != "":
		return cause.New(string(found.Kind), "%s", found.Message)
	case found.Joined:
		return AwaitingNode("Its console log shows a successful bootstrap, so check that the cloud controller manager runs and sets the providerID")
	default:
		return AwaitingNode("Its console log shows no cause so far")
	}
}

// NoConsole explains a refusal of the console log that asking again would meet too. It is nil for any other error.
func NoConsole(err error) *cause.Cause {
	lasts := cause.HasStatus(err, http.StatusNotImplemented) || cause.HasStatus(err, http.StatusForbidden) || cause.IsNotFound(err) ||
		cause.Of(err).Reason == api.AccessRuleMissingReason
	if !lasts {
		return nil
	}
	return cause.New(api.ConsoleUnavailableReason, noNode+"Nova gives no console log for it: %s", cause.Words(err))
}

// UnmatchedNode explains a Node that has registered, and that Cluster API has not matched to its machine.
func UnmatchedNode(providerID, wanted string) *cause.Cause {
	switch {
	case providerID == "":
		return cause.New(api.NodeWithoutProviderIDReason, "The Node has registered, but has no providerID: the cloud controller manager has not initialised it")
	case wanted != "" && providerID != wanted:
		return cause.New(api.NodeWithoutProviderIDReason, "The Node has registered, but its providerID is not the machine's: the cloud controller manager or the kubelet sets another")
	default:
		return cause.New(api.WaitingForNodeReason, "The Node has registered, and Cluster API has yet to match it to the machine")
	}
}
