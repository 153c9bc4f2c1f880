package simulator

// trust lets the trustee act as the trustor in one project.
type trust struct {
	trustor, trustee *user
	project          *Project
}

// Trustee is a user without a role, who reaches a project only through a trust.
type Trustee struct{ UserID, Password, TrustID string }

// NewTrustee makes what Magnum makes for a cluster.
func (p *Project) NewTrustee(trustorID string) Trustee {
	p.cloud.enter()
	defer p.cloud.leave()
	u, id := p.cloud.addUser("trustee-"+hexID(), "password-"+hexID()), hexID()
	p.cloud.trusts[id] = trust{trustor: p.cloud.users.byID[trustorID], trustee: u, project: p}
	return Trustee{UserID: u.ID, Password: u.password, TrustID: id}
}
