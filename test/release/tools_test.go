//go:build release

package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/capo-candor/candor/test/bed"
)

func TestKrewInstallsThePlugin(t *testing.T) {
	t.Parallel()
	builder, err := bed.NewBuilder(nil)
	check(t, err)
	krew, err := builder.Tool(t.Context(), filepath.Join(builder.Root, "hack/krew"), "sigs.k8s.io/krew/cmd/krew", "krew")
	check(t, err)
	downloads := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(releaseDir, "plugin"))))
	defer downloads.Close()
	manifest, err := os.ReadFile(filepath.Join(releaseDir, "plugin/candor.yaml"))
	check(t, err)
	root := t.TempDir()
	manifest = bytes.ReplaceAll(manifest, []byte(os.Getenv("CANDOR_TEST_DOWNLOADS")), []byte(downloads.URL))
	check(t, os.WriteFile(filepath.Join(root, "candor.yaml"), manifest, 0o600))

	install := exec.CommandContext(t.Context(), krew, "install", "--manifest", "candor.yaml")
	// The proxy keeps krew on loopback, whatever else it would ask for.
	install.Dir, install.Env = root, []string{"HOME=" + root, "KREW_ROOT=" + root, "KREW_NO_UPGRADE_CHECK=1", "HTTPS_PROXY=" + downloads.URL}
	_, err = run(install)
	check(t, err)
	plugin := exec.CommandContext(t.Context(), filepath.Join(root, "bin/kubectl-candor"), "version")
	plugin.Dir = root
	version, err := plugin.CombinedOutput()
	if err != nil || !strings.Contains(string(version), candor.version) {
		t.Errorf("the installed plugin says %q: %v", version, err)
	}
}

func TestKubernetesComesFromAnEnvtestIndex(t *testing.T) {
	t.Parallel()
	programs := []string{"kube-apiserver", "etcd", "kubectl"}
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	for _, program := range programs {
		check(t, files.WriteHeader(&tar.Header{Name: "controller-tools/envtest/" + program, Mode: 0o755, Size: int64(len(program))}))
		_, err := files.Write([]byte(program))
		check(t, err)
	}
	check(t, errors.Join(files.Close(), compressed.Close()))
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := archive.Bytes()
		if r.URL.Path == "/index.yaml" {
			answer = fmt.Appendf(nil, "releases:\n  v1.34.1:\n    envtest-v1.34.1-%s-%s.tar.gz:\n      hash: %x\n      selfLink: http://%s/archive\n",
				runtime.GOOS, runtime.GOARCH, sha512.Sum512(answer), r.Host)
		}
		_, _ = w.Write(answer) // The script's outcome tells.
	}))
	defer index.Close()

	// The script fills the bin directory beside its own.
	script := filepath.Join(t.TempDir(), "hack/kubernetes.sh")
	source, err := os.ReadFile("../../hack/kubernetes.sh")
	check(t, errors.Join(err, os.Mkdir(filepath.Dir(script), 0o700), os.WriteFile(script, source, 0o700)))
	fetch := exec.CommandContext(t.Context(), script)
	fetch.Env = append(os.Environ(), "KUBEBUILDER_ASSETS=", "ENVTEST_INDEX="+index.URL+"/index.yaml")
	dir, err := run(fetch)
	check(t, err)
	for _, program := range programs {
		if content, err := os.ReadFile(filepath.Join(strings.TrimSpace(dir), program)); string(content) != program {
			t.Errorf("%s holds %q: %v", program, content, err)
		}
	}
}
