package simulator

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// transition is an action that takes a server from one state to another.
type transition struct {
	// name is the action's in messages and in the server's list of actions.
	name string
	// from lists the VM states that allow it.
	from     string
	task, to string
}

var transitions = map[string]transition{
	"os-stop":        {"stop", "active error", "powering-off", "SHUTOFF"},
	"os-start":       {"start", "stopped", "powering-on", "ACTIVE"},
	"pause":          {"pause", "active", "pausing", "PAUSED"},
	"unpause":        {"unpause", "paused", "unpausing", "ACTIVE"},
	"suspend":        {"suspend", "active", "suspending", "SUSPENDED"},
	"resume":         {"resume", "suspended", "resuming", "ACTIVE"},
	"shelve":         {"shelve", "active stopped paused suspended", "shelving", "SHELVED_OFFLOADED"},
	"unshelve":       {"unshelve", "shelved shelved_offloaded", "unshelving", "ACTIVE"},
	"rescue":         {"rescue", "active stopped error", "rescuing", "RESCUE"},
	"unrescue":       {"unrescue", "rescued", "unrescuing", "ACTIVE"},
	"reboot":         {"reboot", "active stopped paused suspended error", "rebooting", "ACTIVE"},
	"restore":        {"restore", "soft-delete", "restoring", "ACTIVE"},
	"os-migrateLive": {"live-migration", "active", "migrating", "ACTIVE"},
	"migrate":        {"migrate", "active stopped", "resize_migrating", "VERIFY_RESIZE"},
	"resize":         {"resize", "active stopped", "resize_migrating", "VERIFY_RESIZE"},
	"rebuild":        {"rebuild", "active", "rebuilding", "ACTIVE"},
	"confirmResize":  {"confirmResize", "resized", "", "ACTIVE"},
}

func (c *call) actOnServer(s *server) *reply {
	var body map[string]json.RawMessage
	if refusal := decode(c, "", &body); refusal != nil {
		return refusal
	}
	for action := range body {
		switch action {
		case "lock", "unlock":
			s.locked = action == "lock"
			s.touch()
			c.record(s, action)
			return done(http.StatusAccepted)
		case "os-getConsoleOutput":
			return wrapped(http.StatusOK, "output", cmp.Or(s.owner.consoles[s.Name], "FAKE CONSOLE OUTPUT\nANOTHER\nLAST LINE"))
		case "os-resetState":
			return c.resetServerState(s)
		case "forceDelete":
			if refusal := c.checkUnlocked(s); refusal != nil {
				return refusal
			}
			c.startDeleting(s, false)
			return done(http.StatusAccepted)
		}
		if _, known := transitions[action]; !known {
			return badRequest("There is no such action: %s", action)
		}
		return c.startTransition(s, action)
	}
	return badRequest("Malformed request body")
}

func (c *call) resetServerState(s *server) *reply {
	if !c.isAdmin() {
		return policyForbids("os_compute_api:os-admin-actions:reset_state")
	}
	var asked struct{ State string }
	if refusal := decode(c, "os-resetState", &asked); refusal != nil {
		return refusal
	}
	if asked.State != "active" && asked.State != "error" {
		return badRequest("Invalid input for field/attribute state. Value: %s. '%[1]s' is not one of ['active', 'error']", asked.State)
	}
	state := serverStates[strings.ToUpper(asked.State)]
	state.power = s.state.power
	s.enter(state)
	c.record(s, "resetState")
	return done(http.StatusAccepted)
}

func (c *call) checkTransition(s *server, action string) *reply {
	t := transitions[action]
	cannot := func(field, value string) *reply {
		return novaError(http.StatusConflict, "Cannot '%s' instance %s while it is in %s %s", t.name, s.ID, field, value)
	}
	switch {
	case action == "os-migrateLive" && !c.isAdmin():
		return policyForbids("os_compute_api:os-migrate-server:migrate_live")
	case action == "migrate" && !c.isAdmin():
		return policyForbids("os_compute_api:os-migrate-server:migrate")
	case !slices.Contains(strings.Fields(t.from), s.state.vm):
		return cannot("vm_state", s.state.vm)
	case s.state.task != "":
		return cannot("task_state", s.state.task)
	case s.launched.IsZero():
		return novaError(http.StatusConflict, "Cannot '%s' instance %s while it is in launched_at None", t.name, s.ID)
	}
	return c.checkUnlocked(s)
}

func (c *call) startTransition(s *server, action string) *reply {
	if refusal := c.checkTransition(s, action); refusal != nil {
		return refusal
	}
	t := transitions[action]
	end := serverStates[t.to]
	switch action {
	case "rebuild":
		var asked struct{ ImageRef string }
		if refusal := decode(c, action, &asked); refusal != nil {
			return refusal
		}
		if s.imageID != "" {
			s.imageID = asked.ImageRef
		}
		s.enter(serverStates["REBUILD"])
	case "resize":
		if refusal := c.changeFlavor(s); refusal != nil {
			return refusal
		}
		fallthrough
	case "migrate":
		// A guest that was stopped stays so, and only its power state shows that.
		end.power = s.state.power
		s.enter(serverState{"RESIZE", s.state.vm, t.task, end.power})
	case "confirmResize":
		if stopped := serverStates["SHUTOFF"]; s.state.power == stopped.power {
			end = stopped
		}
	case "reboot":
		var asked struct{ Type string }
		if refusal := decode(c, action, &asked); refusal != nil {
			return refusal
		}
		if strings.EqualFold(asked.Type, "hard") {
			s.enter(serverStates["HARD_REBOOT"])
		} else {
			s.enter(serverStates["REBOOT"])
		}
	case "os-migrateLive":
		s.enter(serverStates["MIGRATING"])
	default:
		s.begin(t.task)
	}
	c.record(s, t.name)
	c.after(s.owner.settings.ActionTime, s.stillCurrent(func() {
		s.enter(end)
		if slices.Contains([]string{"rebuild", "resize", "migrate", "unshelve"}, action) {
			s.launched = s.updated
		}
	}))
	if action == "rebuild" {
		return wrapped(http.StatusAccepted, "server", c.viewServer(s))
	}
	if action == "confirmResize" {
		return done(http.StatusNoContent)
	}
	if action == "rescue" {
		return wrapped(http.StatusOK, "adminPass", hexID()[:12])
	}
	return done(http.StatusAccepted)
}

func (c *call) changeFlavor(s *server) *reply {
	var asked struct{ FlavorRef string }
	if refusal := decode(c, "resize", &asked); refusal != nil {
		return refusal
	}
	switch wanted := c.flavors.byID[asked.FlavorRef]; wanted {
	case nil:
		return badRequest("Invalid flavorRef provided.")
	case s.flavor:
		return badRequest("When resizing, instances must change flavor!")
	default:
		s.flavor = wanted
		return nil
	}
}

type instanceAction struct {
	Action    string   `json:"action"`
	ServerID  string   `json:"instance_uuid"`
	RequestID string   `json:"request_id"`
	UserID    string   `json:"user_id"`
	ProjectID string   `json:"project_id"`
	StartTime string   `json:"start_time"`
	Message   nullable `json:"message"`
}

func (c *call) record(s *server, action string) {
	s.actions = slices.Insert(s.actions, 0, instanceAction{
		Action: action, ServerID: s.ID, RequestID: c.requestID, UserID: c.token.user.ID, ProjectID: c.project.ID, StartTime: s.owner.stamp(microseconds),
	})
}

// listInstanceActions also knows deleted servers, from microversion 2.21.
func (c *call) listInstanceActions() *reply {
	s, ok := c.servers.find(c, c.id())
	if !ok || (!s.deleted.IsZero() && (c.microversion < 21 || !s.scheduled)) {
		return serverNotFound(c.id())
	}
	return wrapped(http.StatusOK, "instanceActions", orEmpty(s.actions))
}
