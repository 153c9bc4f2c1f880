package cloud

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/capo-candor/candor/api"
)

// longestText is the limit on a description, and on a value of metadata.
const longestText = 255

// Stamp is the part of a server's or volume's metadata, or of another resource's description, that says who made it.
type Stamp struct {
	Owner   string `json:"candor-owner"`
	Attempt string `json:"candor-attempt"`
	// For is namespace/cluster, or namespace/cluster/machine. It is for people, and decides no ownership.
	For string `json:"candor-for"`
}

// AttemptNumber is 0 for a stamp that names no attempt.
func (s Stamp) AttemptNumber() int {
	number, _ := strconv.Atoi(s.Attempt) // Anyone in the project can edit metadata.
	return number
}

var descriptionStamp = regexp.MustCompile(`(?:\[` + api.ForStampKey + `=([^\]]+)\] )?(?:\[` + api.AttemptStampKey + `=(\d+)\] )?\[` + api.OwnerStampKey + `=([^\]]+)\]$`)

// StampIn reads the stamp at the end of a description.
func StampIn(description string) Stamp {
	if match := descriptionStamp.FindStringSubmatch(description); match != nil {
		return Stamp{Owner: match[3], Attempt: match[2], For: match[1]}
	}
	return Stamp{}
}

// Unstamped returns a description as it was before its stamp was added.
func Unstamped(description string) string {
	return strings.TrimSpace(descriptionStamp.ReplaceAllString(description, ""))
}

// AppendTo leaves out what the description has no room for: first For, then the whole stamp.
// A resource without one is known by name, like stock's.
func (s Stamp) AppendTo(description string) string {
	part := func(key, value string) string {
		if value == "" {
			return ""
		}
		return " [" + key + "=" + value + "]"
	}
	ownership := part(api.AttemptStampKey, s.Attempt) + " [" + api.OwnerStampKey + "=" + s.Owner + "]"
	for _, suffix := range []string{part(api.ForStampKey, s.For) + ownership, ownership} {
		if utf8.RuneCountInString(description+suffix) <= longestText {
			return description + suffix
		}
	}
	return description
}

// AddTo puts the stamp into metadata. For is cut to fit, and gives way to a user's key of that name.
func (s Stamp) AddTo(metadata map[string]string) {
	metadata[api.OwnerStampKey], metadata[api.AttemptStampKey] = s.Owner, s.Attempt
	if _, taken := metadata[api.ForStampKey]; !taken {
		metadata[api.ForStampKey] = s.For[:min(len(s.For), longestText)]
	}
}
