package preflight

import (
	"context"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// login is an identityRef in a namespace.
type login struct {
	namespace string
	ref       infrav1.OpenStackIdentityReference
}

type loginResult struct {
	connection *cloud.Connection
	why        *cause.Cause
}

// logIn tries each identityRef once.
func (c *checker) logIn(ctx context.Context, l login) loginResult {
	if _, tried := c.logins[l]; !tried {
		credentials, why := c.credentials(ctx, l)
		c.logins[l] = c.loginWith(ctx, credentials, why)
	}
	return c.logins[l]
}

func (c *checker) credentials(ctx context.Context, l login) (*cloud.Credentials, *cause.Cause) {
	if c.options.Credentials != nil {
		return c.options.Credentials(l.ref)
	}
	return c.identities.Credentials(ctx, l.namespace, l.ref, nil)
}

func (c *checker) loginWith(ctx context.Context, credentials *cloud.Credentials, why *cause.Cause) loginResult {
	if why != nil {
		return loginResult{why: why}
	}
	connection, err := c.options.Pool.Connect(ctx, credentials)
	return loginResult{connection, cause.Of(err)}
}

// connect logs in. If it cannot, it reports why and returns nil.
func (c *checker) connect(ctx context.Context, l login, from source) *project {
	result := c.logIn(ctx, l)
	if result.why != nil {
		c.add(result.why, from.field("identityRef"))
		return nil
	}
	if c.projectOf[result.connection] == nil {
		// Two users of one project have their own keypairs, and share its quota.
		where := result.connection.Location()
		if c.needs[where] == nil {
			c.needs[where] = map[resource]*need{}
		}
		p := newProject(ctx, result.connection, c.needs[where])
		c.projectOf[result.connection], c.projects = p, append(c.projects, p)
	}
	return c.projectOf[result.connection]
}

// checkLocation fails the login if it leads elsewhere than to a running cluster's resources, where every look-up would mislead.
func (c *checker) checkLocation(ctx context.Context, l login, running *infrav1.OpenStackCluster) {
	result := c.logIn(ctx, l)
	if result.why != nil {
		return
	}
	where := cloud.LocationIn(running.Annotations)
	if management, err := c.objects.cluster(); !where.Known() && running.Status.Ready && err == nil {
		// Stock records none, but the stored credentials lead there if they still work.
		credentials, why := cloud.NewIdentities(management, management, nil).Credentials(ctx, l.namespace, running.Spec.IdentityRef, nil)
		if stored := c.loginWith(ctx, credentials, why); stored.why == nil {
			where = stored.connection.Location()
		}
	}
	if where.Known() && where != result.connection.Location() {
		c.logins[l] = loginResult{why: cloud.WrongLocation(result.connection.Location(), where)}
	}
}
