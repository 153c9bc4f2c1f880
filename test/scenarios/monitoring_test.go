package scenarios

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/capo-candor/candor/test/harness"
)

func TestMetricsFollowAMachine(t *testing.T) {
	s := harness.New(t)
	cluster := fmt.Sprintf(`cluster_name="cluster",cluster_namespace=%q`, s.Namespace)
	blocked := `\{` + cluster + `,reason="ImageNotFound",state="blocked"\}`

	s.Machine("metered-machine", harness.Image("late"))
	scrapeMatches(s, true, `^candor_machines`+blocked+` 1$`, `^candor_machine_reason_age_seconds`+blocked)

	_, err := s.Project.UploadImage(s.Ctx, "late")
	s.Must(err)
	scrapeMatches(s, true,
		`^candor_machines\{`+cluster+`,reason="Ready",state="ready"\} 1$`,
		`^candor_machine_ready_duration_seconds_count\{role="worker"\} [1-9]`,
		`^candor_watcher_servers\{project="`+s.Project.ID+`",[^}]*\} 1$`,
		`^candor_watcher_failing\{project="`+s.Project.ID+`",[^}]*\} 0$`,
		`^candor_watcher_last_success_timestamp_seconds\{project="`+s.Project.ID+`"`,
		`^capo_openstack_api_requests_total\{request="server_create"\}`)
	scrapeMatches(s, false, blocked, "metered-machine")
}

func scrapeMatches(s *harness.Scenario, want bool, patterns ...string) {
	s.T.Helper()
	s.Eventually("the manager's metrics", func() error {
		response, err := http.Get(s.Env.Bed.Provider.MetricsURL())
		if err != nil {
			return err
		}
		body, err := io.ReadAll(response.Body)
		err = errors.Join(err, response.Body.Close())
		for _, pattern := range patterns {
			if regexp.MustCompile("(?m)"+pattern).Match(body) != want {
				err = errors.Join(err, fmt.Errorf("a match of %s is not %t", pattern, want))
			}
		}
		return err
	})
}
