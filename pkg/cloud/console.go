package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/capo-candor/candor/internal/budget"
)

const (
	// These two are more than the 100 KiB that libvirt gives. Nova can be asked only for lines, which may have any length.
	consoleLines    = 3000
	consoleEndBytes = 256 << 10

	maxConsoleBytes = 64 << 20
)

// Console returns the end of a server's console log. The guest controls it, and it may hold secrets.
func (c *Connection) Console(ctx context.Context, id string) (log string, err error) {
	r := nova("to show the console log", "", "server_console", pathOf("servers", id)+"/action")
	r.method, r.class, r.body = http.MethodPost, classConsole, map[string]any{"os-getConsoleOutput": map[string]int{"length": consoleLines}}
	answer, err := c.do(ctx, r)
	if err == nil && json.Unmarshal(answer["output"], &log) != nil {
		err = malformed(r.Call)
	}
	return log, err
}

// readConsoleEnd reads Nova's answer, which is {"output": "…"}, and leaves out the start of a long log.
func readConsoleEnd(answer io.Reader) ([]byte, error) {
	var end tail
	size, err := io.Copy(&end, io.LimitReader(answer, maxConsoleBytes+1))
	switch {
	case err != nil:
		return nil, err
	case size > maxConsoleBytes:
		return nil, budget.Limit(fmt.Sprintf("the console log has more than %d MiB, which is the limit", maxConsoleBytes>>20))
	case size <= consoleEndBytes:
		return end, nil
	}
	// A cut after a line or a word splits neither an escape nor a secret.
	_, rest, found := bytes.Cut(end, []byte(`\n`))
	if !found {
		_, rest, found = bytes.Cut(end, []byte(" "))
	}
	if !found {
		rest = []byte(`"}`)
	}
	return append([]byte(`{"output": "`), rest...), nil
}

// tail keeps the last consoleEndBytes that are written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	if excess := len(*t) - consoleEndBytes; excess > 0 {
		*t = append((*t)[:0], (*t)[excess:]...)
	}
	return len(p), nil
}
