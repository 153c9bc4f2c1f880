package console

import "slices"

// facts is a set of things that a log has shown.
type facts uint32

const (
	newBoot      facts = 1 << iota
	userland           // the kernel has started init
	multiUser          // the system is past any emergency shell
	address            // an interface has an address
	userData           // the user data has arrived
	accepted           // the user data was understood
	downloaded         // a request of Ignition was answered
	filesWritten       // Ignition has done its work
	toolRuns           // kubeadm, or the installer of RKE2 or k3s, has started
	checked            // kubeadm's preflight checks have passed
	apiReached         // the API server has answered
	discovered         // the API server has accepted the token
	prepared           // the images are there, and kubeadm sets up the node
	nodeUp             // the kubelet, or the service of RKE2 or k3s, is up
	joined

	waitFailed // systemd gave up waiting for the network
	noAddress  // cloud-init has listed the interfaces, and none has an address
	noRoute    // a request for metadata could not be sent
	failure    // a cause was found
	finished   // cloud-init has ended
)

// A step of the bootstrap proves the steps before it, whose lines may be cut off or never printed.
const (
	upToAccepted   = userland | userData | accepted
	upToToolRuns   = upToAccepted | multiUser | toolRuns
	upToChecked    = upToToolRuns | checked
	upToAPIReached = upToChecked | address | apiReached
	upToDiscovered = upToAPIReached | discovered
	upToPrepared   = upToDiscovered | prepared
	upToNodeUp     = upToPrepared | nodeUp
)

// history follows a log from its start.
type history struct {
	// boot is what the current boot has shown.
	boot       facts
	everJoined bool
	// open holds the causes that are not overcome, earliest first and at most one for a rule.
	open []finding
}

type finding struct {
	match
	confirmed bool
}

// read takes the matches of one entry. Of those for one mark, the first that applies is used.
func (h *history) read(found []match) {
	used := -1
	for _, m := range found {
		if m.offset == used || h.boot&m.unless != 0 || (m.given != 0 && h.boot&m.given == 0) {
			continue
		}
		used = m.offset
		h.learn(m.proves)
		// After the join only a crash matters: a later command may fail and do the Node no harm.
		if m.kind != "" && (h.boot&joined == 0 || m.kind == GuestBootFailed) {
			h.note(m)
		}
	}
}

func (h *history) learn(shown facts) {
	switch {
	case shown&newBoot != 0:
		// Confirmed causes stay, since cloud-init does not repeat a failed bootstrap after a reboot.
		h.boot = 0
		h.open = slices.DeleteFunc(h.open, func(f finding) bool { return !f.confirmed })
	case shown&address != 0:
		h.boot &^= waitFailed | noAddress | noRoute
	case shown&noAddress != 0:
		h.boot &^= address
	}
	h.boot |= shown
	h.everJoined = h.everJoined || shown&joined != 0

	h.open = slices.DeleteFunc(h.open, func(f finding) bool { return shown&(f.until|joined) != 0 })
	for i := range h.open {
		if shown&h.open[i].confirm != 0 {
			h.open[i].confirmed = true
		}
	}
}

func (h *history) note(m match) {
	if !slices.ContainsFunc(h.open, func(f finding) bool { return f.rule == m.rule }) {
		h.open = append(h.open, finding{match: m, confirmed: m.confirm == 0})
	}
	if m.confirm == 0 {
		h.learn(failure)
	}
}

func (h *history) verdict() Verdict {
	for _, vague := range []bool{false, true} {
		for _, f := range h.open {
			if f.confirmed && f.vague == vague {
				return Verdict{Kind: f.kind, Message: f.message}
			}
		}
	}
	return Verdict{Joined: h.everJoined}
}
