// Package cause turns whatever holds a machine up, be it an answer of the cloud,
// a Nova fault or a plain wait, into a reason, a message and a retry class.
package cause

import (
	"fmt"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
)

// Cause says why a machine is not ready.
type Cause struct {
	// Reason is one of the catalogue's.
	Reason string
	// Message stands alone and is the same for all machines with this cause.
	Message string
	// Detail is what differs between machines and tries, such as the request ID. It goes into the Event.
	Detail string
	// After, if set, is the time to wait before the next try, whatever the retry class.
	After time.Duration
	// Repeated is set for a failed build that is tried again, although its reason is otherwise final.
	Repeated bool
}

// New returns a cause whose message is the formatted text followed by the
// catalogue's next step. The text is cut to fit, never the next step.
func New(reason, format string, args ...any) *Cause {
	entry, _ := Describe(reason)
	return compose(reason, fmt.Sprintf(format, args...), entry.Next)
}

func compose(reason, text, next string) *Cause {
	if next != "" {
		next = " " + next
	}
	return &Cause{Reason: reason, Message: Truncate(sentence(oneLine(text)), api.MaxMessageBytes-len(next)) + next}
}

func sentence(text string) string {
	text = strings.TrimRight(text, " :;,")
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "!") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

// Error returns the message, so that a cause can travel as an error.
func (c *Cause) Error() string { return c.Message }

// Entry returns the catalogue's entry for the cause.
func (c *Cause) Entry() Entry {
	entry, _ := Describe(c.Reason)
	if c.Repeated && entry.Retry == Never {
		entry.Retry, entry.Next = Backoff, "Building it again, with a back-off."
	}
	return entry
}

// Text is the message without the next step.
func (c *Cause) Text() string {
	return strings.TrimSpace(strings.TrimSuffix(c.Message, c.Entry().Next))
}

// Inconclusive is false for no cause, and else as the catalogue's entry says.
func (c *Cause) Inconclusive() bool { return c != nil && c.Entry().Inconclusive() }

// IsWait reports whether the cause is an ordinary step of a life. It is false for no cause.
func (c *Cause) IsWait() bool { return c != nil && c.Entry().Kind == Progress }

// Err returns the cause as an error, which is nil for no cause.
func (c *Cause) Err() error {
	if c == nil {
		return nil
	}
	return c
}

// WithDetail returns a copy whose Event also tells the formatted text.
func (c *Cause) WithDetail(format string, args ...any) *Cause {
	changed := *c
	changed.Detail = strings.TrimPrefix(c.Detail+", "+oneLine(fmt.Sprintf(format, args...)), ", ")
	return &changed
}

// WithSentence returns a copy that also says the formatted text, ahead of the next step.
func (c *Cause) WithSentence(format string, args ...any) *Cause {
	changed := *c
	changed.Message = compose(c.Reason, c.Text()+" "+fmt.Sprintf(format, args...), c.Entry().Next).Message
	return &changed
}

// RetryIn returns a copy that is tried again after d.
func (c *Cause) RetryIn(d time.Duration) *Cause {
	changed := *c
	changed.After = d
	return &changed
}

// EventText is the message with its detail in brackets, within the same limit.
func (c *Cause) EventText() string {
	if c.Detail == "" {
		return c.Message
	}
	detail := " (" + Truncate(c.Detail, api.MaxMessageBytes/3) + ")"
	return Truncate(c.Message, api.MaxMessageBytes-len(detail)) + detail
}

// FirstProblem returns the first cause that is a problem, else the first ordinary wait, else nil.
func FirstProblem(causes ...*Cause) *Cause {
	var wait *Cause
	for _, c := range causes {
		switch {
		case c == nil:
		case !c.IsWait():
			return c
		case wait == nil:
			wait = c
		}
	}
	return wait
}
