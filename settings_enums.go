package seawall

import (
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/internal/enum"
)

// A Mode lets an operator overrule the circuit.
type Mode int

// The modes. Each but Auto shows as the [breaker.State] of the same name.
const (
	// Auto lets the circuit decide.
	Auto Mode = iota + 1
	// ForcedOpen refuses every call, and never probes.
	ForcedOpen
	// ForcedClosed admits every call. The circuit still opens and closes underneath, and the calls that it
	// would have refused are counted.
	ForcedClosed
	// Disabled admits every call, and never trips.
	Disabled
)

var modeNames = []string{"", "auto", "forced_open", "forced_closed", "disabled"}

func (m Mode) String() string { return enum.Name(m, modeNames...) }

// MarshalText returns the same text as String.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (m *Mode) UnmarshalText(text []byte) error { return enum.Parse(m, text, modeNames...) }

func (m Mode) state() breaker.State {
	return [...]breaker.State{ForcedOpen: breaker.ForcedOpen, ForcedClosed: breaker.ForcedClosed, Disabled: breaker.Disabled}[m]
}

// A Policy decides when a circuit opens and how it recovers.
type Policy = breaker.Policy

// The policies.
const (
	// Standard follows the thresholds in the Config, whose defaults are Hystrix's.
	Standard = breaker.Standard
	// Adaptive learns the dependency's usual error rate and latency. At the first sign of trouble it holds
	// calls for a moment, and opens only if the trouble lasts. It sheds load when a queue builds. It takes
	// the place of ErrorPercent, Sleep, MaxSleep, Probes, ProbeSuccesses and Ramp.
	Adaptive = breaker.Adaptive
)

// Isolation says where a command's function runs.
type Isolation int

// The kinds of isolation.
const (
	// Inline runs it on the caller's goroutine, so the call returns only when the function does.
	Inline Isolation = iota + 1
	// Goroutine runs it on its own, so the call returns at the timeout even if the function will not.
	Goroutine
)

var isolationNames = []string{"", "inline", "goroutine"}

func (i Isolation) String() string { return enum.Name(i, isolationNames...) }

// MarshalText returns the same text as String.
func (i Isolation) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (i *Isolation) UnmarshalText(text []byte) error { return enum.Parse(i, text, isolationNames...) }

// A Role says which side of a connection a command guards.
type Role int

// The roles.
const (
	// Client makes the built-in Timeout the caller's deadline, or a minute if it has none. A call that has run for
	// 15 s, and twice as long as the slower successes take, already counts as a timeout.
	Client Role = iota + 1
	// Server has no timeout and no circuit, unless the command's own Config, a file's entry for it or an
	// override asks for one. Its clients' deadlines never count against it.
	Server
)

var roleNames = []string{"", "client", "server"}

func (r Role) String() string { return enum.Name(r, roleNames...) }

// MarshalText returns the same text as String.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (r *Role) UnmarshalText(text []byte) error { return enum.Parse(r, text, roleNames...) }

// A Switch is On or [Off].
type Switch int

// On is the opposite of [Off].
const On Switch = 1
