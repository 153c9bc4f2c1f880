package preflight

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/pkg/cause"
)

// values finds what no cloud or no CRD accepts, without asking either. Its paths are from the spec, as v1beta1 names them.
type values struct {
	*findings
	from source
}

// longestText is Neutron's and Nova's limit on a name, a description, a tag or an item of metadata.
const longestText = 255

func item(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }

// require reports a field unless something holds. The format goes on from the field's name.
func (v values) require(holds bool, field, format string, args ...any) bool {
	if !holds {
		v.add(cause.New(InvalidManifestReason, "%s %s", v.from.spelt(field), fmt.Sprintf(format, args...)), v.from.field(field))
		v.malformed[v.from.field(field)] = true
	}
	return holds
}

// address returns the zero value for what is none.
func (v values) address(field, text string) netip.Addr {
	parsed, err := netip.ParseAddr(text)
	v.require(err == nil, field, "is %q, which is not one IP address", text)
	return parsed
}

// prefix returns the zero value for what is none.
func (v values) prefix(field, text string) netip.Prefix {
	parsed, err := netip.ParsePrefix(text)
	v.require(err == nil, field, "is %q, which is not a CIDR", text)
	return parsed
}

// addressOrPrefix returns the first address, or the zero value.
func (v values) addressOrPrefix(field, text string) netip.Addr {
	if strings.Contains(text, "/") {
		return v.prefix(field, text).Addr()
	}
	parsed, err := netip.ParseAddr(text)
	v.require(err == nil, field, "is %q, which is neither an IP address nor a CIDR", text)
	return parsed
}

func (v values) optionalAddress(field string, text *string) netip.Addr {
	if text == nil {
		return netip.Addr{}
	}
	return v.address(field, *text)
}

func (v values) optionalMAC(field string, text *string) {
	if text != nil {
		_, err := net.ParseMAC(*text)
		v.require(err == nil, field, "is %q, which is not a MAC address", *text)
	}
}

func (v values) between(field string, number, least, most int) bool {
	return v.require(least <= number && number <= most, field, "is %d, and must be from %d to %d", number, least, most)
}

func (v values) oneOf(field, text string, allowed ...string) bool {
	return v.require(slices.Contains(allowed, text), field, "is %q, and must be one of %s", text, strings.Join(allowed, ", "))
}

func (v values) short(field, text string) {
	v.require(utf8.RuneCountInString(text) <= longestText, field, "is longer than %d characters", longestText)
}

func (v values) neutronTags(field string, tags []string) {
	for i, tag := range tags {
		v.short(item(field, i), tag)
		v.require(!slices.Contains(tags[:i], tag), item(field, i), "repeats %q", tag)
	}
}

// param checks a field that picks a resource. Whether that exists takes a look-up.
func (v values) param(field string, id *string, hasFilter, filterIsEmpty bool) {
	var sound bool
	switch {
	case id != nil && hasFilter:
		sound = v.require(false, field, "has both an id and a filter, and takes one")
	case id != nil:
		sound = v.require(uuid.Validate(*id) == nil, field+".id", "is %q, which is not a UUID", *id)
	default:
		sound = v.require(hasFilter && !filterIsEmpty, field, "needs an id, or a filter that is not empty")
	}
	if !sound {
		v.malformed[v.from.field(field)] = true
	}
}

func (v values) network(field string, p *infrav1.NetworkParam) {
	if p != nil {
		v.param(field, p.ID, p.Filter != nil, p.Filter.IsZero())
	}
}

func (v values) subnet(field string, p *infrav1.SubnetParam) {
	if p != nil {
		v.param(field, p.ID, p.Filter != nil, p.Filter.IsZero())
	}
}

func (v values) subnets(field string, params []infrav1.SubnetParam) {
	v.require(len(params) <= 2, field, "has %d subnets, and takes two at most", len(params))
	for i := range params {
		v.subnet(item(field, i), &params[i])
	}
}

func (v values) securityGroups(field string, params []infrav1.SecurityGroupParam) {
	for i, p := range params {
		v.param(item(field, i), p.ID, p.Filter != nil, p.Filter.IsZero())
	}
}

// uncheckedFields are those of which only a create tells whether they work.
var uncheckedFields = map[string]string{
	"controlPlaneEndpoint.host":                "whether it leads to the control planes",
	"ports[].hostID":                           "by default only an administrator may set it",
	"ports[].profile":                          "by default only an administrator may set it",
	"ports[].valueSpecs":                       "what they mean depends on Neutron's extensions",
	"schedulerHintAdditionalProperties[].name": "what it means depends on Nova's filters",
}

// leave notes a field that the manifests set, and that cannot be checked.
func (v values) leave(isSet bool, field string) {
	if isSet {
		v.skip(field + ": " + uncheckedFields[field] + ".")
	}
}
