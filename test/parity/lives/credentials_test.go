package lives

import (
	"github.com/gophercloud/utils/v2/openstack/clientconfig"

	"github.com/capo-candor/candor/test/fixture"
)

var credentialChanges = []episode{
	// This cluster has the most to lose.
	{func(a *author) bool { return a.managesNetwork() && a.hasBastion() && a.managesGroups() }, (*author).slipToOtherProject},
	{always, (*author).slipToOtherProject},
	{always, func(a *author) {
		name := a.spec.IdentityRef.Name
		a.then("put a wrong password into the Secret", func(r *run) {
			r.home.setSecret(name, r.cloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = "wrong" }))
		})
		a.then("correct the Secret", func(r *run) { r.home.setSecret(name, r.cloudsYAML(asItIs)) })
	}},
	{always, func(a *author) {
		a.then("put an application credential into the Secret", func(r *run) { r.home.setSecret(fixture.CredentialsName, r.applicationCredential()) })
	}},
	{always, func(a *author) {
		name := a.newName(fixture.CredentialsName)
		a.briefly("make another Secret for the project", func(r *run) { r.home.setSecret(name, r.applicationCredential()) })
		a.spec.IdentityRef = fixture.Identity(name)
		a.apply("point identityRef at it")
	}},
}

func (a *author) slipToOtherProject() {
	name := a.spec.IdentityRef.Name
	a.briefly("let the Secret lead to another project", func(r *run) { r.home.setSecret(name, r.stranger.CloudsYAML(fixture.CloudName, authURL)) })
	a.then("correct the Secret", func(r *run) { r.home.setSecret(name, r.cloudsYAML(asItIs)) })
}

func asItIs(*clientconfig.AuthInfo) {}

func (r *run) applicationCredential() []byte {
	credential, err := r.project.CreateApplicationCredential(r.ctx, nil)
	r.must(err)
	return r.cloudsYAML(func(auth *clientconfig.AuthInfo) {
		*auth = clientconfig.AuthInfo{AuthURL: authURL, ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
	})
}
