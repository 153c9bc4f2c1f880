package bed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Launch says how to run a manager. The zero value runs the default binary.
type Launch struct {
	// Binary is Candor's manager, or one from Builder.Stock or Builder.Manager.
	Binary string
	// Args come before the bed's own flags for addresses and certificates, which therefore win.
	Args []string
	// Env adds NAME=value pairs to an otherwise almost empty environment.
	Env []string
	// Token authenticates the manager. By default the provider has stock's ClusterRole, and the others may do anything.
	Token string
	// Kubeconfig replaces the bed's kubeconfig. Token and CutAPI then have no effect.
	Kubeconfig string
}

// Manager is a controller manager that keeps its ports and log file from one start to the next.
type Manager struct {
	name          string
	bed           *Bed
	defaultBinary func(context.Context) (string, error)
	defaultToken  string
	flags         []string
	health        *net.TCPAddr
	metrics       *net.TCPAddr
	webhook       *net.TCPAddr
	relay         *relay

	mu      sync.Mutex
	launch  Launch
	process *process
}

type process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Start runs the manager and waits until it serves. A running one is stopped first, so this also swaps binaries.
func (m *Manager) Start(ctx context.Context, launch Launch) (err error) {
	if launch.Binary == "" {
		if launch.Binary, err = m.defaultBinary(ctx); err != nil {
			return err
		}
	}
	m.Stop()
	started, err := m.spawn(launch)
	if err != nil {
		return fmt.Errorf("starting %s: %w", m.name, err)
	}
	if err := m.bed.Builder.step("Starting "+m.name, func() error { return m.awaitReady(ctx, started) }); err != nil {
		m.Kill()
		return fmt.Errorf("starting %s: %w\n%s", m.name, err, tail(m.LogPath()))
	}
	return nil
}

// Restart starts the manager as it was last started, after stopping it if it runs.
func (m *Manager) Restart(ctx context.Context) error {
	return m.Start(ctx, m.Launch())
}

// Launch returns how the manager was last started.
func (m *Manager) Launch() Launch {
	m.mu.Lock()
	defer m.mu.Unlock()
	launch := m.launch
	launch.Args, launch.Env = slices.Clone(launch.Args), slices.Clone(launch.Env)
	return launch
}

// Stop sends SIGTERM and waits for the manager to exit. Like a kubelet, it kills one that takes too long.
func (m *Manager) Stop() { m.end(syscall.SIGTERM) }

// Kill sends SIGKILL and waits for the manager to exit.
func (m *Manager) Kill() { m.end(syscall.SIGKILL) }

// PID returns the manager's process ID, or 0 if it does not run.
func (m *Manager) PID() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process == nil || m.process.exited() {
		return 0
	}
	return m.process.cmd.Process.Pid
}

// Crashed returns an error with the end of the log if the manager has exited unasked since it was last started.
// Stopping or starting it afterwards acknowledges that; otherwise Bed.Stop reports it.
func (m *Manager) Crashed() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process == nil || !m.process.exited() {
		return nil
	}
	return fmt.Errorf("%s ended by itself (%s)\n%s", m.name, m.process.cmd.ProcessState, tail(m.LogPath()))
}

// LogPath returns the file that receives the output of every run.
func (m *Manager) LogPath() string { return filepath.Join(m.bed.LogDir, m.name+".log") }

// MetricsURL returns where the manager serves its metrics, over plain HTTP.
func (m *Manager) MetricsURL() string { return "http://" + m.metrics.String() + "/metrics" }

// CutAPI breaks the manager's connections to the API server, and any new ones, until RestoreAPI.
func (m *Manager) CutAPI() { m.relay.setCut(true) }

// RestoreAPI undoes CutAPI.
func (m *Manager) RestoreAPI() { m.relay.setCut(false) }

func (m *Manager) spawn(launch Launch) (*process, error) {
	kubeconfig, err := m.writeKubeconfig(launch)
	if err != nil {
		return nil, err
	}
	output, err := m.bed.openLog(m.name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }() // The child writes through its own descriptor.

	cmd := exec.Command(launch.Binary, slices.Concat(launch.Args, m.flags)...)
	cmd.Stdout, cmd.Stderr = output, output
	// Nothing is inherited, so no OS_* variable or proxy setting can send the manager elsewhere.
	cmd.Env = append([]string{"KUBECONFIG=" + kubeconfig, "HOME=" + m.bed.reaper.dir, "GORACE=halt_on_error=1"}, launch.Env...)
	// Ctrl-C is for the parent, which decides in what order things end.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	forget, err := m.bed.reaper.watch(cmd.Process.Pid)
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	started := &process{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Crashed reads the outcome from ProcessState.
		forget()
		close(started.done)
	}()

	m.mu.Lock()
	defer m.mu.Unlock()
	m.launch, m.process = launch, started
	return started, nil
}

func (m *Manager) writeKubeconfig(launch Launch) (string, error) {
	if launch.Kubeconfig != "" {
		return launch.Kubeconfig, nil
	}
	config := rest.CopyConfig(m.bed.Config)
	if launch.Token == "" {
		launch.Token = m.defaultToken
	}
	if launch.Token != "" {
		config = rest.AnonymousClientConfig(config)
		config.BearerToken = launch.Token
	}
	config.Host = "https://" + m.relay.listener.Addr().String()
	path := filepath.Join(m.bed.reaper.dir, m.name+".kubeconfig")
	return path, clientcmd.WriteToFile(kubeconfigFor(config), path)
}

func (m *Manager) awaitReady(ctx context.Context, p *process) error {
	prober := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(context.Context) (bool, error) {
		if p.exited() {
			return false, fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		}
		response, err := prober.Get("http://" + m.health.String() + "/readyz")
		if err != nil {
			return false, nil
		}
		return response.StatusCode == http.StatusOK, response.Body.Close()
	})
	if err == nil && listensEverywhere(m.webhook.Port) {
		return errors.New("its webhook server listens beyond loopback: build it with Builder.Manager")
	}
	return err
}

func (m *Manager) end(signal syscall.Signal) {
	m.mu.Lock()
	p := m.process
	m.process = nil
	m.mu.Unlock()
	if p == nil {
		return
	}
	// A signal fails only if the process is gone already.
	_ = p.cmd.Process.Signal(signal)
	select {
	case <-p.done:
	case <-time.After(10 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.done
	}
}

func (m *Manager) close() error {
	crash := m.Crashed()
	m.Kill()
	return errors.Join(crash, m.relay.close())
}

// tail returns the last lines of a log file, for an error message.
func tail(path string) string {
	const maxLines = 25
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return "end of " + path + ":\n" + strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
}
