// Package ownership has the one rule for what an object may do to a resource in the cloud.
package ownership

import "github.com/capo-candor/candor/pkg/cloud"

// Maker is who made a cloud resource, as far as can be told.
type Maker int

// The makers.
const (
	// Unknown is a person or another tool.
	Unknown Maker = iota
	// Stock means no stamp, and the name, description or record that stock CAPO gives what it makes for this object.
	Stock
	// Ours means this object's stamp.
	Ours
	// Another means another object's stamp or record.
	Another
)

// MakerOf reads a stamp. likeStocks tells whether the resource looks like one that stock made for the token's object.
func MakerOf(stamp cloud.Stamp, token string, likeStocks bool) Maker {
	switch {
	case stamp.Owner == "" && likeStocks:
		return Stock
	case stamp.Owner == "":
		return Unknown
	case stamp.Owner == token:
		return Ours
	default:
		return Another
	}
}

// Act is what a request would do to a resource.
type Act int

// The acts.
const (
	// Adopt takes a resource over because of its name.
	Adopt Act = iota
	// Move attaches it to something else, or detaches it.
	Move
	Delete
)

// Evidence is what is known of a resource when an object is about to act on it.
type Evidence struct {
	Maker Maker
	// OtherProject is set if it is not in the object's project.
	OtherProject bool
	// Supplied is set if the object's spec names it. That is the user's leave to use it, and never to delete it.
	Supplied bool
	// UsedBy names something else that uses it or names it, such as "port 1f0c".
	UsedBy string
	// Changed says what a person has done to it, such as "detached" or "renamed".
	Changed string
}

// Objection is the one ownership rule. It returns a sentence that says why the act is forbidden, or "" if it is allowed.
func (e Evidence) Objection(act Act) string {
	switch {
	case e.Supplied && act == Delete:
		return "The spec supplies it"
	case e.Supplied:
		return ""
	case e.OtherProject:
		return "It is in another project"
	case e.Maker == Another:
		return "It was made for another object"
	case e.UsedBy != "":
		return "It is used by " + e.UsedBy
	case act == Adopt:
		return ""
	case e.Maker == Unknown:
		return "Nothing shows that it was made for this object"
	case e.Changed != "" && act == Delete:
		return "Somebody has " + e.Changed + " it"
	default:
		return ""
	}
}

// Allows reports whether the rule has no objection.
func (e Evidence) Allows(act Act) bool { return e.Objection(act) == "" }
