package dashboard

import (
	"context"
	"net/http"

	"github.com/seawall-go/seawall"
)

// An OverrideStore keeps the overrides that a fleet shares, as natsfleet.Store does.
type OverrideStore interface {
	// Overrides lists those in force, in order of name.
	Overrides(ctx context.Context) ([]seawall.Override, error)
	// Update stores what edit makes of a command's overrides, in one step. It may call edit again after a conflict.
	Update(ctx context.Context, command string, edit func(seawall.Overrides) seawall.Overrides) error
}

// An engineStore lists all of an engine's overrides, and edits its local ones.
type engineStore struct{ eng *seawall.Engine }

func (s engineStore) Overrides(context.Context) ([]seawall.Override, error) {
	return s.eng.Overrides(), nil
}

func (s engineStore) Update(_ context.Context, command string, edit func(seawall.Overrides) seawall.Overrides) error {
	if err := s.eng.UpdateOverrides(command, false, edit); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return nil
}
