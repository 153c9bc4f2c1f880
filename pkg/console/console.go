// Package console reads a guest's console log and says why its bootstrap failed.
//
// A guest controls its console, and prints secrets there. So a message is one of
// our own sentences, and takes from the log only small numbers and words that
// the table of rules lists.
package console

// Kind is a cause that a console can show, named as the condition's reason.
type Kind string

// The kinds of cause, roughly in the order in which a boot meets them.
const (
	GuestBootFailed       Kind = "GuestBootFailed"
	GuestNetworkDown      Kind = "GuestNetworkDown"
	MetadataUnreachable   Kind = "MetadataUnreachable"
	UserDataRejected      Kind = "UserDataRejected"
	IgnitionFailed        Kind = "IgnitionFailed"
	BootstrapToolMissing  Kind = "BootstrapToolMissing"
	PreflightFailed       Kind = "PreflightFailed"
	VersionSkew           Kind = "VersionSkew"
	ImagePullFailed       Kind = "ImagePullFailed"
	APIServerUnreachable  Kind = "APIServerUnreachable"
	JoinTokenInvalid      Kind = "JoinTokenInvalid"
	ControlPlaneUnhealthy Kind = "ControlPlaneUnhealthy"
	EtcdJoinFailed        Kind = "EtcdJoinFailed"
	CertificateInvalid    Kind = "CertificateInvalid"
	GuestDiskFull         Kind = "GuestDiskFull"
	BootstrapScriptFailed Kind = "BootstrapScriptFailed"
)

// Verdict is what a log shows. The zero value is a log that shows neither a cause nor success.
type Verdict struct {
	// Kind is empty if the log shows no cause.
	Kind Kind
	// Message is one sentence, the same for all machines with this cause. It is empty if Kind is.
	Message string
	// Joined is set if the bootstrap succeeded and no cause followed. Kind is then empty.
	Joined bool
}

// Diagnose returns the earliest cause in the log that was never overcome.
// The log may start and end anywhere, and hold several boots. Time is linear in its length.
func Diagnose(log string) Verdict {
	var h history
	for _, entry := range entries(log) {
		h.read(matches(entry))
	}
	return h.verdict()
}
