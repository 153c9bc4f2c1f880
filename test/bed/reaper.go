package bed

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// reaperScript waits for its input to close, which the kernel does however this process ends.
const reaperScript = `
cat >/dev/null
for file in "$1"/*.pid; do
	[ -f "$file" ] && kill -9 "$(cat "$file")" 2>/dev/null
done
rm -rf "$1" 2>/dev/null || { sleep 1; rm -rf "$1"; }
`

// reaper is a small process that kills the bed's children and removes its directory once this process is gone.
// Deferred calls cannot do that: they do not run after SIGKILL, a panic in another goroutine or a test time-out.
type reaper struct {
	dir      string
	cmd      *exec.Cmd
	lifeline io.Closer
}

func startReaper() (*reaper, error) {
	dir, err := os.MkdirTemp("", "candor-bed-")
	if err != nil {
		return nil, err
	}
	r := &reaper{dir: dir, cmd: exec.Command("/bin/sh", "-c", reaperScript, "reaper", dir)}
	// In a process group of its own, it survives the Ctrl-C that it cleans up after.
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if r.lifeline, err = r.cmd.StdinPipe(); err == nil {
		err = r.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the reaper: %w", err), os.RemoveAll(dir))
	}
	return r, nil
}

// watch puts a process on the reaper's list, until the returned function is called.
func (r *reaper) watch(pid int) (forget func(), err error) {
	file := filepath.Join(r.dir, strconv.Itoa(pid)+".pid")
	// The file is missing only if the reaper has removed it already.
	return func() { _ = os.Remove(file) }, os.WriteFile(file, []byte(strconv.Itoa(pid)), 0o600)
}

// wrap returns a script that puts itself on the reaper's list and becomes the program. envtest, which starts the
// script, does not tell process IDs.
func (r *reaper) wrap(program string) (string, error) {
	path := filepath.Join(r.dir, filepath.Base(program)+".sh")
	script := fmt.Sprintf("#!/bin/sh\n[ \"$1\" = --help ] || echo $$ >\"$0.pid\" || exit\nexec '%s' \"$@\"\n",
		strings.ReplaceAll(program, "'", `'\''`))
	// A child forked while the file is open would keep it open for writing, and exec would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, []byte(script), 0o700)
}

func (r *reaper) close() error {
	return errors.Join(r.lifeline.Close(), r.cmd.Wait())
}
