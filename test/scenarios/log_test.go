package scenarios

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/harness"
)

func TestLogTellsAMachinesStoryOnce(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker", harness.Image("late")).Says(api.ImageNotFoundReason)
	_, err := s.Project.UploadImage(s.Ctx, "late")
	s.Must(err)
	server, port := m.Ready().InstanceID(), portNamed(s, "worker-0").ID
	m.Delete().Gone()

	var story []string
	for line := range strings.Lines(s.ManagerLog()) {
		if strings.Contains(line, `namespace="`+s.Namespace+`" name="worker"`) {
			story = append(story, line)
		}
	}
	for _, pattern := range []string{
		`"Cause changed".* reason="ImageNotFound".* message="Image \\"late\\"`,
		`"Cloud write".* request="POST ports" status=201 requestID="req-.*" id="` + port,
		`"Cloud write".* request="POST servers" status=202 requestID="req-.*" id="` + server,
		`"Cause changed".* serverID="` + server + `" reason="InstanceBuilding" before="ImageNot(Found|Active)"`,
		`"Cause changed".* serverID="` + server + `" reason="Ready"`,
		`"Cause changed".* serverID="` + server + `" reason="Deleting" before="Ready"`,
		`"Cloud write".* request="DELETE ports/` + port,
	} {
		if got := len(regexp.MustCompile(pattern).FindAllString(strings.Join(story, ""), -1)); got != 1 {
			t.Errorf("%d lines match %s in\n%s", got, pattern, story)
		}
	}
	// A cloud that takes its time is asked again.
	deletes := s.Proxy.Requests().Where(faults.Compute, http.MethodDelete, server)
	harness.Equal(s, "lines about the server's deletion", strings.Count(strings.Join(story, ""), `request="DELETE servers/`+server), max(len(deletes), 1))
}
