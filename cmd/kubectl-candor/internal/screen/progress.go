package screen

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/capo-candor/candor/pkg/cause"
)

const (
	// quietStart keeps a quick command from flickering.
	quietStart  = 500 * time.Millisecond
	redrawEvery = 100 * time.Millisecond
	eraseLine   = "\r\x1b[K"
)

// Progress shows on one line what a command is doing. A nil one shows nothing.
type Progress struct {
	out   io.Writer
	width int

	mu    sync.Mutex
	step  string
	shown bool
	timer *time.Timer
}

// NewProgress returns nil unless out is a terminal that understands escape sequences.
func NewProgress(out io.Writer) *Progress {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Progress{out: out, width: For(out).Width}
}

// Show names the present step. It may be called from any goroutine, and as often as one likes.
func (p *Progress) Show(step string) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step = step
	if p.timer == nil {
		delay := quietStart
		if p.shown {
			delay = redrawEvery
		}
		p.timer = time.AfterFunc(delay, p.draw)
	}
}

func (p *Progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer = nil; p.step == "" {
		return
	}
	// A line that wraps could not be erased.
	_, _ = fmt.Fprint(p.out, eraseLine, cause.Truncate(Printable(p.step), cmp.Or(p.width, 80)-1))
	p.shown = true
}

// Clear erases the line, ahead of other output. Show may follow again.
func (p *Progress) Clear() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		_, _ = fmt.Fprint(p.out, eraseLine)
	}
	p.step, p.shown = "", false
}
