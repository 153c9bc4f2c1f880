package simulator

import (
	"cmp"
	"net/http"
)

// keypair belongs to a user, not to a project.
type keypair struct {
	resource    `json:"-"`
	KeyName     string `json:"name"`
	PublicKey   string `json:"public_key"`
	Fingerprint string `json:"fingerprint"`
	UserID      string `json:"user_id"`
}

func (r *region) addKeypair(u *user, name, publicKey string) *keypair {
	k := &keypair{resource: r.cloud.newResource(nil, name), KeyName: name, PublicKey: cmp.Or(publicKey, "ssh-ed25519 simulated"), UserID: u.ID}
	k.ID, k.projectID, k.Fingerprint = u.ID+"/"+name, u.ID, digest(k.PublicKey)[:32]
	return r.keypairs.add(k)
}

func (c *call) findKeypair(name string) *keypair { return c.keypairs.byID[c.token.user.ID+"/"+name] }

func keypairRoutes() routes {
	with := func(handle func(*call, *keypair) *reply) handler {
		return func(c *call) *reply {
			k := c.findKeypair(c.id())
			if k == nil {
				return itemNotFound("Keypair %s not found for user %s", c.id(), c.token.user.ID)
			}
			return handle(c, k)
		}
	}
	return routes{
		"POST /v2.1/os-keypairs": (*call).createKeypair,
		"GET /v2.1/os-keypairs": func(c *call) *reply {
			return wrapped(http.StatusOK, "keypairs", convert(c.keypairs.of(c.token.user.ID), func(k *keypair) map[string]*keypair {
				return map[string]*keypair{"keypair": k}
			}))
		},
		"GET /v2.1/os-keypairs/{id}": with(func(_ *call, k *keypair) *reply { return wrapped(http.StatusOK, "keypair", k) }),
		"DELETE /v2.1/os-keypairs/{id}": with(func(c *call, k *keypair) *reply {
			c.keypairs.remove(k)
			if c.microversion < 2 {
				return done(http.StatusAccepted)
			}
			return done(http.StatusNoContent)
		}),
	}
}

func (c *call) createKeypair() *reply {
	var asked keypair
	if refusal := decode(c, "keypair", &asked); refusal != nil {
		return refusal
	}
	if c.findKeypair(asked.KeyName) != nil {
		return novaError(http.StatusConflict, "Key pair '%s' already exists.", asked.KeyName)
	}
	status := http.StatusCreated
	if c.microversion < 2 {
		status = http.StatusOK
	}
	return wrapped(status, "keypair", c.addKeypair(c.token.user, asked.KeyName, asked.PublicKey))
}
