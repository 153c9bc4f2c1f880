package simulator

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
)

type securityGroup struct {
	neutronResource
	Stateful bool            `json:"stateful"`
	Rules    []*securityRule `json:"security_group_rules"`
}

type securityRule struct {
	neutronResource
	trafficMatch
	GroupID string `json:"security_group_id"`
}

type trafficMatch struct {
	Direction     string     `json:"direction"`
	EtherType     string     `json:"ethertype"`
	Protocol      nullable   `json:"protocol"`
	PortMin       portNumber `json:"port_range_min"`
	PortMax       portNumber `json:"port_range_max"`
	RemoteGroupID nullable   `json:"remote_group_id"`
	RemotePrefix  nullable   `json:"remote_ip_prefix"`
}

// portNumber is null in JSON when zero.
type portNumber int

// MarshalJSON implements json.Marshaler.
func (n portNumber) MarshalJSON() ([]byte, error) {
	if n == 0 {
		return []byte("null"), nil
	}
	return encode(int(n)), nil
}

var (
	securityGroupKind = kind[*securityGroup]{
		"/v2.0/security-groups", "security_group", "security_groups", func(r *region) *table[*securityGroup] { return &r.securityGroups },
		neutronNotFound("SecurityGroupNotFound", "Security group %s does not exist"),
	}
	ruleKind = kind[*securityRule]{
		"/v2.0/security-group-rules", "security_group_rule", "security_group_rules", func(r *region) *table[*securityRule] { return &r.rules },
		neutronNotFound("SecurityGroupRuleNotFound", "Security group rule %s does not exist"),
	}
)

func securityGroupRoutes() routes {
	all := neutronRoutes(securityGroupKind, (*call).createSecurityGroup, nil, (*call).deleteSecurityGroup)
	all["GET "+securityGroupKind.path] = func(c *call) *reply {
		c.defaultSecurityGroup(c.project)
		return securityGroupKind.list(c, search(c, &c.securityGroups))
	}
	maps.Copy(all, ruleKind.routes((*call).createRules, nil, func(c *call, rule *securityRule) *reply {
		c.removeRule(rule)
		return done(http.StatusNoContent)
	}))
	return all
}

// defaultSecurityGroup makes the group when it is first needed, as Neutron does.
func (r *region) defaultSecurityGroup(owner *Project) *securityGroup {
	for _, g := range r.securityGroups.byProject[owner.ID] {
		if g.Name == "default" {
			return g
		}
	}
	g := &securityGroup{Stateful: true}
	g.Name, g.Description = "default", "Default security group"
	g.initialize(owner)
	r.addSecurityGroup(g)
	r.addOpenRules(g, trafficMatch{Direction: "ingress", RemoteGroupID: nullable(g.ID)})
	return g
}

func (r *region) addSecurityGroup(g *securityGroup) {
	r.securityGroups.add(g)
	r.addOpenRules(g, trafficMatch{Direction: "egress"})
}

func (r *region) addOpenRules(g *securityGroup, match trafficMatch) {
	for _, match.EtherType = range []string{"IPv4", "IPv6"} {
		rule := &securityRule{trafficMatch: match, GroupID: g.ID}
		rule.initialize(g.owner)
		g.Rules = append(g.Rules, r.rules.add(rule))
	}
}

func (c *call) createSecurityGroup() *reply {
	g := &securityGroup{Stateful: true}
	if refusal := decodeCreation(c, securityGroupKind, g); refusal != nil {
		return refusal
	}
	c.addSecurityGroup(g)
	return securityGroupKind.show(http.StatusCreated, g)
}

func (c *call) deleteSecurityGroup(g *securityGroup) *reply {
	if g.Name == "default" && !c.isAdmin() {
		return neutronError(http.StatusConflict, "SecurityGroupCannotRemoveDefault", "Insufficient rights for removing default security group.")
	}
	if len(c.ports.where(func(p *port) bool { return slices.Contains(p.SecurityGroups, g.ID) })) > 0 {
		return neutronError(http.StatusConflict, "SecurityGroupInUse", "Security Group %s in use.", g.ID)
	}
	for _, rule := range c.rules.where(func(rule *securityRule) bool { return rule.GroupID == g.ID || string(rule.RemoteGroupID) == g.ID }) {
		c.removeRule(rule)
	}
	c.securityGroups.remove(g)
	return done(http.StatusNoContent)
}

// createRules makes one rule, or all or none of a list.
func (c *call) createRules() *reply {
	var asked []json.RawMessage
	if decode(c, ruleKind.plural, &asked) != nil {
		rule, refusal := c.addRule()
		return cmp.Or(refusal, ruleKind.show(http.StatusCreated, rule))
	}
	var made []*securityRule
	for _, body := range asked {
		c.body = encode(map[string]json.RawMessage{ruleKind.singular: body})
		rule, refusal := c.addRule()
		if refusal == nil {
			made = append(made, rule)
			if rule.GroupID == made[0].GroupID {
				continue
			}
			refusal = badRule("SecurityGroupNotSingleGroupRules", "Only allowed to update rules for one security profile at a time")
		}
		for _, undone := range made {
			c.removeRule(undone)
		}
		return refusal
	}
	return wrapped(http.StatusCreated, ruleKind.plural, made)
}

func (c *call) addRule() (*securityRule, *reply) {
	rule := &securityRule{trafficMatch: trafficMatch{EtherType: "IPv4"}}
	if refusal := decodeCreation(c, ruleKind, rule); refusal != nil {
		return nil, refusal
	}
	if refusal := c.checkRule(rule); refusal != nil {
		return nil, refusal
	}
	g, ok := c.securityGroups.find(c, rule.GroupID)
	if !ok {
		return nil, securityGroupKind.notFound(rule.GroupID)
	}
	if i := slices.IndexFunc(g.Rules, func(other *securityRule) bool { return other.trafficMatch == rule.trafficMatch }); i >= 0 {
		return nil, neutronError(http.StatusConflict, "SecurityGroupRuleExists", "Security group rule already exists. Rule id is %s.", g.Rules[i].ID)
	}
	g.Rules = append(g.Rules, c.rules.add(rule))
	return rule, nil
}

func (r *region) removeRule(rule *securityRule) {
	g := r.securityGroups.byID[rule.GroupID]
	g.Rules = without(g.Rules, rule)
	r.rules.remove(rule)
}
