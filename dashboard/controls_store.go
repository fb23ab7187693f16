package dashboard

import (
	"context"
	"net/http"
	"sync"

	"github.com/seawall-go/seawall"
)

// An OverrideStore keeps the overrides that a fleet shares, as natsfleet.Store does.
type OverrideStore interface {
	// Overrides lists those in force, in order of name.
	Overrides(ctx context.Context) ([]seawall.Override, error)
	// Update stores what edit makes of a command's override. If there is none, edit gets one with a zero
	// Config, and if it leaves a zero Config the override is lifted. It may be called again after a
	// conflict. An error from it changes nothing, and is returned.
	Update(ctx context.Context, command string, edit func(*seawall.Override) error) error
}

// An engineStore lists all of an engine's overrides, and edits its local ones.
type engineStore struct {
	eng *seawall.Engine
	mu  sync.Mutex
}

func (s *engineStore) Overrides(context.Context) ([]seawall.Override, error) {
	return s.eng.Overrides(), nil
}

func (s *engineStore) Update(_ context.Context, command string, edit func(*seawall.Override) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	local := seawall.Override{Command: command}
	for _, o := range s.eng.Overrides() {
		if o.Command == command && !o.Fleet {
			local = o
		}
	}
	if err := edit(&local); err != nil {
		return err
	}
	if err := s.eng.SetOverride(local); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return nil
}
