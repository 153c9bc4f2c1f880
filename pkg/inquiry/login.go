package inquiry

import (
	"context"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
)

// login is one identityRef in one namespace, with the objects that use it.
type login struct {
	identity
	machines []*machine
	clusters []*cluster

	connection *cloud.Connection
	trouble    *cause.Cause
}

type identity struct {
	namespace string
	ref       infrav1.OpenStackIdentityReference
}

// logIn sorts the machines and clusters into projects. Those whose credentials fail get that as their answer.
func (in *inquiry) logIn(ctx context.Context, machines []*machine, clusters []*cluster) (projects []*project) {
	var logins []*login
	known := map[identity]*login{}
	loginFor := func(key identity) *login {
		if known[key] == nil {
			known[key] = &login{identity: key}
			logins = append(logins, known[key])
		}
		return known[key]
	}
	for _, c := range clusters {
		l := loginFor(identity{c.infra.Namespace, c.infra.Spec.IdentityRef})
		l.clusters = append(l.clusters, c)
	}
	for _, m := range machines {
		if m.server != nil {
			l := loginFor(identity{m.Namespace, m.server.Spec.IdentityRef})
			l.machines = append(l.machines, m)
		}
	}
	each(in, "Logging in to the cloud", logins, func(l *login) { in.connect(ctx, l) })

	byLocation := map[cloud.Location]*project{}
	for _, l := range logins {
		if l.trouble != nil {
			in.cannotAsk(l, "the cloud", l.trouble)
			continue
		}
		where := l.connection.Location()
		if byLocation[where] == nil {
			byLocation[where] = newProject(ctx, in, l.connection)
			projects = append(projects, byLocation[where])
		}
		byLocation[where].logins = append(byLocation[where].logins, l)
	}
	return projects
}

func (in *inquiry) connect(ctx context.Context, l *login) {
	var credentials *cloud.Credentials
	if in.Credentials != nil {
		credentials, l.trouble = in.Credentials(l.ref)
	} else {
		credentials, l.trouble = in.identities.Credentials(ctx, l.namespace, l.ref, nil)
	}
	if l.trouble != nil {
		return
	}
	for _, m := range l.machines {
		m.answer.Asked = true
	}
	for _, c := range l.clusters {
		c.answer.Asked = true
	}
	connection, err := in.Pool.Connect(ctx, credentials)
	l.connection, l.trouble = connection, cause.Of(err)
}

// cannotAsk notes the gap, and makes it the answer for all of a login's objects if their provider meets it too.
func (in *inquiry) cannotAsk(l *login, what string, why *cause.Cause) {
	if !in.troublesProvider(why) {
		in.noteGap(what, why.Text())
		for _, m := range l.machines {
			if why.Reason == api.CloudUnreachableReason {
				m.answer.Trouble = diagnosis.OutOfReach(why)
			}
		}
		return
	}
	for _, m := range l.machines {
		m.reportBlind(why)
	}
	for _, c := range l.clusters {
		c.report(why, time.Time{})
	}
}

// troublesProvider is false for what may be due to the user's own access, network, certificates or clouds.yaml.
func (in *inquiry) troublesProvider(why *cause.Cause) bool {
	switch why.Reason {
	case api.KubernetesErrorReason, api.CloudUnreachableReason, api.AccessRuleMissingReason, api.OpenStackErrorReason:
		return false
	default:
		return in.Credentials == nil || why.Entry().Kind == cause.Outage
	}
}
