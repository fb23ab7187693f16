package hystrix

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/config/internal/source"
	"github.com/seawall-go/seawall/internal/limit"
)

const (
	zuulPool       = "RibbonCommand"
	zuulSemaphores = 100
)

// zuul is what a Spring Cloud Zuul gateway sets in code for the command of each service that it routes to.
// So it beats hystrix.command.default, and a named key beats it.
type zuul struct {
	strategy      sourced[seawall.Isolation]
	separatePools sourced[seawall.Switch]
	poolPrefix    sourced[string]
	// These are by service, and under "" for the rest.
	semaphores map[string]sourced[int]
	ribbon     map[string]map[string]sourced[int] // then by property
	// ribbonTimes is whether Ribbon's settings make the timeout, as they do if Hystrix has no default one.
	ribbonTimes bool
}

// A sourced is a value and where it is set, which is nowhere for a default.
type sourced[T any] struct {
	value T
	place source.Place
}

var (
	zuulSemaphoreKey = regexp.MustCompile(`^zuul\.eureka\.(.+)\.semaphore\.maxSemaphores$`)
	ribbonKey        = regexp.MustCompile(`^(?:(.+)\.)?ribbon\.(ReadTimeout|ConnectTimeout|MaxAutoRetries|MaxAutoRetriesNextServer)$`)
)

// isZuulKey reports whether a squashed key is one of Zuul's that has a say in its commands.
func isZuulKey(key string) bool {
	return key == "zuulribbonisolationstrategy" || strings.HasPrefix(key, "zuulthreadpool") ||
		strings.HasPrefix(key, "zuul") && strings.HasSuffix(key, "maxsemaphores")
}

// readZuul returns nil unless some key is Zuul's. h has the file's Hystrix properties.
func (r *report) readZuul(values *scope, h *Settings) *zuul {
	isGateway := false
	for key := range values.exact {
		isGateway = isGateway || strings.HasPrefix(key, "zuul.")
	}
	if !isGateway {
		return nil
	}
	z := &zuul{
		strategy:   sourced[seawall.Isolation]{value: seawall.Inline},
		semaphores: map[string]sourced[int]{"": {value: zuulSemaphores}},
		ribbon: map[string]map[string]sourced[int]{"": {
			"ReadTimeout": {value: 1000}, "ConnectTimeout": {value: 1000}, "MaxAutoRetries": {value: 0}, "MaxAutoRetriesNextServer": {value: 1},
		}},
		ribbonTimes: h.commands.defaults.Settings.Timeout <= 0,
	}
	relaxed := func(key string) property { p, _ := values.property(key); return p }
	count := func(text string) (int, error) { n, err := parseNatural(text); return int(n), err }
	name := func(text string) (string, error) { return text, source.CheckName(text) }

	z.strategy = readOr(r, values, relaxed("zuul.ribbon-isolation-strategy"), parseStrategy, z.strategy)
	z.separatePools = readOr(r, values, relaxed("zuul.thread-pool.use-separate-thread-pools"), parseFlag, z.separatePools)
	z.poolPrefix = readOr(r, values, relaxed("zuul.thread-pool.thread-pool-key-prefix"), name, z.poolPrefix)
	z.semaphores[""] = readOr(r, values, relaxed("zuul.semaphore.max-semaphores"), count, z.semaphores[""])
	for _, key := range source.SortedKeys(values.exact) {
		p := values.exact[key]
		if m := zuulSemaphoreKey.FindStringSubmatch(key); m != nil && source.CheckName(m[1]) == nil {
			z.semaphores[m[1]] = readOr(r, values, p, count, z.semaphores[""])
		} else if m := ribbonKey.FindStringSubmatch(key); m != nil && z.ribbonTimes && (m[1] == "" || source.CheckName(m[1]) == nil) {
			if z.ribbon[m[1]] == nil {
				z.ribbon[m[1]] = map[string]sourced[int]{}
			}
			if v := readOr(r, values, p, count, sourced[int]{}); v.place.Line != 0 {
				z.ribbon[m[1]][m[2]] = v
			}
		}
	}
	r.warnOfZuul(z, &h.commands.defaults)
	return z
}

// readOr parses a property, or returns otherwise if it is missing, empty or bad.
func readOr[T any](r *report, values *scope, p property, parse func(string) (T, error), otherwise sourced[T]) sourced[T] {
	text, err := values.expand(p.value)
	if text = strings.TrimSpace(text); err == nil && text == "" {
		return otherwise
	}
	var value T
	if err == nil {
		value, err = parse(text)
	}
	if err != nil {
		r.WarnAt(p.place(), "%.300s is ignored: %v", p.key, err)
		return otherwise
	}
	return sourced[T]{value, p.place()}
}

func (r *report) warnOfZuul(z *zuul, defaults *source.Layer[terms]) {
	if at, ok := defaults.Places[strategyProperty]; ok && defaults.Settings.Isolation != z.strategy.value {
		r.WarnAt(at, "Zuul's routes do not follow this default strategy, but zuul.ribbonIsolationStrategy")
	}
	if at, ok := defaults.Places[semaphoreProperty]; ok && z.strategy.value == seawall.Inline && defaults.Settings.MaxConcurrent != z.semaphores[""].value {
		r.WarnAt(at, "Zuul's routes do not follow this default limit, but zuul.semaphore.max-semaphores")
	}
}

// layer returns what Zuul sets for a command, and the origin of each setting. A name with a "#" is a Feign
// client's method, not a service.
func (z *zuul) layer(name string) (cfg seawall.Config, origins map[string]source.Origin) {
	if z == nil || strings.Contains(name, "#") {
		return cfg, nil
	}
	from := func(places ...source.Place) source.Origin { return source.OriginOf("Zuul's default", places...) }
	cfg.Isolation, cfg.Bulkhead = z.strategy.value, zuulPool
	origins = map[string]source.Origin{"isolation": from(z.strategy.place), "bulkhead": from()}
	if cfg.Isolation == seawall.Inline {
		semaphores := cmp.Or(z.semaphores[name], z.semaphores[""])
		cfg.MaxConcurrent, origins["max_concurrent"] = int(literal(int64(semaphores.value))), from(semaphores.place)
	} else if z.separatePools.value == seawall.On {
		cfg.Bulkhead, origins["bulkhead"] = z.poolPrefix.value+name, from(z.separatePools.place, z.poolPrefix.place)
	}
	if z.ribbonTimes {
		var places []source.Place
		ribbon := func(property string) float64 {
			v := cmp.Or(z.ribbon[name][property], z.ribbon[""][property])
			places = append(places, v.place)
			return float64(v.value)
		}
		ms := (ribbon("ReadTimeout") + ribbon("ConnectTimeout")) * (ribbon("MaxAutoRetries") + 1) * (ribbon("MaxAutoRetriesNextServer") + 1)
		cfg.Timeout, origins["timeout"] = time.Duration(min(ms, float64(limit.MaxDuration.Milliseconds())))*time.Millisecond, from(places...)
	}
	return cfg, origins
}

// services lists those that have settings of their own.
func (z *zuul) services() map[string]source.Place {
	services := map[string]source.Place{}
	if z == nil {
		return services
	}
	for name, semaphores := range z.semaphores {
		services[name] = semaphores.place
	}
	for name, properties := range z.ribbon {
		for _, property := range source.SortedKeys(properties) {
			services[name] = properties[property].place
		}
	}
	delete(services, "")
	return services
}
