//go:build promises

package promises

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// addFields adds the path and the type of each value in a document.
func (o offers) addFields(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		o[path+" object"] = true
		for name, field := range value {
			o.addFields(path+"."+name, field)
		}
	case []any:
		o[path+" array"] = true
		for _, item := range value {
			o.addFields(path+"[]", item)
		}
	default:
		o[fmt.Sprintf("%s %T", path, value)] = true
	}
}

// answer returns the exit code of a plugin, and the fields that it prints.
func (r *run) answer(plugin, format string, args []string) offers {
	cmd := exec.CommandContext(r.Ctx, plugin, append([]string{"--namespace", r.Namespace, "--output", format}, args...)...)
	cmd.Env = []string{"KUBECONFIG=" + r.Env.Bed.Kubeconfig, "HOME=" + r.t.TempDir()}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		r.Must(err)
	}
	if format == "yaml" {
		printed, err = yaml.YAMLToJSON(printed)
		r.Must(err)
	}
	var document map[string]any
	if err := json.Unmarshal(printed, &document); err != nil || document == nil {
		r.T.Fatalf("%s printed no object (%v):\n%s\n%s", cmd, err, printed, &complaints)
	}
	fields := offers{fmt.Sprintf("exit code %d", cmd.ProcessState.ExitCode()): true}
	fields.addFields("", document)
	return fields
}

// answersAgree compares the plugins once the release's prints the wanted fields, which are left out while empty.
func (r *run) answersAgree(args []string, wanted ...string) {
	r.T.Helper()
	released, current := built(r.t, r.released.Plugin), built(r.t, r.current.Plugin)
	for _, format := range []string{"json", "yaml"} {
		r.Eventually(fmt.Sprintf("both plugins print the same fields for %v as %s", args, format), func() error {
			fields := r.answer(released, format, args)
			for _, field := range wanted {
				if !fields[field] {
					return fmt.Errorf("the release does not print %s", field)
				}
			}
			return fields.keptBy(r.answer(current, format, args))
		})
	}
}

func pluginPrintsTheSameFields(r *run) {
	r.Machine("ready", harness.ControlPlane()).Join()
	locked := r.Machine("locked").Ready()
	id := locked.InstanceID()
	r.Must(r.Project.LockServer(r.Ctx, id))
	locked.Delete().Says(api.InstanceLockedReason)
	r.Must(r.Project.SetQuota(r.Ctx, tenant.Instances, 2))
	r.Deployment("refused", 1, func(b *harness.Blueprint) { b.Labels["not-for-nodes"] = "true" })
	refused := r.MachinesOf("refused", 1)[0].Says(api.QuotaExceededReason)
	r.answersAgree([]string{"why", "machine/ready"}, "exit code 0")
	r.answersAgree([]string{"check", "-f", r.manifests()}, "exit code 1", ".findings[].places[].line float64", ".quotas[].limit float64")

	const group = ".clusters[].nodeGroups[]"
	const machine = group + ".causes[].machines[]"
	explains := func() {
		r.answersAgree([]string{"why"}, "exit code 1", group+".ready[] string", group+".warnings[] string", group+".causes[].retry string",
			machine+".requestID string", machine+".instanceID string", machine+".deleting bool")
	}
	explains()
	r.answersAgree([]string{"why", r.asViewerOfMachines()}, ".unreadable[].resource string")

	r.upgrade()

	r.Consistently("the machine is still refused", func() error { return refused.IsSaying(api.QuotaExceededReason) })
	explains()
	r.Must(r.Project.UnlockServer(r.Ctx, id))
	locked.Gone()
	refused.Ready()
}

// manifests returns a file with a machine whose image is missing.
func (r *run) manifests() string {
	machine, infra := r.MachineObjects("planned", harness.Image("missing"))
	var documents []byte
	for _, object := range []client.Object{machine, infra} {
		kind, err := r.Client.GroupVersionKindFor(object)
		r.Must(err)
		object.GetObjectKind().SetGroupVersionKind(kind)
		document, err := yaml.Marshal(object)
		r.Must(err)
		documents = fmt.Appendf(documents, "---\n%s", document)
	}
	path := filepath.Join(r.t.TempDir(), "planned.yaml")
	r.Must(os.WriteFile(path, documents, 0o600))
	return path
}

// asViewerOfMachines returns the flag for a user who may list Machines and nothing else.
func (r *run) asViewerOfMachines() string {
	role := &rbacv1.Role{ObjectMeta: r.Meta("viewer")}
	role.Rules = []rbacv1.PolicyRule{{Verbs: []string{"list"}, APIGroups: []string{clusterv1.GroupVersion.Group}, Resources: []string{"machines"}}}
	r.Create(role, &rbacv1.RoleBinding{
		ObjectMeta: r.Meta(role.Name), Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}}, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role.Name},
	})
	r.Eventually("the role is in force", func() error {
		_, err := exec.CommandContext(r.Ctx, r.Env.Bed.Kubectl, "--kubeconfig", r.Env.Bed.Kubeconfig, "--cache-dir", r.t.TempDir(),
			"auth", "can-i", "list", "machines", "--namespace", r.Namespace, "--as", role.Name).Output()
		return err
	})
	return "--as=" + role.Name
}
