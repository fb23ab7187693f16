package label

import (
	"slices"

	"github.com/seawall-go/seawall/internal/limit"
)

// AddNames adds those that are new to a list of operations, replicas or hosts, while there is room to show them.
func AddNames(names []string, more ...string) []string {
	for _, name := range more {
		if len(names) < limit.IncidentNames && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
