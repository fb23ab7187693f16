// Package hystrix reads the settings of Java services: Hystrix's properties, in a .properties file or in
// Spring's YAML with its profiles, and what a Zuul gateway adds to them.
package hystrix

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
)

// Settings is a file of Hystrix's properties. Its layers are kept in Hystrix's terms until they have been
// stacked, because several properties that inherit separately can make one of our settings.
type Settings struct {
	commands, pools, collapsers family
	zuul                        *zuul // nil unless the file is a gateway's
}

// A family is the layers under one prefix, such as "hystrix.command.".
type family struct {
	defaults source.Layer[terms]
	named    map[string]*source.Layer[terms]
}

// terms is one layer. Zero inherits, as in a Config.
type terms struct {
	// Config has the properties that mean the same to us. Its Timeout and LatencyWindow are never Off,
	// and its Mode is unused.
	seawall.Config
	timed, percentiles              seawall.Switch
	breaker, forceOpen, forceClosed seawall.Switch

	coreSize, maximumSize, queueSize, queueThreshold int
	diverge                                          seawall.Switch
}

// hystrixDefaults are those that differ from ours or from an adapter's, or that have no field in a Config.
func hystrixDefaults() terms {
	return terms{
		Config:   seawall.Config{Timeout: time.Second, Isolation: seawall.Goroutine, MaxFallbacks: 10, CountLocal: seawall.On},
		coreSize: 10, maximumSize: 10, queueSize: seawall.Off, queueThreshold: 5,
	}
}

const semaphoreDefault = 10

func overCommand(t, base terms) terms {
	return terms{
		Config: t.Over(base.Config),
		timed:  cmp.Or(t.timed, base.timed), percentiles: cmp.Or(t.percentiles, base.percentiles),
		breaker:   cmp.Or(t.breaker, base.breaker),
		forceOpen: cmp.Or(t.forceOpen, base.forceOpen), forceClosed: cmp.Or(t.forceClosed, base.forceClosed),
	}
}

func overPool(t, base terms) terms {
	return terms{
		coreSize: cmp.Or(t.coreSize, base.coreSize), maximumSize: cmp.Or(t.maximumSize, base.maximumSize),
		queueSize: cmp.Or(t.queueSize, base.queueSize), queueThreshold: cmp.Or(t.queueThreshold, base.queueThreshold),
		diverge: cmp.Or(t.diverge, base.diverge),
	}
}

func overCollapser(t, base terms) terms {
	t.BatchSize, t.BatchDelay = cmp.Or(t.BatchSize, base.BatchSize), cmp.Or(t.BatchDelay, base.BatchDelay)
	return t
}

// stack puts the layer for name over own, over the family's defaults, over base.
func (f *family) stack(name string, base, own terms, over func(t, base terms) terms) terms {
	t := over(own, over(f.defaults.Settings, base))
	if l := f.named[name]; l != nil {
		return over(l.Settings, t)
	}
	return t
}

// inTerms translates a layer from code.
func inTerms(cfg seawall.Config) terms {
	t := terms{Config: cfg}
	t.Timeout, t.timed = splitOff(cfg.Timeout)
	t.LatencyWindow, t.percentiles = splitOff(cfg.LatencyWindow)
	if cfg.Mode != 0 {
		t.breaker = onIf(cfg.Mode != seawall.Disabled)
		t.forceOpen, t.forceClosed = onIf(cfg.Mode == seawall.ForcedOpen), onIf(cfg.Mode == seawall.ForcedClosed)
	}
	return t
}

func splitOff(d time.Duration) (time.Duration, seawall.Switch) {
	switch d {
	case 0:
		return 0, 0
	case seawall.Off:
		return 0, seawall.Off
	default:
		return d, seawall.On
	}
}

func onIf(on bool) seawall.Switch {
	if on {
		return seawall.On
	}
	return seawall.Off
}

// Command implements [source.Format].
func (h *Settings) Command(name string, defaults, own seawall.Config) seawall.Config {
	inCode := inTerms(own)
	if l := h.commands.named[name]; l != nil && own.Role == seawall.Server {
		// A server has its timeout and circuit off until its own keys ask, and one such key is enough.
		if l.Settings.Timeout != 0 {
			inCode.timed = 0
		}
		if l.Settings.forceOpen == seawall.On {
			inCode.breaker = 0
		}
	}
	if gateway, origins := h.zuul.layer(name); origins != nil {
		inCode.Config = inCode.Over(gateway)
	}
	builtIn := hystrixDefaults()
	if defaults.Role == seawall.Client {
		builtIn.Timeout = 0 // the proxy keeps its own
	}
	t := h.commands.stack(name, overCommand(inTerms(defaults), builtIn), inCode, overCommand)
	cfg := t.Config
	if t.timed == seawall.Off {
		cfg.Timeout = seawall.Off
	}
	if t.percentiles == seawall.Off {
		cfg.LatencyWindow = seawall.Off
	}

	switch {
	case t.breaker == seawall.Off:
		cfg.Mode = seawall.Disabled
	case t.forceOpen == seawall.On:
		cfg.Mode = seawall.ForcedOpen
	case t.forceClosed == seawall.On:
		cfg.Mode = seawall.ForcedClosed
	default:
		cfg.Mode = seawall.Auto
	}

	// The file's semaphore does not apply to a thread, nor its pool to a semaphore. What code says stays.
	if cfg.Isolation == seawall.Goroutine {
		cfg.Bulkhead, cfg.MaxConcurrent = cmp.Or(cfg.Bulkhead, cfg.Group, name), cmp.Or(own.MaxConcurrent, defaults.MaxConcurrent, seawall.Off)
	} else {
		cfg.Bulkhead, cfg.MaxConcurrent = cmp.Or(own.Bulkhead, defaults.Bulkhead), cmp.Or(cfg.MaxConcurrent, semaphoreDefault)
	}

	batch := h.collapsers.stack(cmp.Or(cfg.Collapser, name), terms{Config: defaults}, terms{Config: own}, overCollapser)
	cfg.BatchSize, cfg.BatchDelay = batch.BatchSize, batch.BatchDelay
	return cfg
}

// Bulkhead implements [source.Format].
func (h *Settings) Bulkhead(name string, own seawall.BulkheadConfig) seawall.BulkheadConfig {
	t := h.pools.stack(name, hystrixDefaults(), terms{
		coreSize: own.MaxConcurrent, maximumSize: own.MaxConcurrent, queueSize: own.Queue, queueThreshold: own.Queue,
	}, overPool)
	size := seawall.BulkheadConfig{MaxConcurrent: t.coreSize, Queue: seawall.Off}
	if t.diverge == seawall.On {
		size.MaxConcurrent = slices.MaxFunc([]int{t.coreSize, t.maximumSize}, compareLimits)
	}
	if t.queueSize > 0 {
		size.Queue = slices.MinFunc([]int{t.queueSize, t.queueThreshold}, compareLimits)
	}
	return size
}

// compareLimits orders limits, of which Zero is the lowest and Off the highest.
func compareLimits(a, b int) int {
	rank := func(n int) int {
		if n == seawall.Off {
			return math.MaxInt
		}
		return n
	}
	return cmp.Compare(rank(a), rank(b))
}

// Names implements [source.Format].
func (h *Settings) Names() source.Names {
	commands := h.zuul.services()
	maps.Copy(commands, source.Starts(h.commands.named))
	return source.Names{Commands: commands, Bulkheads: source.Starts(h.pools.named), Collapsers: source.Starts(h.collapsers.named)}
}

// CommandOrigin implements [source.Format].
func (h *Settings) CommandOrigin(name, key string) source.Origin {
	o := h.commands.origin(name, key, commandProperties)
	switch key {
	case "batch_size", "batch_delay":
		return h.collapsers.origin(name, key, collapserProperties)
	case "count_local":
		return source.Origin{Note: "Hystrix's rule"}
	case "max_concurrent", "bulkhead":
		switch threaded := h.Command(name, seawall.Config{}, seawall.Config{}).Isolation == seawall.Goroutine; {
		case threaded && key == "max_concurrent":
			return source.Origin{Note: "THREAD isolation is limited by the bulkhead"}
		case !threaded && key == "bulkhead":
			return source.Origin{Note: "SEMAPHORE isolation has no pool"}
		case key == "bulkhead":
			o.Note = "Hystrix default: the command's group if it has one, else its name"
		}
	}
	_, origins := h.zuul.layer(name)
	named := family{named: h.commands.named}
	if gateway, ok := origins[key]; ok && len(named.origin(name, key, commandProperties).Places) == 0 {
		if key == "timeout" { // execution.timeout.enabled still has its say
			gateway.Places = append(gateway.Places, o.Places...)
		}
		return gateway
	}
	return o
}

// BulkheadOrigin implements [source.Format].
func (h *Settings) BulkheadOrigin(name, key string) source.Origin {
	return h.pools.origin(name, key, poolProperties)
}

// origin finds the line in force for each property that has a say in key.
func (f *family) origin(name, key string, table []knownProperty) source.Origin {
	note, places := source.BuiltIn, []source.Place(nil)
	for _, known := range table {
		if known.key != key {
			continue
		}
		where := f.defaults.Places[known.name]
		if l := f.named[name]; l != nil {
			where = cmp.Or(l.Places[known.name], where)
		}
		note, places = "Hystrix default", append(places, where)
	}
	return source.OriginOf(note, places...)
}
