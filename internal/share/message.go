package share

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"strconv"

	"github.com/seawall-go/seawall/internal/limit"
)

const (
	version = 1

	// Prefix begins every subject.
	Prefix      = "seawall.share."
	sumsSubject = Prefix + "sums"

	maxAmount = 1e12 // far above any real count or rate, and far below overflow
)

func groupSubject(group int) string { return Prefix + "group." + strconv.Itoa(group) }

func newsSubject(command string) string {
	return Prefix + "news." + strconv.FormatUint(hash(command), 16)
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// A message is an instance's report, a group's sum, or news, as its subject says.
type message struct {
	Version  int                `json:"version"`
	From     string             `json:"from"`
	Group    int                `json:"group,omitempty"`
	Commands map[string]figures `json:"commands,omitempty"`
	News     news               `json:"news,omitzero"`
}

// figures describe one command on any number of instances, and can be added up.
type figures struct {
	// Limited counts the instances with a fleet rate, and Unsure those of them that have just started or are late,
	// as when one replaces another. Lost counts those that fell silent without leaving.
	Limited int     `json:"limited,omitempty"`
	Unsure  int     `json:"unsure,omitempty"`
	Lost    int     `json:"lost,omitempty"`
	Demand  float64 `json:"demand,omitempty"` // calls a second

	// Sharing counts the instances that share evidence, and Failing those whose latest call failed.
	Sharing int     `json:"sharing,omitempty"`
	Failing int     `json:"failing,omitempty"`
	Calls   float64 `json:"calls,omitempty"` // a second, refused ones too
	News    float64 `json:"news,omitempty"`  // messages a second, if every outcome were told
}

func (f *figures) add(g figures) {
	f.Limited += g.Limited
	f.Unsure += g.Unsure
	f.Lost += g.Lost
	f.Demand += g.Demand
	f.Sharing += g.Sharing
	f.Failing += g.Failing
	f.Calls += g.Calls
	f.News += g.News
}

// news is the outcomes that one instance has just seen.
type news struct {
	Passed  int64   `json:"passed,omitempty"`
	Failed  int64   `json:"failed,omitempty"`
	Slow    int64   `json:"slow,omitempty"`
	Credit  float64 `json:"credit,omitempty"`
	Failing bool    `json:"failing,omitempty"`
}

// decode reads a message that speaks for so many instances at most.
func decode(data []byte, instances int) (m message, _ error) {
	if len(data) > limit.ShareMessageBytes {
		return m, fmt.Errorf("it is over the limit of %d bytes", limit.ShareMessageBytes)
	}
	switch err := json.Unmarshal(data, &m); {
	case m.Version != version && (err == nil || m.Version != 0):
		return m, fmt.Errorf("its version is %d, and this program reads %d", m.Version, version)
	case err != nil:
		return m, err
	case len(m.Commands) > limit.SharedCommands:
		return m, fmt.Errorf("it has over %d commands", limit.SharedCommands)
	case !m.possible(instances):
		return m, errors.New("it has an impossible name or number")
	default:
		return m, nil
	}
}

func (m *message) possible(instances int) bool {
	for name, f := range m.Commands {
		if len(name) > limit.NameBytes || !within(instances, f.Limited, f.Lost, f.Sharing) ||
			!within(f.Limited, f.Unsure) || !within(f.Sharing, f.Failing) || !within(maxAmount, f.Demand, f.Calls, f.News) {
			return false
		}
	}
	return m.From != "" && len(m.From) <= limit.NameBytes && within(groups-1, m.Group) &&
		within(maxAmount, m.News.Passed, m.News.Failed) && within(m.News.Passed, m.News.Slow) && within(maxAmount, math.Abs(m.News.Credit))
}

func within[N int | int64 | float64](most N, values ...N) bool {
	for _, v := range values {
		if v < 0 || v > most {
			return false
		}
	}
	return true
}
