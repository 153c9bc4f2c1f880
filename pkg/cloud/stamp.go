package cloud

import (
	"regexp"
	"strconv"
	"unicode/utf8"

	"github.com/capo-candor/candor/api"
)

// Stamp is the part of a server's or volume's metadata, or of another resource's description, that says who made it.
type Stamp struct {
	Owner   string `json:"candor-owner"`
	Attempt string `json:"candor-attempt"`
}

// AttemptNumber is 0 for a stamp that names no attempt.
func (s Stamp) AttemptNumber() int {
	number, _ := strconv.Atoi(s.Attempt) // Anyone in the project can edit metadata.
	return number
}

var descriptionStamp = regexp.MustCompile(`(?:\[` + api.AttemptStampKey + `=(\d+)\] )?\[` + api.OwnerStampKey + `=([^\]]+)\]$`)

// Stamp is empty for a port that has none.
func (p *Port) Stamp() Stamp { return StampIn(p.Description) }

// StampIn reads the stamp at the end of a description.
func StampIn(description string) Stamp {
	if match := descriptionStamp.FindStringSubmatch(description); match != nil {
		return Stamp{Owner: match[2], Attempt: match[1]}
	}
	return Stamp{}
}

// Owner returns the port's owner token, if it has one.
func (p *Port) Owner() string { return p.Stamp().Owner }

// AppendTo leaves the stamp off a description that has no room for it. Such a resource is known by name, like stock's.
func (s Stamp) AppendTo(description string) string {
	const longest = 255
	stamped := description
	if s.Attempt != "" {
		stamped += " [" + api.AttemptStampKey + "=" + s.Attempt + "]"
	}
	if stamped += " [" + api.OwnerStampKey + "=" + s.Owner + "]"; utf8.RuneCountInString(stamped) > longest {
		return description
	}
	return stamped
}
