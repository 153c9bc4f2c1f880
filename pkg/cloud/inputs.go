package cloud

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/capo-candor/candor/pkg/cause"
)

// This file asks ahead about what Nova and Cinder would otherwise tell only by refusing a create.

// CheckKeyPair returns Nova's answer if the user has no such key pair.
func (c *Connection) CheckKeyPair(ctx context.Context, name string) error {
	_, err := c.do(ctx, nova("to show the keypair", "", "keypair", pathOf("os-keypairs", name)))
	return err
}

// Flavor returns nil if Nova has no flavor with this ID.
func (c *Connection) Flavor(ctx context.Context, id string) (*Flavor, error) {
	return optional(one[Flavor](ctx, c, nova("to show the flavor", "", "flavor", pathOf("flavors", id)), "flavor"))
}

// ExtraSpecs returns those of a flavor, which callers must not change.
func (c *Connection) ExtraSpecs(ctx context.Context, flavorID string) (map[string]string, error) {
	r := nova("to show the flavor's extra specs", "", "flavor", pathOf("flavors", flavorID)+"/os-extra_specs")
	return c.extraSpecs.get(ctx, c.account.options, cause.Nova, flavorID, func(ctx context.Context) (specs map[string]string, err error) {
		answer, err := c.do(ctx, r)
		if err != nil {
			return nil, err
		}
		if json.Unmarshal(answer["extra_specs"], &specs) != nil {
			return nil, malformed(r.Call)
		}
		if err := checkKept(r.Call, specs); err != nil {
			return nil, err
		}
		return specs, nil
	})
}

// VolumeTypes lists those that the project may use.
func (c *Connection) VolumeTypes(ctx context.Context) ([]Named, error) {
	r := request{resource: "volume_type", verb: "list", method: http.MethodGet, path: "types"}
	r.Call = cause.Call{Service: cause.Cinder, What: "to list volume types"}
	return all[Named](ctx, c, r, "volume_types")
}

// ComputeLimits are a project's quotas in Nova, and their use. A negative quota is none.
type ComputeLimits struct {
	MaxTotalCores, TotalCoresUsed int
	MaxTotalRAMSize, TotalRAMUsed int
}

// ComputeLimits asks Nova.
func (c *Connection) ComputeLimits(ctx context.Context) (ComputeLimits, error) {
	r := nova("to show the project's limits", "", "limits", "limits")
	limits := struct{ Absolute ComputeLimits }{ComputeLimits{MaxTotalCores: -1, MaxTotalRAMSize: -1}}
	answer, err := c.do(ctx, r)
	if err == nil && json.Unmarshal(answer["limits"], &limits) != nil {
		err = malformed(r.Call)
	}
	return limits.Absolute, err
}
