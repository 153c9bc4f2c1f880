package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// This file tells what a reconcile has done to a cluster that had served. Upstream has no Event for much of that.

func (s *subject) announceChanges() {
	if changes := s.changes(); len(changes) > 0 && s.infra.Status.Ready && !s.Deleting() {
		s.Events.Note(s.infra, api.SyncedEvent, "%s", cause.New("", "To match the spec, Candor has %s", strings.Join(changes, "; ")).Message)
	}
}

// changes leaves out the bastion's birth, and the writes that upstream repeats at every reconcile.
func (s *subject) changes() (words []string) {
	for _, write := range s.Writes {
		if change := s.describeWrite(write); change != "" {
			words = append(words, change)
		}
	}
	return append(words, s.ruleChanges()...)
}

func (s *subject) describeWrite(write wrapper.Exchange) string {
	switch kind := write.Kind; {
	case write.Action == "add_router_interface":
		return "put back the router's interface on the subnet"
	case write.Action == "tags" && kind == cloud.SecurityGroupKind && !s.HasCreated(kind, write.ID):
		return "put back the tags of security group " + write.ID
	case write.Action != "", kind == cloud.RuleKind, write.Method == http.MethodDelete:
		return ""
	case kind == cloud.FloatingIPKind && write.Method == http.MethodPut:
		return s.attached[write.ID]
	case write.Method == http.MethodPost && kind != cloud.FloatingIPKind:
		return fmt.Sprintf("%s %s %s", s.verbForNew(), kind.Noun(), cause.Clean(cmp.Or(write.Made.Name, write.Made.ID)))
	default:
		return updates[kind]
	}
}

var updates = map[cloud.Kind]string{
	cloud.SubnetKind:   "set the subnet's DNS servers",
	cloud.ListenerKind: "set a listener's allowed CIDRs",
	cloud.MonitorKind:  "set a health monitor's timing",
}

// verbForNew claims a loss only if the spec is the same as when the cluster was last whole.
func (s *subject) verbForNew() string {
	if last := s.memory.reconciled; last != nil && equality.Semantic.DeepEqual(last.spec, &s.infra.Spec) {
		return "put back"
	}
	return "added"
}

// noteAttached is told of each floating IP that upstream attaches.
func (s *subject) noteAttached(id, address string) {
	if address == s.bastionAddress() || !s.atBastion() {
		s.attached[id] = "attached floating IP " + cause.Clean(address) + " again"
	}
}

// ruleChanges passes over a new group, which has all of its rules to get.
func (s *subject) ruleChanges() (words []string) {
	for _, name := range slices.Sorted(maps.Keys(s.groupsInUse)) {
		group := s.groupsInUse[name]
		if s.HasCreated(cloud.SecurityGroupKind, group.ID) {
			continue
		}
		for _, rule := range s.newRules {
			if rule.SecGroupID == group.ID {
				words = append(words, fmt.Sprintf("%s the rule %q in security group %s", s.verbForNew(), describeRule(rule), name))
			}
		}
		for _, rule := range group.Rules {
			if slices.Contains(s.removedRules, rule.ID) {
				words = append(words, fmt.Sprintf("removed the rule %q from security group %s", describeRule(rule), name))
			}
		}
	}
	return words
}

func describeRule(rule rules.SecGroupRule) string {
	words := []string{rule.Direction, rule.EtherType, rule.Protocol}
	switch {
	case rule.PortRangeMin != rule.PortRangeMax:
		words = append(words, fmt.Sprintf("%d-%d", rule.PortRangeMin, rule.PortRangeMax))
	case rule.PortRangeMin != 0:
		words = append(words, strconv.Itoa(rule.PortRangeMin))
	}
	if peer := cmp.Or(rule.RemoteIPPrefix, rule.RemoteGroupID); peer != "" {
		words = append(words, "for", peer)
	}
	return cause.Clean(strings.Join(words, " "))
}
