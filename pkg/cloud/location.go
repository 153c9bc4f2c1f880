package cloud

import (
	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Location is where an object's resources are. The zero value means unknown.
type Location struct{ Project, Region string }

// LocationIn returns the location that an object's annotations record.
func LocationIn(annotations map[string]string) Location {
	return Location{Project: annotations[api.ProjectAnnotation], Region: annotations[api.RegionAnnotation]}
}

// Known reports whether the location is on record.
func (l Location) Known() bool { return l != Location{} }

// Location is where the connection leads.
func (c *Connection) Location() Location { return Location{Project: c.ProjectID, Region: c.Region} }

// WrongLocation is the cause for credentials that lead elsewhere than to where an object's resources are.
func WrongLocation(credentials, resources Location) *cause.Cause {
	return cause.New(api.WrongProjectReason, "The credentials are for project %s in region %q, but the resources are in project %s in region %q",
		credentials.Project, credentials.Region, resources.Project, resources.Region)
}

// EmptyLocation is the cause for credentials that find nothing of an object whose location is not on record.
func EmptyLocation(credentials Location) *cause.Cause {
	return cause.New(api.WrongProjectReason, "The credentials are for project %s in region %q, which has none of the resources that were made",
		credentials.Project, credentials.Region)
}
